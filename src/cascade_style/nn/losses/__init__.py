"""Each loss's formula, as functions on one `(C, H, W)` map, and a module over them."""
