"""Downloads that resume, and take their name only once their checksum is right."""

import json
import re
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import requests
from requests.auth import HTTPBasicAuth

from protocat.errors import InputError
from protocat.files import checksum
from protocat.progress import log, tracked

ATTEMPTS = 5  # in a row that bring no new bytes
CHUNK = 2**16
TIMEOUT_SECONDS = 60
LONGEST_WAIT_SECONDS = 300  # whatever a server asks for
USER_AGENT = "protocat (corpus downloader)"  # Zenodo has turned the default agent away

Answer = TypeVar("Answer")


class Unreachable(InputError):
    """The retries ran out. Unlike a refusal or a wrong checksum, this may pass with time."""


def download(
    urls: str | Sequence[str], target: Path, md5: str, auth: HTTPBasicAuth | None = None
) -> None:
    """From the first address that serves the file. Every address is sent `auth`."""
    if target.exists():
        return
    unfinished, kept = (target.with_name(f"{target.name}.{end}") for end in ("partial", "mismatch"))
    fetched = kept
    if not kept.exists():
        fetch_from_any([urls] if isinstance(urls, str) else urls, unfinished, auth)
        fetched = unfinished
    if (found := checksum(fetched, "md5")) != md5.lower():
        fetched.replace(kept)
        raise InputError(
            f"{target.name} has MD5 {found} in place of {md5}, so it is kept aside as {kept}. "
            "If it is corrupt, delete that file and run again to fetch it afresh. If the expected "
            "MD5 is wrong, correct that and run again, and the kept file will be used."
        )
    fetched.replace(target)


def fetch_json(url: str) -> Any:
    def fetch() -> Any:
        with get(url) as reply:
            check_status(url, reply)
            content = reply.content
        try:
            return json.loads(content)
        except ValueError:
            raise InputError(f"{shown(url)}: the server's answer is not JSON") from None

    return with_retries(url, fetch)


def fetch_from_any(urls: Sequence[str], unfinished: Path, auth: HTTPBasicAuth | None) -> None:
    """The addresses hold one file, so each resumes where the one before it stopped."""
    unfinished.touch()
    failures = []
    for url in urls:
        try:
            fetch = partial(append, url, unfinished, auth)
            return with_retries(url, fetch, lambda: unfinished.stat().st_size)
        except InputError as error:
            failures.append(error)
    may_pass = any(isinstance(error, Unreachable) for error in failures)
    raise (Unreachable if may_pass else InputError)("\n".join(map(str, failures)))


def with_retries(
    url: str, attempt: Callable[[], Answer], progress: Callable[[], int] = lambda: 0
) -> Answer:
    """An attempt that takes `progress` further than ever before does not count as a failure."""
    failures, furthest = 0, progress()
    while True:
        try:
            return attempt()
        except requests.RequestException as error:
            reply = error.response
            # Never the error's own text, which may quote an address with its password.
            cause = type(error).__name__ if reply is None else f"{reply.status_code} {reply.reason}"
        failures = 0 if progress() > furthest else failures + 1
        furthest = max(furthest, progress())
        if failures == ATTEMPTS:
            raise Unreachable(
                f"{shown(url)}: the download failed ({cause}); run again to resume it"
            )
        seconds = max(0.1 * 3**failures, requested_wait(reply))
        log.info("%s: %s, trying again in %.0f s", shown(url), cause, seconds)
        time.sleep(seconds)


def requested_wait(reply: requests.Response | None) -> float:
    """The seconds that `Retry-After` asks for, as a number or as a date."""
    if reply is None or reply.status_code not in (429, 503):
        return 0
    asked = reply.headers.get("Retry-After", "").strip()
    if asked.isdecimal():
        return min(float(asked), LONGEST_WAIT_SECONDS)
    try:
        date = parsedate_to_datetime(asked)
    except (ValueError, OverflowError):
        return 0
    wait = date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)
    return min(wait.total_seconds(), LONGEST_WAIT_SECONDS)


def append(url: str, unfinished: Path, auth: HTTPBasicAuth | None) -> None:
    headers = {"Range": f"bytes={unfinished.stat().st_size}-", "Accept-Encoding": "identity"}
    with get(url, headers, auth) as reply:
        if reply.status_code == 416:  # nothing is left to fetch
            return
        check_status(url, reply)
        if "html" in reply.headers.get("Content-Type", ""):
            raise InputError(f"{shown(url)}: the server sent a web page in place of the file")
        chunks = int(reply.headers.get("Content-Length", 0)) // CHUNK + 1
        with unfinished.open("ab" if reply.status_code == 206 else "wb") as file:
            file.writelines(tracked(reply.iter_content(CHUNK), chunks, unfinished.stem))


def get(
    url: str, headers: dict[str, str] | None = None, auth: HTTPBasicAuth | None = None
) -> requests.Response:
    headers = {"User-Agent": USER_AGENT} | (headers or {})
    return requests.get(url, headers=headers, auth=auth, stream=True, timeout=TIMEOUT_SECONDS)


def check_status(url: str, reply: requests.Response) -> None:
    """Raise InputError for a refusal, and requests' own error where a retry may help."""
    status = reply.status_code
    if status in (401, 403) and "Authorization" in reply.request.headers:
        raise InputError(f"{shown(url)}: the server refused the user name or password")
    if 400 <= status < 500 and status not in (408, 429):
        raise InputError(f"{shown(url)}: the server answered {status} {reply.reason}")
    reply.raise_for_status()


def shown(url: str) -> str:
    """Without a user name or password."""
    return re.sub(r"^(\w+://)?.*@", r"\1", url)
