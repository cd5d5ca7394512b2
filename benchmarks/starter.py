"""The starter model's speed: from the shell, and in a running process with few takes and many.

python -m benchmarks.starter FOLDER

FOLDER holds WORD/FILE recordings of about a second, at least 501 of them.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import cpu_clock, seconds
from protocat.recognition import Recogniser


def shell(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run(["protocat", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    files = sorted(Path(sys.argv[1]).glob("*/*"))
    query, *takes = files[:: len(files) // 501][:501]
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        print(f"new: {shell('new', model):.1f} s")
        recogniser = Recogniser(model)
        for count in (5, 500):
            for word in {take.parent for take in takes[:count]}:
                recogniser.enroll(word.name, [t for t in takes[:count] if t.parent == word])
            enrolling = shell("enroll", model, "one more", query)
            predicting = shell("predict", model, query)
            in_process = 1000 * seconds(lambda: recogniser.predict(query), cpu_clock)
            print(
                f"{count} takes: enroll {enrolling:.1f} s and predict {predicting:.1f} s from the "
                f"shell; {in_process:.0f} CPU-ms in a process"
            )


if __name__ == "__main__":
    main()
