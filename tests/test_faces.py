"""Following a face, refusing what is no mouth, and lips that do not care about the light."""

import os
import shutil
import tracemalloc
import zipfile
from itertools import chain, cycle, islice

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from benchmarks.faces import centring_errors
from protocat.config import EncoderConfig
from protocat.data.conditions import Corrupted
from protocat.data.embedding import Embeddings
from protocat.data.pictures import levelled, reframed
from protocat.encoders import Encoder
from protocat.errors import InputError
from protocat.media import decode, mesh_weights
from protocat.media.faces import face_from_points, landmarker
from protocat.media.geometry import Face
from protocat.media.mouth import MouthTracker, crop

MOUTH = np.s_[194:243, 121:194]  # of the plain recording


def followed(frames, landmarks="mesh"):
    tracker = MouthTracker(landmarker(landmarks), 1.2)
    video, seen = map(np.concatenate, zip(*tracker.crops(iter(frames)), strict=True))
    return video, seen, tracker.most_faces


@pytest.fixture(scope="module")
def frames(shared):
    return list(decode.frames(shared / "recordings/plain.mp4"))


@pytest.fixture(scope="module")
def plain(frames):
    return followed(frames)[0]


def assert_same_mouth(video, plain):
    pairs = zip(video, plain, strict=True)
    assert min(np.corrcoef(one.ravel(), other.ravel())[0, 1] for one, other in pairs) > 0.9


def placed(frame, zoom, degrees, x, y):
    """The face somewhere in a picture of 720p."""
    move = cv2.getRotationMatrix2D((160, 180), degrees, zoom)
    move[:, 2] += (x - 160, y - 180)
    return cv2.warpAffine(frame, move, (1280, 720), borderValue=120)


@pytest.mark.parametrize(
    "name", "tilt-30.mp4 close-up.mp4 sway.mp4 size-change.webm dim-15.mp4".split()
)
def test_a_hard_picture_gives_the_plain_crop(shared, plain, name):
    video, seen, faces = followed(decode.frames(shared / "hard-recordings" / name))
    assert (seen.all(), faces) == (True, 1)
    assert_same_mouth(video, plain)


@settings(max_examples=12)
@given(
    st.floats(0.6, 2.5), st.floats(-35, 35), st.floats(0, 1), st.floats(0, 1), st.floats(0.15, 1.2)
)
def test_a_face_is_found_at_any_size_tilt_place_and_light(frames, plain, zoom, tilt, x, y, light):
    margin = 110 * zoom
    place = margin + x * (1280 - 2 * margin), margin + y * (720 - 2 * margin)
    some = (placed(cv2.multiply(frame, light), zoom, tilt, *place) for frame in frames[30:38])
    video, _, faces = followed(some)
    assert faces == 1
    assert_same_mouth(video, plain[30:38])


def test_a_face_is_found_at_once_after_a_cut_and_a_cut_back(frames, plain):
    cut = (
        placed(frame, 1.5, 0, 900 if 7 < n < 14 else 300, 360)
        for n, frame in enumerate(frames[:20])
    )
    video, _, faces = followed(cut)
    assert faces == 1
    assert_same_mouth(video, plain[:20])


@pytest.mark.parametrize(
    ("landmarks", "mean", "worst"), [("mesh", 0.05, 0.1), ("opencv", 0.1, 0.2)]
)
def test_the_crop_is_centred_on_every_speakers_mouth(shared, landmarks, mean, worst):
    errors = list(centring_errors(shared / "grid-originals", landmarks).values())
    assert len(errors) == 21
    assert np.mean(errors) < mean
    assert max(errors) < worst


@pytest.mark.parametrize("landmarks", ["mesh", "opencv"])
def test_the_speaker_is_followed_from_the_start_beside_a_larger_still_face(frames, landmarks):
    still = cv2.resize(frames[0], (450, 360))
    both = (np.hstack([still, np.pad(frame, ((0, 72), (0, 0)))]) for frame in frames)
    video, _, faces = followed(both, landmarks)
    assert faces == 2
    assert np.abs(video.astype(int) - followed(frames, landmarks)[0]).mean() < 6
    assert np.abs(np.diff(video[25:50].astype(int), axis=0)).mean() > 1


def test_two_people_are_followed_in_turn(shared, frames, plain):
    other = list(decode.frames(shared / "grid-originals/s5/lbax4n.mpg"))
    turns = zip(frames + [frames[-1]] * 75, [other[0]] * 75 + other, strict=True)
    video, _, _ = followed(map(np.hstack, turns))
    assert_same_mouth(video[20:55], plain[20:55])
    assert_same_mouth(video[95:125], followed(other)[0][20:50])


def covered(frame, cover):
    frame = frame.copy()
    frame[MOUTH] = cover
    return frame


NOISE = np.random.default_rng(0).integers(256, size=(288, 360), dtype=np.uint8)
HIDDEN = {
    "no picture": lambda frame: None,
    "black": np.zeros_like,
    "noise": lambda frame: NOISE,
    "a black card": lambda frame: covered(frame, 0),
    "a card of the skin's shade": lambda frame: covered(frame, frame[MOUTH].mean()),
    "a patterned card": lambda frame: covered(frame, NOISE[MOUTH]),
    "a sleeve": lambda frame: covered(frame, frame[-49:, 60:133]),
    "out of the picture": lambda frame: frame[:205],
}


@pytest.mark.parametrize("how", HIDDEN)
def test_a_hidden_mouth_gives_no_crop_and_is_found_again(frames, plain, how):
    video, seen, _ = followed(chain(frames[:10], map(HIDDEN[how], frames[10:25]), frames[25:35]))
    assert seen.tolist() == [True] * 10 + [False] * 15 + [True] * 10
    assert not video[~seen].any()
    assert_same_mouth(video[seen], plain[:35][seen])


def test_a_face_that_is_only_missed_is_still_cropped(frames, plain, monkeypatch):
    find = landmarker("mesh").find
    monkeypatch.setattr(
        landmarker("mesh"), "find", lambda *given: [] if given[2] in (5, 6, 7) else find(*given)
    )
    assert_same_mouth(followed(frames[:15])[0], plain[:15])


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (16, 16), (400, 30)])
def test_a_picture_of_any_shape_can_follow_a_face(frames, shape):
    for landmarks in ("mesh", "opencv"):
        _, seen, _ = followed(frames[:6] + [np.resize(NOISE, shape)] * 7, landmarks)
        assert seen.tolist() == [True] * 6 + [False] * 7


def test_an_endless_stream_is_cropped_three_frames_behind_in_constant_memory(frames):
    read = 0

    def camera():
        nonlocal read
        for frame in cycle(frames):
            read += 1
            yield frame.copy()

    tracker, held = MouthTracker(landmarker("mesh"), 1.2), []
    tracemalloc.start()
    for done, _ in enumerate(islice(tracker.crops(camera()), 226), 1):
        assert read - done == 3
        if done in (76, 226):
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] < held[0] + 100_000
    assert tracker.face[:3] == pytest.approx((158, 216, 66), abs=5)


def test_roll_is_read_from_the_eyes_and_undone():
    picture = cv2.GaussianBlur(NOISE[:200, :200], (0, 0), 2)
    points = np.full((68, 2), 100.0)
    points[[36, 45]] = (70, 40), (130, 40)
    turn = cv2.getRotationMatrix2D((99.5, 99.5), 25, 1)
    face = face_from_points(cv2.transform(points[None] - 0.5, turn)[0] + 0.5)
    assert face[:4] == pytest.approx((100, 100, 60, np.radians(-25)))
    level = crop(cv2.warpAffine(picture, turn, (200, 200)), face, 1.2)
    assert np.abs(level.astype(int) - crop(picture, Face(100, 100, 60), 1.2)).mean() < 1


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """The real weights' folder, with an empty cache and a pip that knows only `tmp_path`."""
    real = mesh_weights.weights_folder()
    monkeypatch.delenv(mesh_weights.FOLDER_VARIABLE, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    return real


def write_wheel(folder, files):
    with zipfile.ZipFile(folder / "mediapipe-0.10.21-py3-none-any.whl", "w") as wheel:
        about = "mediapipe-0.10.21.dist-info"
        wheel.writestr(
            f"{about}/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21"
        )
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0")
        for name, content in files.items():
            wheel.writestr(f"mediapipe/modules/{name}", content)


def test_the_weights_are_fetched_checked_and_mended(offline, tmp_path):
    files = {name: (offline / name).read_bytes() for name in mesh_weights.SHA256}
    with pytest.raises(InputError, match="pip cannot fetch.*set PROTOCAT_FACE_MESH"):
        mesh_weights.weights_folder()
    write_wheel(tmp_path, files | {mesh_weights.MESH: b"another file"})
    with pytest.raises(InputError, match="wrong face_landmark.tflite"):
        mesh_weights.weights_folder()
    assert mesh_weights.present_folder() is None
    (mesh_weights.cache_folder() / mesh_weights.DETECTOR).write_bytes(b"cut short")
    write_wheel(tmp_path, files)
    assert {
        path.name: path.read_bytes() for path in mesh_weights.weights_folder().iterdir()
    } == files


def test_a_folder_of_weights_is_checked_and_never_written_into(offline, tmp_path, monkeypatch):
    own = shutil.copytree(offline, tmp_path / "my weights")
    monkeypatch.setenv("PROTOCAT_FACE_MESH", str(own))
    assert mesh_weights.weights_folder() == own
    (own / mesh_weights.MESH).write_bytes(b"another file")
    with pytest.raises(InputError, match="my weights/face_landmark.tflite: missing, or not"):
        mesh_weights.weights_folder()
    assert (own / mesh_weights.MESH).read_bytes() == b"another file"


@given(st.floats(0.1, 1), st.floats(0, 0.3))
def test_a_levelling_encoder_ignores_brightness_and_contrast(gain, haze):
    torch.manual_seed(0)
    config = EncoderConfig((4,), hidden=4, downscale=4, level=True, augment=True)
    encoder, clips = Encoder("video", config, 5).eval(), torch.rand(2, 5, 88, 88)
    relit = torch.stack([clips[0] * gain + haze, clips[1]])
    assert_close(encoder(relit), encoder(clips), atol=1e-4, rtol=0)


def test_levelling_keeps_the_changes_within_a_clip_and_leaves_a_black_one_flat():
    brightening = torch.arange(3.0).view(3, 1, 1).expand(3, 4, 4)
    assert_close(levelled(brightening)[:, 0, 0], torch.tensor([-1, 0, 1]) * 1.5**0.5)
    assert not levelled(torch.zeros(2, 3, 4, 4)).any()


@pytest.mark.parametrize("augment", [False, True])
def test_only_training_with_augment_changes_the_pictures(augment):
    frontend = Encoder("video", EncoderConfig((4,), hidden=4, augment=augment), 3).frontend
    clips = torch.rand(1, 3, 88, 88).expand(2, -1, -1, -1)
    first, second = frontend.train().prepared(clips)
    assert torch.equal(first, second) != augment
    assert torch.equal(frontend.eval().prepared(clips), clips)


def test_reframing_is_opencvs_warp():
    picture = cv2.GaussianBlur(NOISE[:88, :88], (0, 0), 3).astype(np.float32)
    move = cv2.getRotationMatrix2D((43.5, 43.5), 10, 1.1)
    zoom, turn = torch.tensor([1.1]), torch.tensor([10.0]).deg2rad()
    ours = reframed(torch.from_numpy(picture)[None, None], zoom, turn, torch.zeros(1, 2))
    theirs = cv2.warpAffine(picture, move, (88, 88), borderMode=cv2.BORDER_REPLICATE)
    assert np.abs(ours[0, 0].numpy() - theirs).max() < 0.5


def test_dim_light_darkens_a_clip_and_head_motion_moves_a_still_one(plain):
    clips = Embeddings(torch.from_numpy(plain[[0] * 13])[None])
    dim, moving = (
        Corrupted(clips, name, clips).read(np.array([0]))[0].numpy()
        for name in ("dim-light", "head-motion")
    )
    assert dim.mean() == pytest.approx(plain[0].mean() / 4, abs=0.5)
    window = cv2.createHanningWindow((96, 96), cv2.CV_64F)
    shifts = [cv2.phaseCorrelate(plain[0] / 1, frame / 1, window)[0] for frame in moving]
    assert 1.5 < np.ptp(shifts, axis=0).max() < 8
