"""The networks that ship with the package. See weights/MODEL_CARD.md."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.torch import load_file
from torch import nn

from .attention import Attention
from .decoder import Decoder
from .encoder import Encoder
from .grader import Grader
from .linear import LinearNet
from .vgg import load_vgg

FOLDER = Path(__file__).with_name("weights")
Net = TypeVar("Net", bound=nn.Module)

ARCHITECTURES: dict[str, Callable[[], nn.Module]] = {
    "shared": lambda: Decoder("nearest", top=5),
    "unpool": lambda: Decoder("unpool"),
    "wavelet": lambda: Decoder("wavelet"),
    "adain": Decoder,
    "fast": lambda: Decoder(top=3),
    "linear": LinearNet,
    "attention": Attention,
    "grader": Grader,
}


class Trained:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.nets: dict[str, nn.Module] = {}

    @cached_property
    def encoder(self) -> Encoder:
        units = load_file(FOLDER / "units.safetensors")
        return Encoder(load_vgg("vgg16", None, self.device), {name: x.to(self.device) for name, x in units.items()})

    @cached_property
    def heads(self) -> torch.Tensor:
        """`(N, 384)` unit features that DINOv2 gives in human heads."""
        return load_file(FOLDER / "heads.safetensors")["heads"].to(self.device, torch.float32)

    def net(self, name: str, kind: type[Net]) -> Net:
        if name not in self.nets:
            with torch.random.fork_rng([]):  # Building a module draws from the global generator.
                built = ARCHITECTURES[name]()
            built.load_state_dict(load_file(FOLDER / f"{name}.safetensors"))
            self.nets[name] = built.to(self.device, memory_format=torch.channels_last).requires_grad_(False)  # type: ignore[call-overload]
        net = self.nets[name]
        assert isinstance(net, kind)
        return net

    def decoder(self, name: str = "shared") -> Decoder:
        return self.net(name, Decoder)


@lru_cache(maxsize=8)
def load_trained(device: torch.device) -> Trained:
    return Trained(device)
