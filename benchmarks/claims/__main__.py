import cyclopts

from .page import page
from .run import run

if __name__ == "__main__":
    app = cyclopts.App("python -m benchmarks.claims")
    app.command(run)
    app.command(page)
    app()
