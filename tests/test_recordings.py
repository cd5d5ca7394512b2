"""One sentence, "bin blue at f two now", as people record and save it."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.signal import correlate

from protocat.errors import InputError
from protocat.media import decode
from protocat.media.recording import Crop, Recording
from protocat.recognition.excerpts import read_word
from tests.recordings import ffmpeg

TWO = 1.77  # seconds
LIKE_THE_PLAIN_ONE = """
    phone-rotated.mov hd-30fps.mp4 variable-rate.mp4 browser.webm late-audio.mkv no-audio.mp4
    right-channel-only.mp4 audio-only.wav tilt-30.mp4 close-up.mp4 sway.mp4 size-change.webm
    dim-70.mp4 dim-15.mp4 second-track.mp4 unknown-codec.mov anti-phase.mp4 odd-rate.wav
""".split()


@pytest.fixture(scope="module")
def sample(shared):
    return lambda name: next(shared.glob(f"*recordings/{name}"))


@pytest.fixture(scope="module")
def plain(sample):
    return Recording(sample("plain.mp4"), Crop()).whole()


def assert_same_mouth(video, plain):
    """In place, and in what moves when: a crop of the right face at the wrong time fails."""
    ours, theirs = (v[20:55].reshape(35, -1).astype(float) for v in (video, plain.video))
    assert np.mean([np.corrcoef(a, b)[0, 1] for a, b in zip(ours, theirs, strict=True)]) > 0.96
    lips = [v[:, 32:64, 24:72].reshape(len(v), -1).astype(float) for v in (video, plain.video)]
    ours, theirs = (v - v[20:55].mean(axis=0) for v in lips)
    likeness = [np.vdot(ours[20 + lag : 55 + lag], theirs[20:55]) for lag in range(-4, 5)]
    assert abs(np.argmax(likeness) - 4) <= 1


def delay_of_two(audio, plain):
    """In samples, having checked that the word is there at all."""
    word, audio = plain.audio[26_000:30_000].astype(float), audio.astype(float)
    start = np.abs(correlate(audio, word, "valid")).argmax()
    found = audio[start : start + len(word)]
    assert abs(np.corrcoef(found, word)[0, 1]) > 0.9
    assert found.std() > 0.3 * word.std()
    return start - 26_000


def test_the_plain_recording_is_three_seconds(plain):
    assert (plain.video.shape, plain.audio.shape) == ((75, 96, 96), (48_000,))


@pytest.mark.parametrize("name", LIKE_THE_PLAIN_ONE)
def test_a_recording_gives_the_same_clip_however_it_was_made(sample, plain, name):
    recording = Recording(sample(name), Crop())
    whole = recording.whole()
    assert recording.notes == []
    assert (whole.audio is None, whole.video is None) == ("no-audio" in name, ".wav" in name)
    if whole.video is not None:
        assert whole.seen.all()
        assert_same_mouth(whole.video, plain)
    if whole.audio is not None:
        assert abs(delay_of_two(whole.audio, plain)) < 320


def test_of_two_faces_the_speaker_is_followed_with_a_note(sample, plain):
    recording = Recording(sample("two-faces.mp4"), Crop())
    assert_same_mouth(recording.whole().video[2:], plain)  # the file repeats its first frame twice
    assert recording.notes == ["2 faces: followed the one whose lips move most"]


@pytest.mark.parametrize(
    ("name", "streams", "note"),
    [
        ("no-audio.mp4", ["video"], "used the lips alone"),
        ("audio-only.wav", ["audio"], "used the sound alone"),
        ("blackout.mp4", ["audio"], "no face at 1.77 s: used the sound alone"),
        ("face-leaves.mp4", ["audio"], "no face from 0.6"),
        ("picture-stops.mp4", ["audio"], "to 3.00 s"),
        ("clipped.wav", ["audio"], "the sound clips"),
    ],
)
def test_what_is_left_is_used_with_a_note(sample, plain, name, streams, note):
    excerpt = read_word(sample(name), Crop(), 13, TWO, None)
    assert list(excerpt.clip.streams) == streams
    assert any(note in line for line in excerpt.notes)
    if streams == ["audio"] and name != "clipped.wav":
        assert abs(delay_of_two(excerpt.clip.audio, plain) / 16_000 + TWO - excerpt.centre) < 0.02


@pytest.mark.parametrize("at", [None, TWO])
def test_the_lips_carry_on_where_the_microphone_drops_out(sample, tmp_path, at):
    mute = "volume=0:enable='between(t,0.7,2.5)'"
    path = ffmpeg("-i", sample("plain.mp4"), "-af", mute, "-c:v", "copy", tmp_path / "mute.mp4")
    excerpt = read_word(path, Crop(), 13, at, None)
    assert list(excerpt.clip.streams) == ["video"]
    assert 1 < excerpt.at < 2.1
    assert excerpt.notes[0].startswith("no sound from 0.")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no-face.mp4", "no face found; `--only audio`"),
        ("cut-off.mp4", "cut short"),
        ("playlist.mp4", "not a recording"),
        ("two-hour-gap.mka", "limit of 600 s"),
    ],
)
def test_a_bad_recording_is_refused_by_name(sample, name, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        Recording(sample(name), Crop()).whole()


@pytest.mark.parametrize("name", ["rate-change.mp3", "estimated-length.aac"])
def test_a_sound_file_with_no_true_header_is_read_to_its_end(sample, plain, name):
    recording = Recording(sample(name), Crop())
    assert abs(delay_of_two(recording.whole().audio, plain)) < 0.6 * 16_000
    assert recording.notes == []


def test_a_click_is_not_taken_for_the_word(sample):
    assert read_word(sample("click.mkv"), Crop(), 13, None, None).at == pytest.approx(
        1.28, abs=0.04
    )


def test_both_parts_of_a_joined_file_are_there_and_in_step(sample, plain):
    whole = Recording(sample("joined.mts"), Crop()).whole()
    assert whole.frames == pytest.approx(150, abs=1)
    for first in (0, whole.frames - 75):
        part = whole.window(first, 75)
        assert_same_mouth(part.video, plain)
        assert abs(delay_of_two(part.audio, plain)) < 640


def test_a_gap_of_two_hours_keeps_its_length_and_costs_no_memory(sample):
    tracemalloc.start()
    recording = Recording(sample("two-hour-gap.mka"), Crop())
    heard = sum(block.heard.sum() for block in recording.blocks())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (recording.frames, heard) == pytest.approx((7203 * 25, 75), abs=2)
    assert peak < 5e6


def flash_and_beep(path):
    """When the last of each begins, in frames."""
    with decode.Decoder(path) as decoder:
        light = np.array(
            [np.nan if frame is None else frame.mean() for frame in decoder.pictures()]
        )
        sound = decoder.whole_sound()
    bright = np.flatnonzero(light > 0.99 * np.nanmax(light))
    tone = np.exp(2j * np.pi * 3000 / 16_000 * np.arange(80))
    strength = np.abs(correlate(sound.astype(float), tone, "same"))
    loud = np.flatnonzero(strength > strength.max() / 2) / 640
    return [times[times > times[-1] - 10][0] for times in (bright, loud)]


def test_a_picture_that_starts_late_stays_in_step(sample):
    with decode.Decoder(sample("late-picture.mts")) as decoder:
        light = [0 if frame is None else frame.mean() for frame in decoder.pictures()]
        sound = decoder.whole_sound()
    flash = np.argmax(np.array(light) > 0.99 * max(light))
    beep = 55 + np.argmax(np.abs(sound[55 * 640 :]) > 8000) / 640
    assert (flash, beep) == pytest.approx((60, 60), abs=1)


H264 = "-c:v libx264 -preset veryfast -crf 18"
CODECS = {
    "mp4": f"{H264} -c:a aac",
    "mov": f"{H264} -c:a pcm_s24le",
    "mkv": f"{H264} -c:a flac",
    "webm": "-c:v libvpx -deadline realtime -cpu-used 8 -b:v 2M -c:a libvorbis",
    "ts": f"{H264} -c:a aac",
    "avi": f"{H264} -c:a pcm_s16le",
    "flv": f"{H264} -c:a aac",
}
# How the picture is stored, and the display matrix that undoes it.
ORIENTATIONS = {
    "null": [],
    "transpose=clock": ["-display_rotation", 90],
    "transpose=cclock": ["-display_rotation", -90],
    "hflip,vflip": ["-display_rotation", 180],
    "hflip": ["-display_hflip"],
    "vflip": ["-display_vflip"],
    "transpose=cclock_flip": ["-display_rotation", -90, "-display_hflip"],
}


@settings(max_examples=12, phases=[Phase.generate])  # a smaller seed is no simpler
@given(st.integers(0, 2**32 - 1))
def test_any_mix_of_container_offset_rate_flip_tilt_and_light(
    sample, plain, tmp_path_factory, seed
):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("mix")
    suffix = rng.choice(list(CODECS))
    stored = rng.choice(list(ORIENTATIONS)) if suffix in ("mp4", "mov", "mkv") else "null"
    # AVI has no timestamps, so its streams start together.
    late = rng.permutation([0, rng.uniform(0, 0.5) * (suffix != "avi")])
    picture = (
        "drawbox=t=fill:c=white:enable='between(t,2.59,2.7)',"
        f"pad=440:400:-1:-1,rotate={np.radians(rng.uniform(-25, 25))},"
        f"lutyuv=y=16+(val-16)*{rng.uniform(0.3, 1)},"
        f"fps={rng.choice(['24', '25', '30000/1001', '50'])},trim=start={late[0]},{stored}"
    )
    sound = (
        "aeval='if(between(t,2.6,2.72),sin(2*PI*3000*t)/2,val(0))':c=mono,"
        f"pan=stereo|c0=c0|c1={rng.choice([-1, 0, 1])}*c0,"
        f"aresample={rng.choice([16_000, 22_050, 44_100, 48_000])},atrim=start={late[1]}"
    )
    options = [*CODECS[suffix].split(), "-threads", 1, "-fps_mode", "passthrough"]
    if suffix != "avi":
        options += ["-output_ts_offset", rng.choice([0, 7.3])]
    path = folder / f"stored.{suffix}"
    ffmpeg("-i", sample("plain.mp4"), "-vf", picture, "-af", sound, *options, path)
    if stored != "null":
        path = ffmpeg(*ORIENTATIONS[stored], "-i", path, "-c", "copy", folder / f"shown.{suffix}")
    whole = Recording(path, Crop()).whole()
    lead = round(delay_of_two(whole.audio, plain) / 640)  # some containers keep an encoder's delay
    assert 0 <= lead <= 3
    assert_same_mouth(whole.video[lead:], plain)
    if suffix == "ts":
        path.write_bytes(2 * path.read_bytes())
    flash, beep = flash_and_beep(path)
    assert abs(flash - beep) <= 1
    assert (flash > 130) == (suffix == "ts")
