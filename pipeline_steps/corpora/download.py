"""Downloads that resume, and take their name only once their checksum is right."""

import time
from pathlib import Path

import requests
from requests.auth import HTTPBasicAuth

from protocat.errors import InputError
from protocat.files import checksum
from protocat.progress import log, tracked

ATTEMPTS = 5  # in a row that bring no new bytes
CHUNK = 2**16
TIMEOUT_SECONDS = 60


def download(url: str, target: Path, md5: str, auth: HTTPBasicAuth | None = None) -> None:
    if target.exists():
        return
    partial = target.with_name(f"{target.name}.partial")
    partial.touch()
    failures = 0
    while True:
        before = partial.stat().st_size
        try:
            append(url, partial, auth)
            break
        except requests.RequestException as error:
            failures = 0 if partial.stat().st_size > before else failures + 1
            if failures == ATTEMPTS:
                raise InputError(
                    f"{url}: the download failed ({type(error).__name__}); run again to resume it"
                ) from None
            log.info("%s: interrupted, resuming", target.name)
            time.sleep(0.1 * 3**failures)
    if (found := checksum(partial, "md5")) != md5.lower():
        partial.unlink()
        raise InputError(
            f"{target.name} from {url}: corrupt, with MD5 {found} in place of {md5}; "
            "run again to fetch it afresh"
        )
    partial.replace(target)


def append(url: str, partial: Path, auth: HTTPBasicAuth | None) -> None:
    headers = {"Range": f"bytes={partial.stat().st_size}-", "Accept-Encoding": "identity"}
    with requests.get(
        url, headers=headers, auth=auth, stream=True, timeout=TIMEOUT_SECONDS
    ) as reply:
        if reply.status_code == 416:  # nothing is left to fetch
            return
        if reply.status_code in (401, 403):
            raise InputError(f"{url}: the server refused the user name or password")
        if 400 <= reply.status_code < 500 and reply.status_code != 429:
            raise InputError(f"{url}: the server answered {reply.status_code} {reply.reason}")
        reply.raise_for_status()
        if "html" in reply.headers.get("Content-Type", ""):
            raise InputError(f"{url}: the server sent a web page in place of the file")
        chunks = int(reply.headers.get("Content-Length", 0)) // CHUNK + 1
        with partial.open("ab" if reply.status_code == 206 else "wb") as file:
            file.writelines(tracked(reply.iter_content(CHUNK), chunks, partial.stem))
