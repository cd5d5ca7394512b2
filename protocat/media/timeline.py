"""One time line for a recording's streams, through joins at which the timestamps start anew."""

import av

LONGEST_OVERLAP = 0.3  # seconds; a longer step back is a join
# A longer leap is a join too, and not a pause. The first is for containers whose timestamps may
# begin anywhere, such as MPEG-TS, and is FFmpeg's own figure.
LONGEST_BROADCAST_GAP = 10
LONGEST_GAP = 6 * 3600


class Timeline:
    """Shifts the packets after a join, by one amount for all streams so that they stay in step."""

    def __init__(self, origin: float | None, longest_gap: float) -> None:
        self.origin, self.longest_gap = origin, longest_gap
        self.end = 0.0  # seconds from the origin, of all that has been placed
        self.shift = 0.0  # since the last join
        self.shifts: dict[int, float] = {}  # by stream, as they reach a join one after another
        self.latest: dict[int, float] = {}  # by stream, when its last packet was to be decoded

    def place(self, packet: av.Packet, tick: float) -> None:
        """`tick` is the unit of its timestamps, in seconds."""
        if packet.pts is None:
            return
        stream = packet.stream_index
        if self.origin is None:
            self.origin = packet.pts * tick
        shown = packet.pts * tick - self.origin
        decoded = shown if packet.dts is None else packet.dts * tick - self.origin
        shift = min(self.shifts.get(stream, 0), self.shift, key=lambda s: abs(shown + s - self.end))
        steps_back = decoded + shift < self.latest.get(stream, decoded + shift) - LONGEST_OVERLAP
        if steps_back or shown + shift > self.end + self.longest_gap:
            shift = self.shift = self.end - shown
        self.shifts[stream] = shift
        if packet.dts is not None:
            self.latest[stream] = decoded + shift
        self.end = max(self.end, shown + shift + min((packet.duration or 0) * tick, 1))
        packet.pts += round(shift / tick)
