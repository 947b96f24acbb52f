"""Give one picture the style of another.

    import cascade_style as cs
    cs.stylize("photo.jpg", "painting.jpg", recipe="art", size=512).save("out.png")

Names are imported when first used, so that the command can answer without loading torch. __init__.pyi lists them.
"""

import os

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

IMPORTED_BY = os.getpid()
"""Any other process that finds this here is a fork."""
