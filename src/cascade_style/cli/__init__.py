"""The command. It imports the engine only once a command needs it."""

import gc
import os
import sys

from ..errors import StyleError


def main(arguments: list[str] | None = None) -> int:
    from cyclopts import CycloptsError

    from .commands import app
    from .display import say

    try:
        return app(arguments, exit_on_error=False, print_error=False, result_action="return_value") or 0
    except (StyleError, CycloptsError) as error:
        say("error: " + " ".join(str(error).splitlines()))
        return 1 if isinstance(error, StyleError) else 2
    except BrokenPipeError:  # The reader has all that it wants, as `head` soon does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:  # Such as a name that is too long.
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    except KeyboardInterrupt as stop:
        say(f"Stopped. The picture so far is in {path}." if (path := getattr(stop, "path", None)) else "Stopped.")
        return 130


def command() -> None:
    """Run `main` as a process of its own, sparing it the second that collecting and unloading torch's objects takes."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # Huge pages for torch's large tensors.
    # OpenMP's threads spin for milliseconds as they wait, which makes two runs that share the cores six times slower.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    gc.set_threshold(200_000, 20, 20)
    status = main()
    gc.freeze()
    sys.exit(status)
