"""GRID (Cooke, Barker, Cunningham and Shao, 2006; CC BY 4.0): six-word sentences with word times.

s1/bbaf2n.mpg (or .mp4)    alignments/s1/bbaf2n.align
"""

import random
import shutil
import zipfile
from pathlib import Path

from pipeline_steps import keys
from pipeline_steps.corpora import ClipTable, Options, Row, absent, claim, may_fill
from protocat.config import SAMPLES_PER_FRAME
from protocat.errors import InputError

RECORD = 3625687  # on Zenodo
FRAMES = 13
TICKS_PER_SECOND = 25_000
LAYOUT = "Expected sN/*.mpg (or *.mp4) and alignments/sN/*.align."
WORDS = sorted(
    "bin lay place set blue green red white at by in with again now please soon "
    "zero one two three four five six seven eight nine".split()
    + list("abcdefghijklmnopqrstuvxyz")
)
DEFAULT_NOVEL = "again by five m n seven six t a b e j l set soon v x z".split()
VALIDATION_WORDS = 8


def videos(raw: Path, speaker: int) -> dict[str, Path]:
    files = sorted((raw / f"s{speaker}").glob("[!.]*"))
    return {path.stem: path for path in files if path.suffix.lower() in (".mpg", ".mp4")}


def alignments(raw: Path, speaker: int, sentences: set[str]) -> Path:
    """Many official folders bear the wrong speaker's number, so go by the sentences in them."""
    own = raw / "alignments" / f"s{speaker}"

    def matches(folder: Path) -> int:
        return len(sentences & {path.stem for path in folder.glob("*.align")})

    if matches(own) > 0.9 * len(sentences):
        return own
    return max([own, *sorted(raw.glob("alignments/s*"))], key=matches)


def fingerprint(raw: Path, settings: Options) -> str | None:
    files = []
    for speaker in settings["speakers"]:
        if not (found := videos(raw, speaker)):
            return None
        files += [*found.values(), *alignments(raw, speaker, set(found)).glob("*.align")]
    return f"folder:{keys.fingerprint(raw, files)}"


def acquire(raw: Path, settings: Options, threads: int) -> None:
    import requests

    from pipeline_steps.corpora.download import TIMEOUT_SECONDS, download

    missing = [f"s{speaker}" for speaker in settings["speakers"] if not videos(raw, speaker)]
    missing = ["alignments"] * (not (raw / "alignments").is_dir()) + missing
    if not missing:
        return
    if not may_fill(raw):
        raise absent(raw / missing[0], LAYOUT)
    try:
        record = requests.get(f"{settings['url']}/api/records/{RECORD}", timeout=TIMEOUT_SECONDS)
        md5s = {
            file["key"]: file["checksum"].removeprefix("md5:") for file in record.json()["files"]
        }
    except (requests.RequestException, KeyError):
        advice = f"{settings['url']} did not list its files; connect, or link a copy there."
        raise absent(raw, f"{advice} {LAYOUT}") from None
    if unknown := [name for name in missing if f"{name}.zip" not in md5s]:
        raise InputError(f"grid.speakers: GRID has no video of {', '.join(unknown)}")
    claim(raw)
    for name in missing:
        archive, scratch = raw / f"{name}.zip", raw / "unpacking"
        download(
            f"{settings['url']}/records/{RECORD}/files/{archive.name}?download=1",
            archive,
            md5s[archive.name],
        )
        shutil.rmtree(scratch, ignore_errors=True)
        with zipfile.ZipFile(archive) as files:
            files.extractall(scratch)
        (scratch / name).replace(raw / name)
        shutil.rmtree(scratch)
        archive.unlink()


def spoken_words(path: Path) -> list[tuple[str, float, float]]:
    """Each word with its start and end in seconds."""
    words = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        match line.lower().split():
            case [] | [_, _, "sil" | "sp"]:
                pass
            case [start, end, word] if start.isdecimal() and end.isdecimal() and word in WORDS:
                words.append((word, int(start) / TICKS_PER_SECOND, int(end) / TICKS_PER_SECOND))
            case _:
                raise ValueError(f"line {number} is not `start end word` with a word of GRID")
    if not words:
        raise ValueError("holds no word")
    return words


def parts_of(units: list[str], rng: random.Random) -> dict[str, str]:
    """60% train, 10% validation and 30% test, with at least one in each."""
    validation, test = (max(round(share * len(units)), 1) for share in (0.1, 0.3))
    names = ["val"] * validation + ["test"] * test + ["train"] * (len(units) - validation - test)
    return dict(zip(rng.sample(units, len(units)), names, strict=False))


def clip_table(raw: Path, settings: Options) -> ClipTable:
    sentences, problems = {}, []
    for speaker in sorted(settings["speakers"]):
        found = videos(raw, speaker)
        folder = alignments(raw, speaker, set(found))
        for name, video in found.items():
            try:
                sentences[f"s{speaker}/{video.name}"] = spoken_words(folder / f"{name}.align")
            except (OSError, ValueError) as error:
                problems.append(
                    (str(folder / f"{name}.align"), getattr(error, "strerror", None) or str(error))
                )
        lonely = {path.stem for path in folder.glob("*.align")} - set(found)
        problems += [
            (f"{raw}/s{speaker}/{name}", "has an alignment but no video") for name in sorted(lonely)
        ]

    # Neighbouring words share frames, so a sentence goes into one part whole.
    by_speaker = settings["held_out"] == "speakers"
    if by_speaker and len(settings["speakers"]) < 3:
        raise InputError("grid.held_out: holding out speakers needs at least three of them")
    unit = {name: name.split("/")[0] if by_speaker else name.split(".")[0] for name in sentences}
    rng = random.Random(settings["split"])
    novel = rng.sample(WORDS, len(DEFAULT_NOVEL)) if settings["split"] else DEFAULT_NOVEL
    parts = parts_of(sorted(set(unit.values())), rng)
    rows = []
    for source, words in sentences.items():
        for position, (word, start, end) in enumerate(words):
            part = parts[unit[source]]
            if word in novel:
                if part == "train":
                    continue
                part = "val" if word in novel[:VALIDATION_WORDS] else "test"
            clip = f"{source.split('.')[0]}/{position}"
            rows.append(
                Row(clip, word, source, part, word in novel, source.split("/")[0], start, end)
            )
    return ClipTable(rows, FRAMES, FRAMES * SAMPLES_PER_FRAME, problems=problems)
