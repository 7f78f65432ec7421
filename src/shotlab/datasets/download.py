"""Downloads that resume, and that take their final name only once verified."""

from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import requests
from filelock import FileLock

from shotlab import __version__
from shotlab.core.hashing import file_digest
from shotlab.core.progress import Progress
from shotlab.errors import ShotlabError

CHUNK = 1 << 16
TIMEOUT_SECONDS = 30
# Some hosts refuse the agent that `requests` names by default.
HEADERS = {"User-Agent": f"shotlab/{__version__}", "Accept-Encoding": "identity"}


@dataclass(frozen=True)
class Remote:
    name: str
    url: str
    md5: str


def download(remote: Remote, folder: Path) -> Path:
    """Fetch `remote` into `folder`, unless it is there."""
    target, partial = folder / remote.name, folder / f".{remote.name}.partial"
    way_out = f"put a local copy in {folder} (docs/data.md lists the layouts)"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f".{remote.name}.lock"):
        if target.exists():
            return target
        try:
            _continue(remote, partial)
        except requests.RequestException as error:
            raise ShotlabError(
                f"Could not download {remote.url}: {_cause(error)}.\n"
                f"Run again to carry on from where it stopped, or {way_out}."
            ) from None
        if file_digest(partial, "md5") != remote.md5:
            cause = "a web page" if is_web_page(partial) else "a truncated or altered file"
            partial.unlink()
            raise ShotlabError(
                f"{remote.url} sent {cause}: its MD5 is not {remote.md5}.\n"
                f"Run again to download it afresh, or {way_out}."
            )
        partial.replace(target)
    return target


def is_web_page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(512).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def damaged(path: Path, error: Exception) -> ShotlabError:
    """The error for a local archive or pickle that did not load."""
    cause = "a web page, not the data" if is_web_page(path) else f"truncated or damaged ({error})"
    return ShotlabError(
        f"{path} is {cause}.\nDelete it to download it afresh, or replace it with a whole copy."
    )


def _continue(remote: Remote, partial: Path) -> None:
    start = partial.stat().st_size if partial.exists() else 0
    headers = HEADERS | ({"Range": f"bytes={start}-"} if start else {})
    with requests.get(remote.url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as reply:
        if start and reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        reply.raise_for_status()
        if reply.status_code != HTTPStatus.PARTIAL_CONTENT:
            start = 0
        total = start + int(reply.headers.get("Content-Length", 0))
        with (
            partial.open("ab" if start else "wb") as file,
            Progress(remote.name, total >> 10, start >> 10, unit="kB") as progress,
        ):
            for chunk in reply.iter_content(CHUNK):
                file.write(chunk)
                progress.update(file.tell() >> 10)


def _cause(error: requests.RequestException) -> str:
    if error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection broke, and the download is truncated"
    return "the server cannot be reached"
