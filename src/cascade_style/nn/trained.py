"""The networks that ship with the package. See weights/MODEL_CARD.md."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Literal, TypeVar, cast

import torch
from safetensors.torch import load_file
from torch import nn

from .attention import Attention
from .decoder import Decoder
from .encoder import Encoder
from .grader import Grader
from .hub import FOLDER
from .linear import LinearNet
from .modes import Uninitialised, constant
from .student import Student
from .vgg import load_vgg

Net = TypeVar("Net", bound=nn.Module)

ARCHITECTURES: dict[str, Callable[[], nn.Module]] = {
    "shared": lambda: Decoder("nearest", top=5),
    "unpool": lambda: Decoder("unpool"),
    "wavelet": lambda: Decoder("wavelet"),
    "adain": Decoder,
    "fast": lambda: Decoder(top=3),
    "student": Student,
    "linear": LinearNet,
    "attention": Attention,
    "grader": Grader,
}


def _loaded(name: str) -> nn.Module:
    with constant(), Uninitialised():
        built = ARCHITECTURES[name]()
    built.load_state_dict(load_file(FOLDER / f"{name}.safetensors"))
    return built.requires_grad_(False)


def load_decoder(name: Literal["shared", "adain", "fast", "unpool", "wavelet"] = "shared") -> Decoder:
    """Return a copy of one of the trained decoders, frozen. The model card says what each was trained for."""
    return cast(Decoder, _loaded(name))


class Trained:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.nets: dict[str, nn.Module] = {}

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(load_vgg("vgg16", None, self.device))

    @cached_property
    def heads(self) -> torch.Tensor:
        """`(N, 384)` unit features that DINOv2 gives in human heads."""
        return load_file(FOLDER / "heads.safetensors")["heads"].to(self.device, torch.float32)

    def net(self, name: str, kind: type[Net]) -> Net:
        if name not in self.nets:
            self.nets[name] = _loaded(name).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        net = self.nets[name]
        assert isinstance(net, kind)
        return net

    def decoder(self, name: str = "shared") -> Decoder:
        return self.net(name, Decoder)


@lru_cache(maxsize=8)
def load_trained(device: torch.device) -> Trained:
    return Trained(device)
