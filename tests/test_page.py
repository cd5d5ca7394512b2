"""The page in a real Chromium, whose camera and microphone show GRID's speaker."""

import io
import json
import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from protocat.recognition import Recogniser
from tests.commands import protocat
from tests.pages import (
    AWKWARD,
    BIN_BLUE,
    PATIENCE,
    SET_WHITE,
    TOKEN,
    chromium_flags,
    commands,
    outcome,
    play,
    said,
    sentence,
    stream_to,
    until,
    write_devices,
)

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def devices(tmp_path_factory):
    return tmp_path_factory.mktemp("devices")


@pytest.fixture(scope="module")
def browser(shared, devices):
    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is absent")
    write_devices(devices, *commands(shared, BIN_BLUE[0]))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=chromium_flags(devices))


@pytest.fixture
def page(browser, served):
    """Whatever a test does, no script may fail, and no request go elsewhere or show the token."""
    faults, addresses = [], []
    with browser.new_context(permissions=["camera", "microphone"]) as context:
        context.set_default_timeout(1000 * PATIENCE)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        for event in ("request", "websocket"):
            page.on(event, lambda request: addresses.append(request.url.partition("#")[0]))
        page.goto(f"{served.address}/#token={TOKEN}")
        expect(page.get_by_text("No words yet")).to_be_visible()
        yield page
    assert not faults
    own = re.compile(rf"(http|ws|blob:http)://127\.0\.0\.1:{served.port}/")
    assert all(own.match(address) and TOKEN not in address for address in addresses)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def turn_on(page, name):
    button(page, name).press("Enter")
    expect(page.locator("#sound-status")).to_be_visible()
    expect(page.locator("#face-status")).not_to_contain_text("Waiting")


def enroll(served, shared, word, names):
    Recogniser(served.folder).enroll(word, [io.BytesIO(said(shared, name)) for name in names])


def test_a_word_is_taught_by_keyboard_and_then_recognised_live(page, served, shared, devices):
    write_devices(devices, *commands(shared, *BIN_BLUE[:3]))
    turn_on(page, "Microphone only")
    page.keyboard.press("Tab")
    page.keyboard.type("bin blue")
    for number in (1, 2, 3):
        until(lambda: int(page.locator("#level").get_attribute("aria-valuenow")) > 40)
        until(lambda: int(page.locator("#level").get_attribute("aria-valuenow")) < 30)
        page.keyboard.press("Enter")
        expect(button(page, f"Play take {number} of bin blue")).to_be_visible()
        expect(page.locator("#word")).to_be_focused()
    assert (
        Recogniser(served.folder).predict(io.BytesIO(said(shared, BIN_BLUE[3]))).word == "bin blue"
    )

    enroll(served, shared, "set white", SET_WHITE[:3])
    write_devices(devices, *commands(shared, BIN_BLUE[4], SET_WHITE[3]))
    button(page, "Camera on").press("Enter")
    expect(page.get_by_text("Following your mouth")).to_be_visible()
    page.get_by_role("tab", name="Teach words").press("ArrowLeft")
    with served.call("GET", "/api/hits", stream=True) as hits:
        button(page, "Start listening").press("Enter")
        for word in ("bin blue", "set white"):
            expect(page.locator("#hits")).to_contain_text(word)
        followed = json.loads(next(hits.iter_lines(chunk_size=None)))
    assert followed["word"] == page.locator("#hits bdi").last.inner_text()

    page.get_by_role("tab", name="Teach words").click()  # where a take must not pass for a command
    expect(page.locator("#listen")).to_have_text("Start listening")


def test_takes_are_played_compared_and_deleted_beside_the_command_line(page, served, shared):
    enroll(served, shared, AWKWARD, BIN_BLUE[:3])
    enroll(served, shared, "twin", BIN_BLUE[3:5])
    expect(page.get_by_role("heading", level=3)).to_have_text([AWKWARD, "twin"])
    expect(page.locator("#confusions")).to_contain_text(f"“{AWKWARD}” and “twin” get confused")
    assert page.locator("main img").count() == 0
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320

    button(page, "Play take 1 of twin").click()
    until(lambda: page.locator("#player").evaluate("player => player.currentTime") > 0)

    # The takes are numbered anew while the page asks whether to delete the second.
    ids = [take.id for take in Recogniser(served.folder).takes()]
    button(page, f"Delete take 2 of {AWKWARD}").click()
    protocat("forget", served.folder, AWKWARD, "--take", 1)
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator(".take")).to_have_count(3)
    assert [take.id for take in Recogniser(served.folder).takes()] == ids[2:]

    page.reload()
    assert page.url == f"{served.address}/"
    button(page, "Delete all of twin").click()
    page.keyboard.press("Escape")
    button(page, f"Delete all of {AWKWARD}").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", level=3)).to_have_text(["twin"])
    assert Recogniser(served.folder).words() == {"twin": 2}


def test_a_lost_face_and_a_silent_microphone_are_reported(page, served, shared, devices):
    pictures, sound = commands(shared, BIN_BLUE[0])
    empty = np.full_like(pictures, 128)
    write_devices(devices, np.concatenate([pictures[:1].repeat(75, 0), empty]), 0 * sound)
    turn_on(page, "Use camera and microphone")
    expect(page.get_by_text("The microphone is silent")).to_be_visible()

    # By dlib, this speaker's mouth is at about (158, 214) of 360 x 288. The page is a mirror.
    expect(page.get_by_text("Following your mouth")).to_be_visible()
    box, view = until(page.locator("#mouth").bounding_box), page.locator("#view").bounding_box()
    zoom = view["height"] / 288
    x = 180 - (box["x"] + box["width"] / 2 - view["x"] - view["width"] / 2) / zoom
    y = (box["y"] + box["height"] / 2 - view["y"]) / zoom
    assert (x, y) == pytest.approx((158, 214), abs=12)
    expect(page.get_by_text("Cannot see your mouth")).to_be_visible()

    page.locator("#word").fill("nothing")
    button(page, "Record a take").click()
    button(page, "Done").click()
    expect(page.locator("#words-message")).to_contain_text("Nothing was kept")
    assert Recogniser(served.folder).words() == {}


def test_a_refused_permission_is_explained_and_can_be_given_later(page, shared, devices):
    write_devices(devices, *commands(shared, BIN_BLUE[0]))
    page.context.clear_permissions()
    page.context.grant_permissions(["microphone"])
    button(page, "Use camera and microphone").click()
    expect(page.locator("#device-message")).to_contain_text(re.compile("was refused.*address bar"))

    page.locator("#word").fill("hello")
    button(page, "Record a take").click()
    expect(page.get_by_text("Turn on the microphone first")).to_be_visible()
    expect(button(page, "Microphone only")).to_be_focused()
    turn_on(page, "Microphone only")
    expect(page.get_by_text("Microphone is on")).to_be_visible()
    expect(page.locator("#device-message")).to_be_hidden()


def test_the_page_recovers_from_a_lost_connection_and_a_new_token(page, served, shared, devices):
    write_devices(devices, *commands(shared, BIN_BLUE[3]))
    enroll(served, shared, "bin blue", BIN_BLUE[:3])
    turn_on(page, "Microphone only")
    page.get_by_role("tab", name="Go live").click()
    button(page, "Start listening").click()
    served.stop()
    expect(page.locator("#connection")).to_contain_text("The connection is lost")
    expect(page.locator("#live-message")).to_contain_text("Listening stopped")

    served.start("the-token-of-another-start")
    expect(page.locator("#connection")).to_contain_text("Open the link")
    page.goto(f"{served.address}/#token=the-token-of-another-start")
    expect(page.locator("#connection")).to_be_hidden()
    expect(page.locator("#face-status")).to_be_hidden()
    button(page, "Start listening").click()
    expect(page.locator("#latest")).to_have_text("bin blue")


def test_talk_that_is_discarded_leaves_nothing(page, served, shared, devices):
    write_devices(devices, *sentence(shared, BIN_BLUE[0]))
    before = set(served.folder.iterdir())
    page.get_by_role("tab", name="Teach lips").click()
    button(page, "Start reading").click()
    expect(page.get_by_text("Turn on the camera first")).to_be_visible()
    turn_on(page, "Use camera and microphone")
    button(page, "Start reading").click()
    first = page.locator("#prompt").inner_text()
    page.keyboard.press("Enter")
    expect(page.locator("#prompt")).not_to_have_text(first)
    expect(page.locator("#talk-time")).not_to_contain_text("0:00")
    expect(button(page, "Keep and learn")).to_be_disabled()
    button(page, "Discard").click()
    page.get_by_role("dialog").get_by_role("button", name="Discard").click()
    expect(button(page, "Start reading")).to_be_focused()
    assert set(served.folder.iterdir()) == before and served.model.learning.state is None


@pytest.mark.slow
def test_lips_are_learnt_in_view_and_then_read_live_in_silence(page, served, shared, devices):
    """The talk bypasses Chromium, whose fake devices may drift apart on a busy machine."""
    enroll(served, shared, "bin blue", BIN_BLUE[:3])
    enroll(served, shared, "set white", SET_WHITE[:3])
    page.get_by_role("tab", name="Teach lips").click()
    with stream_to(served, camera=True) as client:
        client.send('{"do": "talk"}')
        talk = [sentence(shared, p.stem) for p in sorted(shared.glob("grid/s1/*.mp4"))[30::25]]
        play(client, *map(np.concatenate, zip(*talk, strict=True)))
        client.send('{"do": "finish"}')
        assert outcome(client)["type"] == "done"
    button(page, "Stop").click()
    expect(page.get_by_text("Learning was stopped")).to_be_visible()
    button(page, "Learn from the talk that was kept").click()
    page.reload()
    page.get_by_role("tab", name="Teach lips").click()
    expect(page.get_by_label("Reading your talk")).to_have_js_property("value", 1)
    expect(page.locator("#lips-message")).to_contain_text("Learnt from", timeout=900_000)

    pictures, sound = commands(shared, BIN_BLUE[4], SET_WHITE[3])
    write_devices(devices, pictures, 0 * sound)
    turn_on(page, "Use camera and microphone")
    page.get_by_role("tab", name="Go live").click()
    page.get_by_label("Lips", exact=True).check()
    button(page, "Start listening").click()
    for word in ("bin blue", "set white"):
        expect(page.locator("#hits")).to_contain_text(re.compile(rf"{word}\d+% by lips"))
