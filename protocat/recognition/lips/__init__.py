"""One person's lips, learnt from their own talk. All of it lives in one folder of the model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path("lips")
READER = FOLDER / "reader.safetensors"  # the model reads lips once this is there
TALK = FOLDER / "talk.safetensors"
LEAST_SPEECH_SECONDS = 30
MOST_MINUTES = 60
CHOICES = 25  # among which a moment of held-out talk must find its own sound

Progress = Callable[[str, float], None]  # a stage, and the share of it that is done


@dataclass(frozen=True)
class LipsReport:
    minutes: float  # of all the talk that the model keeps
    speech_minutes: float
    accuracy: float  # with which lips that were held out pick their own sound
    more_would_help: bool
    notes: list[str]

    def __str__(self) -> str:
        advice = "More talk would help." if self.more_would_help else "More would add little."
        return (
            f"Learnt from {self.minutes:.1f} minutes of talk, with {self.speech_minutes:.1f} of "
            f"speech. In talk that was held out, the lips picked their own sound among {CHOICES} "
            f"in {self.accuracy:.0%} of tries. {advice}"
        )
