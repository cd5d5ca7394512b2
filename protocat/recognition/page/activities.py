"""What a stream can be told to do: record a take, record talk, or listen for words."""

from abc import abstractmethod
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import asdict
from queue import SimpleQueue
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, Field, TypeAdapter

from protocat.config import FRAME_RATE
from protocat.errors import InputError
from protocat.media.clip import Clip
from protocat.media.locate import LONGEST_PAUSE, speech
from protocat.media.recording import LONGEST_SECONDS, Block, joined
from protocat.recognition.excerpts import LONGEST_UTTERANCE
from protocat.recognition.lips.excerpts import UNLEARNT
from protocat.recognition.page.events import Emit, Event, explained, plain
from protocat.recognition.page.served import ServedModel

FINAL_PAUSE = LONGEST_PAUSE + 0.3  # seconds after speech, which end a take
SILENT_TAKE = 3.0  # seconds; lips are never quite still, so no pause can end it
CHECK_EVERY = 5  # frames
LONGEST_TALK = LONGEST_SECONDS * FRAME_RATE
LONGEST_LAG = 2 * FRAME_RATE  # frames that may wait to be listened to

Only = Literal["audio", "video"] | None


class Channel:
    """Blocks of one frame, from the stream's thread to an activity's. `watches` adds the mouth."""

    def __init__(self, watches: bool, records: bool) -> None:
        self.watches, self.records = watches, records
        self.is_open, self.is_cancelled = True, False
        self.queue: SimpleQueue[Block | None] = SimpleQueue()

    def put(self, block: Block) -> None:
        if self.is_open:
            self.queue.put(block)

    def end(self, keep: bool) -> None:
        self.is_cancelled = not keep
        self.queue.put(None)

    def __iter__(self) -> Iterator[Block]:
        while (block := self.queue.get()) is not None and not self.is_cancelled:
            yield block
        if self.is_cancelled:
            raise CancelledError

    def batches(self) -> Iterator[list[Block]]:
        """All that is waiting, each time."""
        waiting = []
        for block in self:
            waiting.append(block)
            if self.queue.empty():
                yield waiting
                waiting = []
        if waiting:
            yield waiting


class Activity(BaseModel, extra="forbid"):
    id: int = 0  # the caller's own, which its events repeat
    records: ClassVar[bool] = True

    def watches(self, model: ServedModel) -> bool:
        return True

    @abstractmethod
    def run(self, model: ServedModel, channel: Channel, emit: Emit) -> Event:
        """Returns what the last event is to say."""

    def perform(self, model: ServedModel, channel: Channel, emit: Emit) -> None:
        def emit_own(event: Event) -> None:
            emit(event | {"id": self.id})

        try:
            emit_own({"type": "done"} | self.run(model, channel, emit_own))
        except CancelledError:
            emit_own({"type": "cancelled"})
        except Exception as error:
            emit_own({"type": "failed", "error": explained(error)})
        finally:
            channel.is_open = False


class RecordTake(Activity):
    """Ends by itself, once something has been said."""

    do: Literal["take"]
    word: str
    only: Only = None

    def run(self, model: ServedModel, channel: Channel, emit: Emit) -> Event:
        recogniser, blocks = model.recogniser(), []
        recogniser.checked_name(self.word)
        for block in channel:
            blocks.append(block)
            if len(blocks) % CHECK_EVERY == 0 and self.is_whole(joined(blocks)):
                break
        emit({"type": "saving"})
        notes = recogniser.enroll(self.word, as_clip(blocks), only=self.only)
        return {"notes": [plain(note) for note in notes if UNLEARNT not in note]}

    def is_whole(self, take: Block) -> bool:
        seconds = take.frames / FRAME_RATE
        if self.only == "video":
            return seconds >= SILENT_TAKE
        said = speech(take.streams["audio"])
        return seconds >= LONGEST_UTTERANCE or (bool(said) and seconds - said[-1].end > FINAL_PAUSE)


class RecordTalk(Activity):
    """Stays in memory until the user finishes it, and so chooses to keep it."""

    do: Literal["talk"]

    def run(self, model: ServedModel, channel: Channel, emit: Emit) -> Event:
        if not channel.watches:
            raise InputError("lips cannot be learnt without the camera")
        blocks: list[Block] = []
        spoken = 0.0  # seconds, with the mouth in view
        for block in channel:
            if len(blocks) == LONGEST_TALK:
                continue
            blocks.append(block)
            if len(blocks) % FRAME_RATE == 0:
                second = joined(blocks[-FRAME_RATE:])
                said = sum(utterance.seconds for utterance in speech(second.streams["audio"]))
                spoken += said * float(second.seen.mean())
                emit({"type": "recorded", "speech": spoken, "full": len(blocks) == LONGEST_TALK})
        model.learning.start([as_clip(blocks)])
        return {}


class Listen(Activity):
    do: Literal["listen"]
    only: Only = None
    sensitivity: float = Field(0.5, ge=0, le=1)
    records: ClassVar[bool] = False

    def watches(self, model: ServedModel) -> bool:
        return (self.only or model.recogniser().reader.only) != "audio"

    def run(self, model: ServedModel, channel: Channel, emit: Emit) -> Event:
        skipped = 0

        def recent() -> Iterator[Block]:
            nonlocal skipped
            for waiting in channel.batches():
                if late := len(waiting[:-LONGEST_LAG]):
                    skipped += late
                    emit({"type": "behind", "seconds": late / FRAME_RATE})
                yield joined(waiting[late:])

        for hit in model.recogniser().spot(recent(), None, self.only, self.sensitivity):
            told = asdict(hit)
            told |= {time: told[time] + skipped / FRAME_RATE for time in ("at", "start", "end")}
            model.announce(told)
            emit({"type": "hit"} | told)
        return {}


class End(BaseModel, extra="forbid"):
    do: Literal["finish", "cancel"]


Command = RecordTake | RecordTalk | Listen | End
COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="do")])


def as_clip(blocks: list[Block]) -> Clip:
    if not blocks:
        raise InputError("nothing was recorded")
    whole = joined(blocks)
    return Clip(whole.video, whole.audio)
