"""Curves as a TensorBoard event file.

TensorBoard's own writers take most of a second to import, which every job would pay.
"""

import struct
import time
from collections.abc import Iterable, Mapping
from pathlib import Path


def masked_crc(data: bytes) -> bytes:
    """CRC-32C, masked as the TFRecord format asks."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


class EventFile:
    """It replaces the folder's earlier ones, which may hold epochs that no checkpoint kept."""

    def __init__(self, folder: Path, curves: Iterable[Mapping[str, float]]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in folder.glob("events.out.tfevents.*"):
            earlier.unlink()
        self.path = folder / f"events.out.tfevents.{time.time_ns()}"
        self.append(file_version="brain.Event:2")
        for row in curves:
            self.add(row)

    def add(self, row: Mapping[str, float]) -> None:
        values = [{"tag": name, "simple_value": row[name]} for name in row if name != "epoch"]
        self.append(step=int(row["epoch"]), summary={"value": values})

    def append(self, **fields: object) -> None:
        from tensorboard.compat.proto.event_pb2 import Event

        event = Event(wall_time=time.time(), **fields).SerializeToString()
        length = struct.pack("<Q", len(event))
        with self.path.open("ab") as file:
            file.write(length + masked_crc(length) + event + masked_crc(event))
