"""Write a 3D LUT in the `.cube` format."""

import re

import numpy as np
from numpy.typing import NDArray


def cube_text(table: NDArray[np.float32], space: str) -> str:
    """Format a `(blue, green, red, 3)` table: red varies fastest."""
    space = re.sub(r"[^A-Za-z0-9 ().+-]", "", space)[:80]
    head = [f"# Input and output are {space}.", f'TITLE "cascade-style look for {space}"', f"LUT_3D_SIZE {len(table)}"]
    return "\n".join([*head, *(f"{r:.6f} {g:.6f} {b:.6f}" for r, g, b in table.reshape(-1, 3).tolist())]) + "\n"
