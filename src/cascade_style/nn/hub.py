"""Find pretrained weights: in the local cache first, so that the network is needed only once."""

import errno
import warnings
from pathlib import Path

from safetensors import SafetensorError, safe_open

from ..errors import StyleError

MODELS = {
    "vgg16": ("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
    "vgg19": ("timm/vgg19.tv_in1k", "main"),
    "dinov2": ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
}
FOLDER = Path(__file__).with_name("weights")
"""The networks that ship with the package."""
_FILE = "model.safetensors"
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS, errno.ENOTDIR)


def _is_whole(path: Path | str) -> bool:
    """Tell whether a file is safetensors, and as long as its header says."""
    try:
        with safe_open(path, "pt"):
            return True
    except (SafetensorError, OSError):
        return False


def _place(model: str) -> Path:
    """Return where the hub's cache keeps a pinned model."""
    from huggingface_hub.constants import HF_HUB_CACHE

    repository, revision = MODELS[model]
    return Path(HF_HUB_CACHE, "models--" + repository.replace("/", "--"), "snapshots", revision, _FILE)


def _failure(model: str, error: Exception) -> StyleError:
    from huggingface_hub.constants import HF_HUB_CACHE

    if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
        return StyleError(
            f"{HF_HUB_CACHE}: the {model} weights cannot be stored here: {error.strerror}; "
            "set HF_HUB_CACHE to another folder"
        )
    repository, revision = MODELS[model]
    advice = "give it with --weights" if revision == "main" else f"save it as {_place(model)}"
    return StyleError(
        f"cannot download the {model} weights ({type(error).__name__}): try again with a connection, "
        f"or fetch https://huggingface.co/{repository}/resolve/{revision}/{_FILE} elsewhere and {advice}"
    )


def _cached(model: str) -> Path | None:
    if _is_whole(_place(model)):  # The client takes a fifth of a second to load.
        return _place(model)
    from huggingface_hub import try_to_load_from_cache

    repository, revision = MODELS[model]
    found = try_to_load_from_cache(repository, _FILE, revision=revision)
    return Path(found) if isinstance(found, str) and _is_whole(found) else None


def is_cached(model: str) -> bool:
    return _cached(model) is not None


def weights_file(model: str) -> Path:
    """Return the model's file. One that is missing or cut short is downloaded, with a progress bar."""
    if cached := _cached(model):
        return cached
    from huggingface_hub import hf_hub_download

    repository, revision = MODELS[model]
    try:
        with warnings.catch_warnings(action="ignore"):  # It warns of a full disk, and then fails for it.
            path = hf_hub_download(repository, _FILE, revision=revision, force_download=False)
            if not _is_whole(path):  # The client reuses a damaged file, even once the cache's link to it is deleted.
                path = hf_hub_download(repository, _FILE, revision=revision, force_download=True)
    except Exception as error:  # The client raises its own errors, its HTTP library's and the system's.
        raise _failure(model, error) from error
    return Path(path)
