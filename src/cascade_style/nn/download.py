"""Fetch the tensors that we use from a safetensors file on the hub, and no others."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub.utils import build_hf_headers, get_session, tqdm

_PATIENCE = 30
"""Seconds."""


class WrongDigest(Exception):
    """The bytes are not those that were pinned."""


def _span(url: str, start: int, stop: int) -> Iterator[bytes]:
    headers = build_hf_headers() | {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
    with get_session().stream("GET", url, headers=headers, follow_redirects=True, timeout=_PATIENCE) as response:
        response.raise_for_status()
        at = start if response.status_code == 206 else 0  # A mirror may ignore the range.
        for chunk in response.iter_bytes():
            yield chunk[max(0, start - at) : stop - at]
            if (at := at + len(chunk)) >= stop:
                return
    raise ConnectionError


def _wanted(url: str, prefix: str) -> tuple[bytes, int, int]:
    """Return the header of a file of only those tensors, and where they lie, side by side."""
    length = int.from_bytes(b"".join(_span(url, 0, 8)), "little")
    if length > 2**20:
        raise WrongDigest
    header: dict[str, Any] = json.loads(b"".join(_span(url, 8, 8 + length)))
    kept = {name: x for name, x in header.items() if name.startswith(prefix) and name != "__metadata__"}
    start, stop = (end(at for x in kept.values() for at in x["data_offsets"]) for end in (min, max))
    text = json.dumps(
        {k: x | {"data_offsets": [at - start for at in x["data_offsets"]]} for k, x in kept.items()}
    ).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text, 8 + length + start, 8 + length + stop


def download(url: str, prefix: str, path: Path, digest: str | None, title: str) -> None:
    """Write the tensors whose names begin so. An interrupted download goes on, and several processes share one."""
    part = path.with_suffix(".part")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            return
        header, start, stop = _wanted(url, prefix)
        with part.open("ab") as file:
            if file.tell() < len(header):
                file.truncate(0)
                file.write(header)
            done = file.tell() - len(header)
            with tqdm(desc=title, total=stop - start, initial=done, unit="B", unit_scale=True, disable=None) as bar:
                for chunk in _span(url, start + done, stop) if start + done < stop else ():
                    bar.update(file.write(chunk))
        with part.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if digest not in (None, found):
            part.unlink()
            raise WrongDigest(found)
        part.replace(path)
