"""Give one picture the style of another.

    import cascade_style as cs
    cs.stylize("photo.jpg", "painting.jpg", recipe="art", size=512).save("out.png")

Names are imported when first used, so that the command can answer without loading torch. __init__.pyi lists them.
"""

import os

import lazy_loader

# OpenMP's threads spin for milliseconds as they wait, which makes two runs that share the cores six times slower.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
