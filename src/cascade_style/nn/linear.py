"""The learned transform of Linear Style Transfer (Li et al. 2019), at relu3_1."""

import torch
from torch import Tensor, nn

from .decoder import Mix, Wide

RANK = 32


class Branch(nn.Module):
    """Predicts a matrix from one picture's centred features."""

    def __init__(self) -> None:
        super().__init__()
        self.squeeze = nn.Sequential(Wide(256, 128), Wide(128, 64), nn.Conv2d(64, RANK, 3, padding=1))
        self.predict = nn.Linear(RANK**2, RANK**2)
        nn.init.zeros_(self.predict.weight)
        self.predict.bias.data = torch.eye(RANK).flatten()

    def forward(self, gram: Tensor) -> Tensor:
        """Turn the Gram matrix of the squeezed features into this picture's factor of the transform."""
        return self.predict(gram.flatten() * (gram.diagonal().sum() + 1e-3).rsqrt()).view(RANK, RANK)


class LinearNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.content, self.style = Branch(), Branch()
        self.compress, self.expand = Mix(256, RANK), Mix(RANK, 256)
