"""Starting the server on loopback, and handing its token to the user's browser."""

import errno
import os
import re
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn

from protocat.errors import InputError
from protocat.recognition.page.api import application
from protocat.recognition.page.frames import LARGEST_FRAME
from protocat.recognition.page.served import ServedModel

LOOPBACK = "127.0.0.1"
TOKEN_VARIABLE = "PROTOCAT_TOKEN"


class Server(uvicorn.Server):
    def __init__(self, model: ServedModel, token: str) -> None:
        self.model = model
        config = uvicorn.Config(
            application(model, token),
            lifespan="off",
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws_max_size=LARGEST_FRAME,
            ws_per_message_deflate=False,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.model.close()  # or those who follow the hits would keep it waiting
        await super().shutdown(sockets)


def serve(folder: Path, port: int, open_browser: bool, landmarks: str | None = None) -> None:
    """Until Ctrl-C. Port 0 is any that is free."""
    token = chosen_token() or secrets.token_urlsafe(32)
    with listening(port) as listener, TemporaryDirectory(prefix="protocat-") as private:
        server = Server(ServedModel(folder, landmarks), token)
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        link = f"{address}#token={token}"  # a browser keeps what follows the # to itself
        print(f"Serving {folder} at {address}, to this computer alone. Ctrl-C stops it.")
        if sys.stdout.isatty():
            print(f"Open {link}")
        else:  # the output may be a log
            (file := Path(private, "link.txt")).write_text(f"{link}\n")
            print(f"The link that opens it, with its token, is in {file}", flush=True)
        if open_browser:
            show(link, Path(private))
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that those files go too
        with suppress(KeyboardInterrupt):
            server.run([listener])


def chosen_token() -> str | None:
    token = os.environ.pop(TOKEN_VARIABLE, None)  # the browser need not inherit it
    if token is not None and not re.fullmatch(r"[\w-]{16,}", token, re.ASCII):
        raise InputError(f"{TOKEN_VARIABLE}: must be at least 16 letters, digits, - or _")
    return token


def listening(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else "cannot be used"
        raise InputError(
            f"port {port} {cause}; choose another with --port, or any free one with --port 0"
        ) from None


def show(link: str, private: Path) -> None:
    """Through a file, as every user of the machine can read a browser's arguments."""
    page = private / "open.html"
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={link}">')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
