"""A frozen network whose forward pass is written out over the tensors of a file on the hub.

Importing a model library would take longer than running the network does.
"""

import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from ..ops.rows import affine
from .hub import weights_file
from .modes import constant


class Pretrained(nn.Module):
    def __init__(self, model: str) -> None:
        super().__init__()
        with constant():
            for name, x in load_file(weights_file(model)).items():
                self.register_buffer(name.replace(".", "_"), x, persistent=False)

    def weight(self, name: str) -> Tensor:
        return getattr(self, name.replace(".", "_"))

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")

    def linear(self, x: Tensor, name: str) -> Tensor:
        """Apply a linear layer, or a 1 × 1 convolution, along the last axis."""
        weight, bias = self.pair(name)
        return affine(x.flatten(0, -2), weight.flatten(1).T, bias).unflatten(0, x.shape[:-1])

    def norm(self, x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *self.pair(name), eps=1e-6)
