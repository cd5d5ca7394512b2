"""One camera and microphone: following the mouth, and feeding whatever the user is doing."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np

from protocat.config import FRAME_RATE
from protocat.media.faces import landmarker
from protocat.media.mouth import MouthTracker
from protocat.media.recording import Block, Crop, bridged
from protocat.recognition.page.activities import Activity, Channel, Command, End
from protocat.recognition.page.events import Emit, Event, explained
from protocat.recognition.page.frames import Frame
from protocat.recognition.page.served import ServedModel

# Frames that may wait before pictures are skipped, to catch up. A recording is in less of a hurry.
LIVE_BACKLOG, RECORDING_BACKLOG = 5, 3 * FRAME_RATE
LONGEST_BACKLOG = 5 * FRAME_RATE  # beyond which the sound is skipped too


class Stream:
    def __init__(self, model: ServedModel, camera: bool, emit: Emit) -> None:
        self.model, self.camera, self.emit = model, camera, emit
        self.inbox: SimpleQueue[Frame | Command | None] = SimpleQueue()
        self.workers = ThreadPoolExecutor()
        self.channel: Channel | None = None
        self.is_open = True

    def put(self, item: Frame | Command | None) -> None:
        """None ends the stream. Commands wait their turn among the frames."""
        if not isinstance(item, Frame) or self.inbox.qsize() < LONGEST_BACKLOG:
            self.inbox.put(item)

    def run(self) -> None:
        try:
            crop = self.model.recogniser().crop
            if self.camera:
                landmarker(crop.landmarks)  # its first use may be a download
            self.emit({"type": "ready"})
            while self.is_open:
                if self.camera:
                    self.follow_mouth(crop)
                else:
                    for _ in self.frames():
                        self.emit({"type": "frame", "mouth": None, "skipped": False})
                self.end_activity(keep=self.is_open)
        except Exception as error:
            self.emit({"type": "error", "error": explained(error)})
        finally:
            self.end_activity(keep=False)
            self.workers.shutdown()

    def frames(self) -> Iterator[Frame]:
        """Up to the next "finish", for which the tracker must give up the frames that it holds."""
        while (item := self.inbox.get()) is not None:
            if isinstance(item, Frame):
                if self.channel and not self.channel.watches:  # sound need not wait for the tracker
                    self.channel.put(Block(None, item.sound, np.zeros(1, bool)))
                yield item
            elif not isinstance(item, End):
                self.begin(item)
            elif item.do == "cancel":
                self.end_activity(keep=False)
            else:
                return
        self.is_open = False

    def follow_mouth(self, crop: Crop) -> None:
        tracker = MouthTracker(landmarker(crop.landmarks), crop.width)
        uncropped: deque[Frame] = deque()

        def pictures() -> Iterator[np.ndarray | None]:
            for frame in self.frames():
                uncropped.append(frame._replace(picture=None) if self.is_behind() else frame)
                yield uncropped[-1].picture

        for video, seen in bridged(tracker.crops(pictures())):
            picture, sound = uncropped.popleft()
            if self.channel and self.channel.watches:
                self.channel.put(Block(video, sound, seen))
            mouth = outline(tracker, picture)
            self.emit({"type": "frame", "mouth": mouth, "skipped": picture is None})

    def is_behind(self) -> bool:
        is_recording = (
            self.channel and self.channel.is_open and self.channel.watches and self.channel.records
        )
        return self.inbox.qsize() > (RECORDING_BACKLOG if is_recording else LIVE_BACKLOG)

    def begin(self, activity: Activity) -> None:
        self.end_activity(keep=False)
        self.channel = Channel(self.camera and activity.watches(self.model), activity.records)
        self.workers.submit(activity.perform, self.model, self.channel, self.emit)

    def end_activity(self, keep: bool) -> None:
        if self.channel:
            self.channel.end(keep)
        self.channel = None


def outline(tracker: MouthTracker, picture: np.ndarray | None) -> Event | None:
    """The latest crop's square, in shares of the picture's width and height."""
    if tracker.face is None or picture is None:
        return None
    (x, y, side, roll), (height, width) = tracker.face.square(tracker.width), picture.shape
    values = {"x": x / width, "y": y / height, "side": side / width, "roll": roll}
    return {name: round(float(value), 4) for name, value in values.items()}
