"""Find pretrained weights: in the local cache first, so that the network is needed only once."""

import errno
from pathlib import Path

from safetensors import SafetensorError, safe_open

from ..errors import StyleError

MODELS = {
    "vgg16": ("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
    "vgg19": ("timm/vgg19.tv_in1k", "main"),
    "dinov2": ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
    "sam2": ("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5"),
}
_USED = {"vgg16": "features.", "vgg19": "features.", "dinov2": "", "sam2": ""}
"""How the names of the tensors that we use begin."""
_DIGESTS = {
    "vgg16": "e624de9779b78d63f961338bfc56690261ffe82f0175390c605f140596e78677",
    "dinov2": "111564c32d7e5b0e28db9924ee58c41272cf3a6bef459623dc470cfac23b706b",
    "sam2": "61110b4e3aec11934700e59d333bd945c1178275de5a9ebfad5741164d08c1af",
}
"""The SHA-256 of the file that holds only those."""
NEEDED = tuple(_DIGESTS)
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


def _own(model: str) -> Path:
    """Return where we keep the tensors that we use. It is inside the model's folder, and goes when that is deleted."""
    return _place(model).parents[2] / "cascade-style" / f"{MODELS[model][1]}.safetensors"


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
    if whole := next(filter(_is_whole, (_own(model), _place(model))), None):  # The client takes 0.2 s to load.
        return whole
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
    from huggingface_hub import hf_hub_url

    from .download import download

    (repository, revision), path = MODELS[model], _own(model)
    try:
        _place(model).parents[1].mkdir(
            parents=True, exist_ok=True
        )  # Without it, the hub's tools call the folder damaged.
        if path.exists() and not _is_whole(path):
            path.unlink()
        download(hf_hub_url(repository, _FILE, revision=revision), _USED[model], path, _DIGESTS.get(model), model)
    except Exception as error:  # The client raises its own errors, its HTTP library's and the system's.
        raise _failure(model, error) from error
    return path
