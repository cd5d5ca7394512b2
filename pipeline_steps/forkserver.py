"""One process per run imports the libraries, and each small job is a fork of it.

Importing torch takes longer than many a job's work. The job's own command stands in for the fork:
it hands over its streams, arguments and environment, and ends with the fork's status. If it is
killed, so is the fork. None of our steps is imported beforehand, so each job reads the code afresh.
"""

import atexit
import gc
import json
import multiprocessing
import os
import runpy
import secrets
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

ADDRESS = "PROTOCAT_FORKSERVER"  # its name among Linux's abstract sockets, which leave no file
LIBRARIES = ("torch", "torch._dynamo", "torchaudio", "cv2", "pyarrow.parquet", "pydantic.main")
STDIN = 0
# The libraries read these once, as they load.
SERVED = {
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def start() -> None:
    """For the jobs that this process starts from now on. It ends with this process."""
    os.environ[ADDRESS] = f"protocat-{secrets.token_hex(8)}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"\0{os.environ[ADDRESS]}")
        listener.listen()
        server = subprocess.Popen(
            [sys.executable, "-m", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | SERVED,
        )
    atexit.register(server.communicate)


def serves(environment: Mapping[str, str]) -> bool:
    """Whether there is a server, and the job has one thread and no GPU."""
    return ADDRESS in environment and SERVED.items() <= environment.items()


def hand_over(module: str, arguments: list[str]) -> int | str:
    """Have a fork run `module`, and give what to exit with."""
    request = [module, arguments, os.getcwd(), dict(os.environ)]
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the fork gets Ctrl-C too, and reports it
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"\0{os.environ[ADDRESS]}")
        socket.send_fds(connection, [b"\n"], [1, 2])
        connection.sendall(f"{json.dumps(request)}\n".encode())
        if status := connection.recv(1):
            return status[0]
    return "Error: the process that starts the small jobs has been killed; run again"


def run_job(streams: list[int], module: str, arguments: list[str], folder: str, env: Any) -> None:
    for number, stream in enumerate(streams, 1):
        os.dup2(stream, number)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def is_own_user(connection: socket.socket) -> bool:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return struct.unpack("iII", credentials)[1] == os.getuid()


def fork_for(connection: socket.socket) -> BaseProcess:
    streams = socket.recv_fds(connection, 1, 2)[1]
    try:
        with connection.makefile() as lines:
            request = json.loads(lines.readline())
        fork = multiprocessing.get_context("fork").Process(target=run_job, args=[streams, *request])
        fork.start()
        return fork
    finally:
        for stream in streams:
            os.close(stream)


def serve(listener: socket.socket) -> None:
    """Until standard input has been closed, and every job has ended."""
    forks: dict[socket.socket, BaseProcess] = {}
    while True:
        ends: list[Any] = [fork.sentinel for fork in forks.values()]
        ready = wait([listener, *forks, *ends] if forks else [listener, STDIN])
        if STDIN in ready:
            return
        for connection, fork in list(forks.items()):
            if connection in ready:  # its command has gone
                fork.kill()
            if connection in ready or fork.sentinel in ready:
                forks.pop(connection).join()
                status = fork.exitcode or 0
                with connection, suppress(OSError):
                    connection.send(bytes([status if status >= 0 else 128 - status]))
        if listener in ready:
            connection = listener.accept()[0]
            with suppress(OSError, ValueError):  # the command was killed as it spoke
                if is_own_user(connection):
                    forks[connection] = fork_for(connection)
            if connection not in forks:
                connection.close()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # until a step starts
    for library in LIBRARIES:
        import_module(library)
    serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)  # unloading torch would keep Snakemake waiting
