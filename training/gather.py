"""Gather the training pictures from Debian 12 packages, with their credits. It needs apt-get and dpkg.

python -m training.gather FOLDER
"""

import csv
import re
import subprocess
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

import cyclopts
from PIL import Image, ImageOps

from .rcc import unpack

PACKAGES = "gcompris-qt-data plasma-workspace-wallpapers mate-backgrounds lomiri-wallpapers-16.04 lomiri-wallpapers-20.04 ukui-wallpapers palapeli-data python3-skimage"  # noqa: E501
ACTIVITIES = {
    **dict.fromkeys(["erase", "explore_monuments", "explore_farm_animals", "explore_world_animals"], "*.webp"),
    **dict.fromkeys(["explore_world_music", "categorization"], "*.webp"),
    "details": "*_background.webp",
    "clickgame": "sea*.webp",
}
BACKGROUNDS = {
    "mate-backgrounds": ["mate/nature/*", "mate/abstract/Elephants.jpg"],
    "lomiri-wallpapers-16.04": ["*.jpg"],
    "lomiri-wallpapers-20.04": ["*.jpg"],
    "ukui-wallpapers": ["*"],
}
SCIKIT_IMAGE = {
    "astronaut.png": ("NASA", "public domain"),
    "brick.png": ("CC0Textures", "CC0"),
    "camera.png": ("Lav Varshney", "CC0"),
    "coffee.png": ("Rachel Michetti", "CC0"),
    "grass.png": ("scikit-image data", "CC0"),
    "gravel.png": ("CC0Textures", "CC0"),
    "hubble_deep_field.jpg": ("NASA", "public domain"),
    "rocket.jpg": ("SpaceX", "public domain"),
}
# The project's examples, paintings that it is judged on, small copies of other pictures, and logos.
LEFT_OUT = re.compile(
    r"schwerin|Eglise_d|Tanguy|Night_Cafe|Mona Lisa|Great Wave|categorization.*(greatPyramid|brandenburg|colosseum)"
    r"|/(city|desert|firstgeneration|focal-ubuntukylin)\."
)


class Source(NamedTuple):
    name: str
    image: Image.Image
    author: str
    licence: str
    painting: bool = False


def _field(text: str, name: str) -> str:
    """Read a field of a Debian-style paragraph, with its indented lines and without e-mail addresses."""
    found = re.search(rf"^{name}:(.*(?:\n[ \t]+.*)*)", text, re.MULTILINE)
    return " ".join(re.sub(r"<.*?>\S*", "", found[1]).split()) if found else ""


def _credit(terms: Path, name: str) -> tuple[str, str]:
    """Return the author and licence from the last paragraph whose files include `name`."""
    for paragraph in reversed(re.split(r"\n\s*\n", terms.read_text())):
        patterns = [word.rsplit("/")[-1] for word in paragraph.partition("Files:")[2].split() if "debian/" not in word]
        if any(fnmatch(name, pattern) for pattern in patterns):
            return _field(paragraph, "Copyright"), _field(paragraph, "License")[:40]
    return "", ""


def _jigsaw(board: Path) -> Source:
    text = board.read_text()
    title, width, height = (
        re.findall(p, text)[0] for p in (r'qsTr\("(.*)"\)', r'"width" *: (\d+)', r'"height" *: (\d+)')
    )
    canvas = Image.new("RGBA", (int(width), int(height)))
    for file, x, y in re.findall(r'"(image/.*\.webp)",\s*"x" *: "?([\d.]+)"?,\s*"y" *: "?([\d.]+)', text):
        piece = Image.open(board.parent.parent / file).convert("RGBA")
        corner = round(float(x) * canvas.width - piece.width / 2), round(float(y) * canvas.height - piece.height / 2)
        canvas.alpha_composite(piece, corner)
    image = ImageOps.crop(canvas.crop(canvas.getbbox()), 3).convert("RGB")
    return Source(f"gcompris-qt-data/paintings/{title}", image, "scan: Nicolas Pioch, Bruno Coudoin", "GPL-3+", True)


def _gcompris(root: Path) -> Iterator[Source]:
    for activity in [*ACTIVITIES, "paintings"]:
        unpack(root / f"gcompris-qt-data/usr/share/gcompris-qt/rcc/{activity}.rcc", root / activity)
    for activity, pattern in ACTIVITIES.items():
        for path in sorted((root / activity).rglob(pattern)):
            terms = next(folder / "README" for folder in path.parents if (folder / "README").exists())
            name = f"gcompris-qt-data/{activity}/{path.name}"
            yield Source(name, Image.open(path), *_credit(terms, path.name), "Gogh" in name)
    yield from map(_jigsaw, sorted((root / "paintings").rglob("board*_0.qml")))


def _others(root: Path) -> Iterator[Source]:
    for package, patterns in BACKGROUNDS.items():
        share = root / package / "usr/share"
        for path in sorted(path for pattern in patterns for path in (share / "backgrounds").glob(pattern)):
            yield Source(
                f"{package}/{path.name}", Image.open(path), *_credit(share / "doc" / package / "copyright", path.name)
            )
    for terms in sorted(root.glob("plasma-*/usr/share/wallpapers/*/metadata.json")):
        images = [Image.open(path) for path in sorted(terms.parent.glob("contents/images/*"))]
        author, licence = (re.findall(rf'"{key}": "(.*)"', terms.read_text())[0] for key in ("Name", "License"))
        yield Source(
            f"plasma-workspace-wallpapers/{terms.parent.name}", max(images, key=lambda i: i.width), author, licence
        )
    for terms in sorted(root.glob("palapeli-data/usr/share/palapeli/collection/*.desktop")):
        file, author, licence = (
            re.findall(rf"{key}=(.*)", terms.read_text())[0] for key in ("Image", "Author", "License")
        )
        yield Source(f"palapeli-data/{file}", Image.open(terms.with_name(file)), author, licence)
    for file, credit in SCIKIT_IMAGE.items():
        yield Source(f"python3-skimage/{file}", Image.open(next(root.glob(f"python3-skimage/**/data/{file}"))), *credit)


def gather(folder: Path) -> None:
    """Write FOLDER/photos, FOLDER/paintings and FOLDER/credits.csv."""
    credits = [("picture", "author", "licence")]
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        subprocess.run(["apt-get", "download", *PACKAGES.split()], cwd=root, check=True)
        for package in root.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, root / package.name.split("_")[0]], check=True)
        for source in (source for find in (_gcompris, _others) for source in find(root)):
            if LEFT_OUT.search(source.name) or not source.licence or min(source.image.size) < 200:
                continue
            image = ImageOps.exif_transpose(source.image).convert("RGBA")
            if image.getchannel("A").getextrema() != (255, 255):
                continue
            image.thumbnail((1024, 1024), Image.Resampling.LANCZOS)
            path = folder / ("paintings" if source.painting else "photos") / (re.sub(r"\W+", "-", source.name) + ".jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            image.convert("RGB").save(path, quality=92)
            credits.append((source.name, source.author, source.licence))
    with (folder / "credits.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(credits)
    print(f"{len(credits) - 1} pictures in {folder}")


if __name__ == "__main__":
    cyclopts.run(gather)
