"""Name the weights that made a piece of work, so that work made with others is never taken for it."""

import hashlib
from functools import lru_cache
from pathlib import Path

from .hub import FOLDER, MODELS, weights_file

_NEEDED_AS = {"grader": "dino", "heads": "dino", "student": "student"}
_UNRECORDED = (
    "b8d8aa2dd860af92 ed25f3a31f016327 97f360ded1d841e4 11c7320204d9d0ed 052b1b7dbc3e5e99 "
    "82de49cc0b2c8e08 8f66efb49f866b01 ed5dca64fc14aa64 9d467b0c7174778d 29ed7ba651ade06f"
)
"""Release 0.2.0 recorded no weights, and had these. They are left out of every record, so that its work stays valid."""


@lru_cache(maxsize=32)
def _digest(path: Path, *_stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _of_file(path: Path) -> str:
    found = path.stat()
    return _digest(path, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


def provenance(backbone: str | Path | None, needs: set[str]) -> list[str]:
    """Return digests and pinned revisions, for a backbone's name or file and for the other networks that are used."""
    used = {"vgg16": "trained" in needs or backbone == "vgg16", "dinov2": "dino" in needs}
    found = [MODELS[name][1] for name in used if used[name]]
    if backbone and backbone != "vgg16":
        found.append(_of_file(backbone if isinstance(backbone, Path) else weights_file(backbone)))
    ours = sorted(FOLDER.glob("*.safetensors"))
    found += [_of_file(path) for path in ours if _NEEDED_AS.get(path.stem, "trained") in needs]
    return [name[:16] for name in found if name[:16] not in _UNRECORDED]
