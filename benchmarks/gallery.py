"""Make the manual's pictures from the examples.

python -m benchmarks.gallery examples docs/images
"""

import tempfile
from pathlib import Path

import cyclopts
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

import cascade_style as cs
from cascade_style.recipes.documents import names
from cascade_style.styles import built_in
from cascade_style.tools.sheet import contact_sheet

from .speed import pair_for

WORDS = ["harbour", "lantern", "meadow", "copper", "winter", "fable", "orchard", "thunder", "violet", "anchor"]


def with_words(path: Path, color: str) -> Image.Image:
    picture = Image.open(path).convert("RGB")
    picture.thumbnail((512, 512))
    for index, word in enumerate(WORDS):
        place = 20 + 95 * (index % 5), 14 + 46 * (index // 5) + 14 * (index % 2)
        ImageDraw.Draw(picture).text(place, word, color, ImageFont.load_default(10 + 2 * (index % 5)))
    return picture


def _unpaired_cases(masks: list[Image.Image], style: Path) -> list:
    """Keep the two skies as regions, and relabel so that something large has no partner."""

    def relabelled(mask: Image.Image, sky: int, split: bool = False) -> np.ndarray:
        pixels = np.asarray(mask)
        ground = 1 + (split & (np.arange(len(pixels)) > 0.55 * len(pixels)))[:, None]
        top = np.median(pixels[: len(pixels) // 6].reshape(-1, 3), 0)
        return np.where((pixels == top).all(2), sky, ground).astype(np.uint8)

    dark, (ours, theirs) = Image.open(style).point(lambda value: value // 3), masks
    return [
        ("the content's lower part is unpaired", (relabelled(ours, 0, True), relabelled(theirs, 0)), style),
        ("the style's lower part is unpaired", (relabelled(ours, 0), relabelled(theirs, 0, True)), style),
        ("a light sky, unpaired, and a dark style", (relabelled(ours, 3), relabelled(theirs, 0)), dark),
    ]


def headline(pictures: Path, out: Path, landscape: Path) -> None:
    """Write the README's picture, given `art`'s landscape, and the sheet of a face."""
    face, portrait = pictures / "astronaut.jpg", pictures / "tanguy.jpg"
    pair = [(face, "content"), (portrait, "style")]
    faces = [(cs.stylize(face, portrait, name), name) for name in ("art", "semantic", "fast")]
    contact_sheet([*pair, *faces], 5, 320).save(out / "faces.jpg", quality=86)
    scene = [(pictures / "palace.jpg", "content"), (pictures / "church.jpg", "style"), (landscape, "art")]
    cat = pictures / "cat.jpg"
    drawing = [
        (cat, "content"),
        (built_in()["pencil"].path, "style: pencil"),
        (cs.stylize(cat, "pencil", size=512), "art"),
    ]
    rows = [np.asarray(contact_sheet(cells, 3, 512)) for cells in ([*pair, faces[0]], drawing, scene)]
    Image.fromarray(np.concatenate(rows)).save(out / "result.jpg", quality=86)


def styles(pictures: Path, out: Path) -> None:
    cells = [(cs.stylize(pictures / "astronaut.jpg", name), name) for name in built_in()]
    contact_sheet(cells, 4, 380).save(out / "styles.jpg", quality=84)


def gallery(pictures: Path, out: Path, *, results: Path | None = None) -> None:
    """Write the sheets.

    Parameters
    ----------
    results
        A folder from `benchmarks.speed --keep`, whose pictures need not be made again.
    """
    out.mkdir(parents=True, exist_ok=True)
    palace, church, gate = (pictures / f"{name}.jpg" for name in ("palace", "church", "gate"))

    def save(name: str, cells: list, columns: int, side: int) -> None:
        contact_sheet(cells, columns, side).save(out / f"{name}.jpg", quality=86)

    with tempfile.TemporaryDirectory() as scratch:
        made = {name: (results or Path(scratch)) / f"{name}-1024.jpg" for name in names()}
        for name, path in made.items():
            if not path.exists():
                cs.stylize(*pair_for(name, pictures), name, size=1024, output=path)
        for sheet, style in (("paintings", church), ("photographs", gate)):
            cells = [(path, name) for name, path in made.items() if pair_for(name, pictures)[1] == style]
            save(sheet, [(palace, "content"), (style, "style"), *cells], 4, 400)
        headline(pictures, out, made["art"])
        styles(pictures, out)
    masks = [Image.fromarray(np.uint8(255 * mask.pixels)) for mask in cs.find_masks(palace, gate)]
    tinted = [
        Image.blend(Image.open(path), mask.filter(ImageFilter.BoxBlur(1)), 0.5)
        for path, mask in zip((palace, gate), masks, strict=True)
    ]
    masked = cs.stylize(palace, gate, "photo", content_mask=masks[0], style_mask=masks[1])
    save(
        "masks",
        [(tinted[0], "content's regions"), (tinted[1], "style's regions"), (masked, "photo, with these masks")],
        3,
        480,
    )
    cells = []
    for case, (ours, theirs), style in _unpaired_cases(masks, gate):
        given = {"content_mask": ours, "style_mask": theirs, "size": 600}
        off = {f"unmapped-{term}.weight": 0 for term in ("color", "gram", "contextual")}
        cells += [
            (style, case),
            (cs.stylize(palace, style, "photo", set=off, **given), "off"),
            (cs.stylize(palace, style, "photo", **given), "on"),
        ]
    save("unmapped", cells, 3, 400)
    pair = with_words(palace, "#203050"), with_words(gate, "#f0f0ff")
    save(
        "words",
        [
            (pair[0], "content"),
            (pair[1], "style"),
            *((cs.stylize(*pair, name), name) for name in ("deep-obj-style", "photo")),
        ],
        2,
        512,
    )


if __name__ == "__main__":
    cyclopts.run(gallery)
