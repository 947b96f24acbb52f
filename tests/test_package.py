"""What an installed copy needs beside its code."""

from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

import cascade_style as cs
from cascade_style.nn.trained import ARCHITECTURES
from cascade_style.recipes.documents import names
from cascade_style.styles import built_in


def test_the_wheel_holds_the_networks_recipes_page_and_types():
    builder = WheelBuilder(str(Path(__file__).parents[1]))
    held = {Path(file.distribution_path).as_posix() for file in builder.recurse_included_files()}
    wanted = ["py.typed", "__init__.pyi", "web/static/index.html", "web/static/main.js", "web/examples/cat.jpg"]
    wanted += ["web/static/vendor/preact-11.3.0.js", "web/static/vendor/preact-LICENSE"]
    wanted += [f"nn/weights/{name}.safetensors" for name in ("units", *ARCHITECTURES)]
    wanted += [f"recipes/builtin/{name}.toml" for name in names()]
    wanted += ["styles/styles.toml", *(f"styles/{name}.jpg" for name in built_in())]
    assert {f"cascade_style/{name}" for name in wanted} <= held
    assert builder.metadata.version == cs.__version__
