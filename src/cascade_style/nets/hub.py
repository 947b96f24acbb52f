"""Find pretrained weights: in the local cache first, so that the network is needed only once."""

from pathlib import Path

from ..errors import StyleError

MODELS = {
    "vgg16": ("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
    "vgg19": ("timm/vgg19.tv_in1k", "main"),
    "dinov2": ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
}
_FILE = "model.safetensors"


def weights_file(model: str) -> Path:
    """Return the model's file, downloading it with a progress bar if need be."""
    from huggingface_hub import constants, try_to_load_from_cache

    repository, revision = MODELS[model]
    cached = try_to_load_from_cache(repository, _FILE, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, _FILE, revision=revision))
    except Exception as error:  # The client raises its own errors, its HTTP library's and the system's.
        place = Path(constants.HF_HUB_CACHE, "models--" + repository.replace("/", "--"), "snapshots", revision, _FILE)
        advice = f"save it as {place}" if model == "dinov2" else "give it with --weights"
        raise StyleError(
            f"cannot download the {model} weights ({getattr(error, 'strerror', None) or type(error).__name__}): "
            f"try again with a connection, or fetch https://huggingface.co/{repository}/resolve/{revision}/{_FILE} "
            f"elsewhere and {advice}"
        ) from error
