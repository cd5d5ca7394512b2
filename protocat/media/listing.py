"""Finding the recordings in a folder of the user's."""

import os
from pathlib import Path

SOUND_SUFFIXES = {
    *(".wav", ".flac", ".mp3", ".m4a", ".aac", ".ogg", ".oga", ".opus", ".wma", ".amr"),
    *(".aif", ".aiff", ".caf", ".mka", ".weba", ".au", ".sph"),
}
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".3gp", ".3g2"),
    *(".mts", ".m2ts", ".ts", ".wmv", ".flv", ".ogv", ".mxf"),
}
SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}


def files_under(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """Through links too, but not round in a circle."""
    files, place = [], folder.resolve()
    for name in sorted(os.listdir(folder)) if place not in above else []:
        if not name.startswith(".") and name.lower() not in SYSTEM_FILES:
            path = folder / name
            files += files_under(path, (*above, place)) if path.is_dir() else [path]
    return files


def is_take(path: Path, root: Path) -> bool:
    """Whether it is a recording in a word's folder, as in `root`/WORD/FILE."""
    return path.suffix.lower() in SOUND_SUFFIXES | VIDEO_SUFFIXES and path.parent != root
