"""Spotting: what is found, the false alarms, the delay, the speed and the memory.

python -m benchmarks.spotting voices MODEL VOICES [--part val] [--peer]
python -m benchmarks.spotting grid MODEL GRID SPLIT.parquet [--part val]
python -m benchmarks.spotting lips MODEL GRID VOICES [--part val]
python -m benchmarks.spotting live MODEL FILE [--minutes 1 60]

VOICES is as in `benchmarks.voices`, with read-speech/READER-*.opus (LibriSpeech) and
wake-phrases/PHRASE/ (Picovoice's benchmark). Everything goes through `Recogniser.spot`. Its
constants were chosen on `--part val`, where `--sensitivity` shows what other values would give.
For `lips`, MODEL is from `benchmarks.lips`. For `live`, MODEL has its words already, and FILE
says some of them.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, product
from pathlib import Path

import numpy as np
import pyarrow.parquet
from imageio_ffmpeg import get_ffmpeg_exe

from benchmarks import peers, streams
from benchmarks.lips import sentences
from benchmarks.streams import Said, Stream
from benchmarks.voices import ARABIC
from pipeline_steps.corpora.grid.words import LETTERS
from protocat.config import FRAME_RATE
from protocat.media.decode import whole_sound
from protocat.media.recording import Block
from protocat.recognition import Recogniser
from protocat.recognition.bundle import Heard, stacked

TAKES, VALIDATION_RECORDINGS, COMMAND_CLIPS = 3, 30, 30
COMMANDS = ["stop"]  # which the read speech may really hold
OTHER_WORDS = ["backward", "cat", "marvin", "sheila", "learn", "wow", "zero"]
UNSAID_COMMANDS, GRID_WORDS = ["stop", "left", "right", "down", "yes"], 6
GRID_PHRASES = ["bin blue", "lay green", "place red", "set white"]
NEAR = 0.1  # seconds by which the middle of a hit may lie outside its word

Found = tuple[str, float, float]  # a word, its time, and the seconds read when it was reported


def remembering(model: Recogniser) -> Recogniser:
    """Each clip is embedded once, however many enrolments are tried on it."""
    for modality in model.bundle.card["heads"]:
        loaded = model.bundle.model(modality)

        def embed(clips, known={}, embed=loaded.embed):  # noqa: B006 (one for each modality)
            heard = [clip if isinstance(clip, Heard) else Heard(clip) for clip in clips]
            keys = [(*map(zlib.crc32, c.streams.values()), str(rest)) for c, *rest in heard]
            if not all(key in known for key in keys):
                whole = embed(clips)
                known |= {k: {s: whole[s][n : n + 1] for s in whole} for n, k in enumerate(keys)}
            return stacked([known[key] for key in keys])

        loaded.embed = embed  # type: ignore[method-assign]
    return model


def forget_all(model: Recogniser) -> None:
    for word in model.words():
        model.forget(word)


def spotted(model: Recogniser, stream: Stream, sensitivity: float, frames: int) -> list[Found]:
    """Fed so many `frames` at a time."""
    read = 0

    def blocks():
        nonlocal read
        for first in range(0, stream.block.frames, frames):
            read = first + frames
            yield stream.block.part(first, frames)

    return [
        (h.word, h.at, read / FRAME_RATE) for h in model.spot(blocks(), None, None, sensitivity)
    ]


def outcome(found: list[Found], said: list[Said], takes: Iterable[Path]) -> tuple[dict, int]:
    """The delay of each of `said` (NaN if it was missed), and the number of false alarms.

    A second hit on one word is a false alarm. The takes' own recordings are not counted.
    """
    delays, false_alarms = dict.fromkeys(said, np.nan), 0
    for word, at, read in found:
        near = (s for s in said if s.word == word and s.start - NEAR <= at <= s.end + NEAR)
        if truth := next((s for s in near if np.isnan(delays[s])), None):
            delays[truth] = read - truth.end
        else:
            false_alarms += 1
    return {s: delay for s, delay in delays.items() if s.file not in takes}, false_alarms


def share(delays: list[float]) -> str:
    return f"{np.isfinite(delays).sum()} of {len(delays)} ({np.isfinite(delays).mean():.1%})"


def show_delays(delays: list[float]) -> None:
    median, late = np.nanquantile(delays, [0.5, 0.95])
    within = np.sum(np.array(delays) <= 0.5) / np.isfinite(delays).sum()
    print(f"delay: median {median:.2f} s, 95th percentile {late:.2f} s; {within:.1%} within 0.5 s")


def peer_delays(peer: peers.SlidingLocalWake, word: str, takes: list[Path]) -> dict[str, list]:
    """At its best settings for these very takes, with the lowest threshold that never errs."""
    best: dict[str, list] = {}
    for scores in peer.scores(list(map(whole_sound, takes))):
        peaks, limit = {}, 0.0
        for name, (ends, likeness) in scores.items():
            said = [s for s in peer.streams[name].said if s.word == word]
            near = np.array([(s.start < ends) & (ends < s.end + peer.LONGEST) for s in said])
            peaks[name] = [
                likeness[n].max() for n, s in zip(near, said, strict=True) if s.file not in takes
            ]
            if name == "alone":
                limit = likeness[~near.any(axis=0)].max()
        delays = {name: list(np.where(np.array(p) > limit, 0, np.nan)) for name, p in peaks.items()}
        if not best or found_in(delays) > found_in(best):
            best = delays
    return best


def found_in(delays: dict[str, list]) -> tuple[int, ...]:
    return tuple(np.isfinite(some).sum() for some in delays.values())


def voices(model: Recogniser, options: argparse.Namespace) -> None:
    root, is_test, rng = options.voices, options.part == "test", np.random.default_rng(0)
    pools, asked = {}, []  # takes come from the validation speakers, who are strangers in a test
    for folder in sorted(root.glob("wake-phrases/*/")):
        files = sorted(folder.iterdir())
        pools[folder.name] = list(rng.permutation(files[:VALIDATION_RECORDINGS]))
        asked += files[VALIDATION_RECORDINGS:] if is_test else pools[folder.name]
    phrases = list(pools)
    for word in COMMANDS + OTHER_WORDS:
        files = list(rng.permutation(sorted(root.glob(f"speech-commands/{word}/*"))))
        pools[word] = [file for file in files if file.name[0] in "0123"]
        if word in COMMANDS:
            asked += [f for f in files if (f not in pools[word]) == is_test][-COMMAND_CLIPS:]
    held_out, speaker = ARABIC[options.part][0].split(), min(ARABIC[options.part][1])
    many = {word: pools[word][:TAKES] for word in phrases + OTHER_WORDS if pools[word]}
    own = []
    for folder in sorted(root.glob("arabic-commands/*/")):
        if is_test or folder.name not in ARABIC["test"][0].split():
            files = sorted(folder.glob(f"{speaker:08}_*"))
            many[f"arabic {folder.name}"] = files[:TAKES]
            own += files[TAKES : 2 * TAKES] if folder.name in held_out else []
    words = {file: file.parent.name for file in asked} | {f: f"arabic {f.parent.name}" for f in own}
    readings, noises = streams.background(root, options.part)
    settings = streams.settings(words, readings, noises)
    peer = peers.SlidingLocalWake(settings) if options.peer else None
    minutes, all_delays = settings["alone"].seconds / 60, []
    print(f"False alarms are counted in the {minutes:.1f} minutes of the setting `alone`.")

    def trial(takes: dict[str, list[Path]], totals: dict) -> int:
        forget_all(model)
        for word, files in takes.items():
            model.enroll(word, files)
        alarms = {}
        for name, stream in settings.items():
            found = spotted(model, stream, options.sensitivity, frames=5)
            said = [s for s in stream.said if s.word in takes]
            delays, alarms[name] = outcome(found, said, set(chain(*takes.values())))
            for truth, delay in delays.items():
                totals["own commands" if truth.file in own else truth.word][name].append(delay)
                all_delays.append(delay)
        return alarms["alone"]

    def show(totals: dict) -> None:
        for word, row in totals.items():
            print(f"  {word}:", "; ".join(f"{n} {share(row[n])}" for n in settings), flush=True)

    for word in phrases + COMMANDS:
        totals: dict = defaultdict(lambda: defaultdict(list))
        draws = [
            pools[word][n * TAKES :][:TAKES] for n in range(options.draws if word in phrases else 1)
        ]
        own_files = [file for file in asked if words[file] == word and word in phrases]
        halves = streams.halves(own_files, readings) if own_files else None
        alarms, set_off = [], 0
        for takes in draws:
            alarms.append(trial({word: takes}, totals))
            set_off += len(spotted(model, halves, options.sensitivity, 100)) if halves else 0
        print(f"{word} alone enrolled: false alarms", alarms)
        if halves:
            print(f"  set off by {set_off} of {2 * len(own_files) * len(draws)} halves of it")
        for takes in draws if peer and word in phrases else []:
            for name, delays in peer_delays(peer, word, takes).items():
                totals["local-wake"][name] += delays
        show(totals)
    totals = defaultdict(lambda: defaultdict(list))
    print(f"{len(many)} words enrolled: false alarms", trial(many, totals))
    show(totals)
    show_delays(all_delays)


def grid(model: Recogniser, options: argparse.Namespace) -> None:
    """One word at a time, enrolled from one sentence and spotted in the part's others."""
    rows = [
        r
        for r in pyarrow.parquet.read_table(options.split).to_pylist()
        if r["part"] == options.part
    ]
    names = sorted({row["id"].rpartition("/")[0] for row in rows})[:: options.every]
    stream = streams.sentences([next(options.grid.glob(f"{n}.*")) for n in names], model.crop)
    print(f"{len(names)} sentences, {stream.seconds / 60:.1f} minutes")
    rng, results, all_delays = np.random.default_rng(0), defaultdict(list), []
    for word in sorted({row["word"] for row in rows if row["novel"]}):
        said, is_letter = [s for s in stream.said if s.word == word], word in LETTERS
        draws = []
        for number in rng.permutation(len(said))[: 1 if is_letter else options.draws]:
            take = said[number]
            forget_all(model)
            model.enroll(word, stream.block, at=(take.start + take.end) / 2)
            found = spotted(model, stream, options.sensitivity, frames=100)
            delays, false_alarms = outcome(found, said, [take.file])
            draws.append(
                (100 * np.isfinite([*delays.values()]).mean(), 180 * false_alarms / stream.seconds)
            )
        if not is_letter:
            found = spotted(model, stream.start(60), options.sensitivity, frames=1)
            all_delays += outcome(found, said, [])[0].values()
        results["letters" if is_letter else "words"].append(np.mean(draws, axis=0))
        listed = ", ".join(f"{percent:.0f}% with {alarms:.2f}" for percent, alarms in draws)
        print(f"{word}, said {len(said)} times: {listed}", flush=True)
    for kind, means in results.items():
        print(
            "{}: {:.1f}% found, {:.2f} false alarms in 3 minutes".format(
                kind, *np.mean(means, axis=0)
            )
        )
    show_delays(all_delays)


def lips(model: Recogniser, options: argparse.Namespace) -> None:
    """With no sound. A phrase is a sentence's first two words; the others are never said."""
    whole = streams.sentences(sentences(options.grid, options.part)[:: options.every], model.crop)
    pairs = zip(whole.said[::GRID_WORDS], whole.said[1::GRID_WORDS], strict=True)
    said = [
        first._replace(word=f"{first.word} {next_.word}", end=next_.end) for first, next_ in pairs
    ]
    silent = Stream(Block(whole.block.video, None, whole.block.seen), said)
    print(f"{len(said)} sentences, {silent.seconds / 60:.1f} minutes")
    delays, false_alarms = defaultdict(list), defaultdict(list)
    for only, phrase in product((None, "audio"), GRID_PHRASES):
        forget_all(model)
        own = [s for s in said if s.word == phrase]
        for take in own[:TAKES]:
            first, stop = (round(time * FRAME_RATE) for time in (take.start, take.end))
            model.enroll(phrase, whole.block.part(first - 4, stop - first + 5), only=only)
        found = spotted(model, silent, options.sensitivity, frames=100)
        by_phrase, alarms = outcome(found, own, [take.file for take in own[:TAKES]])
        delays[only] += by_phrase.values()
        false_alarms[only].append(alarms)
    for only, some in delays.items():
        print(f"Takes of {only or 'both'}: found {share(some)}; false alarms {false_alarms[only]}")
    forget_all(model)
    for pattern in ("wake-phrases/*/", *(f"speech-commands/{word}/" for word in UNSAID_COMMANDS)):
        for folder in options.voices.glob(pattern):
            model.enroll(folder.name, sorted(folder.iterdir())[:TAKES])
    found = spotted(model, silent, options.sensitivity, frames=100)
    print(f"{len(model.words())} words that are never said: false alarms", [f[0] for f in found])


def live(model: Recogniser, options: argparse.Namespace) -> None:
    """FILE is looped into the command's standard input."""

    def piped(seconds: float, *pace: str) -> tuple[list[float], float, float]:
        """How long after its end each hit came, the CPU-seconds, and the peak memory in MB."""
        loop = "-stream_loop", "-1", "-i", options.file, "-t", str(seconds), "-c", "copy"
        into_pipe = "-f", "matroska", "-cluster_time_limit", "0", "-"
        command = ["protocat", "spot", model.bundle.folder, "-", "--json"]
        spot = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert spot.stdin and spot.stdout
        time.sleep(15 * bool(pace))  # for it to start
        started = time.monotonic()
        feeding = [get_ffmpeg_exe(), "-nostdin", "-v", "error", *pace, *loop, *into_pipe]
        with subprocess.Popen(feeding, stdout=spot.stdin):
            spot.stdin.close()
            delays = [time.monotonic() - started - json.loads(line)["end"] for line in spot.stdout]
        usage = os.wait4(spot.pid, 0)[2]
        return delays, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024

    start_up = piped(1)[1]
    for minutes in options.minutes:
        hits, cpu, memory = piped(60 * minutes)
        speed = 60 * minutes / (cpu - start_up)
        print(f"{minutes:g} min: {len(hits)} hits, {speed:.1f} times real time, {memory:.0f} MB")
    show_delays(piped(40, "-re", "-readrate_initial_burst", "0.001")[0])


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    tasks = parser.add_subparsers(required=True)
    inputs = {voices: ["voices"], grid: ["grid", "split"], lips: ["grid", "voices"], live: ["file"]}
    for task, paths in inputs.items():
        own = tasks.add_parser(task.__name__)
        own.set_defaults(task=task)
        for name in ["model", *paths]:
            own.add_argument(name, type=Path)
        own.add_argument("--part", choices=["val", "test"], default="test")
        own.add_argument("--sensitivity", type=float, default=0.5)
        own.add_argument("--draws", type=int, default=1 if task is voices else 5, help="of takes")
        own.add_argument("--every", type=int, default=1, help="use only every nth sentence")
        own.add_argument("--minutes", type=float, nargs="+", default=[1, 60])
        own.add_argument("--peer", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = Recogniser(shutil.copytree(options.model, Path(scratch, "model")))
        options.task(remembering(model), options)


if __name__ == "__main__":
    main()
