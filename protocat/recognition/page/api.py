"""The HTTP API, which docs/page.md describes, and the page's files."""

import asyncio
import io
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, WebSocket, WebSocketDisconnect
from fastapi.exceptions import RequestValidationError
from fastapi.requests import HTTPConnection
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from protocat.errors import InputError
from protocat.media.clip import to_wav
from protocat.media.preview import write_preview
from protocat.media.source import LARGEST_PIPED
from protocat.recognition.page.activities import COMMAND, Only
from protocat.recognition.page.events import Outbox
from protocat.recognition.page.frames import FrameReader
from protocat.recognition.page.guard import Guard
from protocat.recognition.page.served import ServedModel
from protocat.recognition.page.stream import Stream
from protocat.recognition.spelling import first_typed

LARGEST_UPLOAD = LARGEST_PIPED
SUBPROTOCOL = "protocat"
FILES = {f"/{path.name}": path for path in Path(__file__).with_name("static").iterdir()}
FILES["/"] = FILES["/index.html"]
# Not the system's table, which on Windows may call a script plain text.
MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

router = APIRouter()


def application(model: ServedModel, token: str) -> ASGIApp:
    # FastAPI's own docs load scripts from elsewhere, and its traces would hold the user's words.
    app = FastAPI(openapi_url=None, telemetry={"auto_configure": False, "exclude": lambda _: True})
    app.state.model = model
    app.include_router(router)
    for path in FILES:
        app.add_api_route(path, page_file)
    for kind in (InputError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, error_response)
    return Guard(app, token, set(FILES))


def error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        return JSONResponse({"error": first_problem(error.errors())}, 400)
    return JSONResponse({"error": str(error)}, 400 if isinstance(error, InputError) else 500)


def first_problem(problems: Sequence[Any]) -> str:
    return ": ".join(map(str, [*problems[0]["loc"][-1:], problems[0]["msg"]]))


def page_file(request: Request) -> Response:
    path = FILES[request.scope["path"]]
    return Response(path.read_bytes(), media_type=MEDIA_TYPES[path.suffix])


async def served(connection: HTTPConnection) -> ServedModel:
    return connection.app.state.model


async def upload(request: Request) -> io.BytesIO:
    """The body, which never leaves memory."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the recording itself as the body, and not as a form")
    too_large = HTTPException(413, f"the limit for an upload is {LARGEST_UPLOAD >> 20} MB")
    if int(request.headers.get("content-length", 0)) > LARGEST_UPLOAD:
        raise too_large
    body = io.BytesIO()
    body.name = "<upload>"
    try:
        async for piece in request.stream():
            if body.tell() + len(piece) > LARGEST_UPLOAD:
                raise too_large
            body.write(piece)
    except ClientDisconnect:
        raise HTTPException(400, "the upload was cut short") from None
    return body


Model = Annotated[ServedModel, Depends(served)]
Upload = Annotated[io.BytesIO, Depends(upload)]


@router.get("/api/model")
def summary(model: Model) -> dict[str, Any]:
    return model.summary()


@router.post("/api/takes")
def enroll(
    model: Model,
    recording: Upload,
    word: str,
    at: float | None = None,
    only: Only = None,
    phrase: bool = False,
) -> dict[str, Any]:
    recogniser = model.recogniser()
    notes = recogniser.enroll(word, recording, at, only, phrase)
    enrolled = recogniser.words()
    word = first_typed(word, enrolled)
    return {"word": word, "clips": enrolled.get(word, 0), "notes": notes}


@router.get("/api/takes/{id}")
def play(model: Model, id: str) -> Response:
    clip = next((take.clip for take in model.recogniser().examples() if take.id == id), None)
    if clip is None:
        raise HTTPException(404, f"there is no take {id!r}")
    if clip.video is None:
        return Response(to_wav(clip.streams["audio"]), media_type="audio/wav")
    write_preview(clip, video := io.BytesIO())
    return Response(video.getvalue(), media_type="video/mp4")


@router.delete("/api/takes/{id}", status_code=204)
def forget_take(model: Model, id: str) -> None:
    if not model.recogniser().forget_take(id):
        raise HTTPException(404, f"there is no take {id!r}")


@router.delete("/api/words", status_code=204)
def forget(model: Model, word: str) -> None:
    model.recogniser().forget(word)


@router.post("/api/predict")
def predict(
    model: Model,
    recording: Upload,
    at: float | None = None,
    threshold: Annotated[float | None, Query(ge=0, le=1)] = None,
    top: Annotated[int, Query(ge=1)] = 3,
    only: Only = None,
    own: bool = False,
    phrase: bool = False,
) -> dict[str, Any]:
    return asdict(model.recogniser().predict(recording, at, threshold, top, only, own, phrase))


@router.post("/api/learning", status_code=202)
def learn_lips(model: Model, talk: Upload) -> dict[str, Any] | None:
    model.learning.start([talk] if talk.tell() else [])
    return model.learning.state


@router.delete("/api/learning", status_code=204)
def cancel_learning(model: Model) -> None:
    model.learning.cancel()


@router.get("/api/hits")
async def hits(model: Model) -> Response:
    async def lines() -> AsyncIterator[str]:
        try:
            async for hit in outbox:
                yield json.dumps(hit) + "\n"
        finally:
            model.followers.discard(outbox)

    model.followers.add(outbox := Outbox())
    return StreamingResponse(lines(), media_type="application/x-ndjson")


@router.websocket("/api/stream")
async def stream(socket: WebSocket, model: Model, camera: bool = False) -> None:
    await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope["subprotocols"] else None)
    outbox = Outbox()
    live = Stream(model, camera, outbox.put)

    async def receive() -> None:
        reader = FrameReader()
        try:
            while (message := await socket.receive())["type"] == "websocket.receive":
                if (text := message.get("text")) is not None:
                    live.put(COMMAND.validate_json(text))
                else:
                    live.put(reader.read(message["bytes"]))
        except ValidationError as error:
            outbox.put({"type": "error", "error": first_problem(error.errors())})
        except InputError as error:
            outbox.put({"type": "error", "error": str(error)})
        finally:
            live.put(None)

    async def work() -> None:
        await run_in_threadpool(live.run)
        outbox.put(None)

    async def send() -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # either says that the client has left
            async for event in outbox:
                await socket.send_json(event)
            await socket.close()

    await asyncio.gather(receive(), work(), send())
