"""What a painting must be, whatever the defaults: laws, and small pictures to stay close to."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import bands, example, picture, slow
from PIL import Image, ImageDraw, ImageOps

import cascade_style as cs
from cascade_style.core.features import extract
from cascade_style.core.matched import taken
from cascade_style.methods.optimize.gradient import Term, evaluate
from cascade_style.ops import quilting
from cascade_style.ops.assignment import weak_transport
from cascade_style.ops.columns import agreement, on_grid, stacked_cosine
from cascade_style.ops.resample import blur, luma, resize
from cascade_style.ops.rows import group_sums
from cascade_style.ops.specks import without_specks
from cascade_style.ops.strokes import combed

GOLDEN = Path(__file__).parents[1] / "golden"
CAT, TANGUY = example("cat", (144, 96)), example("tanguy", (114, 144))


def tensor(image):
    return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255


def tinted(name, color):
    return cs.Picture(tensor(ImageOps.colorize(example(name, (96, 72)).convert("L"), "black", "white", color)))


@pytest.mark.parametrize(
    "case",
    ["astronaut-tanguy-art", "cat-cafe-fast", *slow("palace-church-art", "astronaut-tanguy-semantic")],
)
def test_a_picture_stays_close_to_the_approved_one(case):
    """To approve a change, run this with RENEW_GOLDEN=1 and look at the files."""
    content, style, recipe = case.split("-")
    sources, path = [Path(__file__).parents[2] / f"examples/{name}.jpg" for name in (content, style)], GOLDEN / case
    made = cs.stylize(*sources, recipe, size=192, effort=0.6, device="cpu").image
    if os.environ.get("RENEW_GOLDEN"):
        made.save(path.with_suffix(".png"))
    ours, approved = tensor(made), tensor(Image.open(path.with_suffix(".png")))
    # Rounding moves single strokes, so what is compared is the layout of colours, and the crispness.
    assert (blur(ours, 2) - blur(approved, 2)).abs().mean() < 5 / 255
    crispness = [float((luma(x) - blur(luma(x), 1)).abs().mean()) for x in (ours, approved)]
    assert crispness[0] == pytest.approx(crispness[1], rel=0.08)


def test_fast_gives_warm_to_warm_and_cool_to_cool():
    def striped(name, left, right):
        halves = [ImageOps.colorize(example(name, (64, 96)).convert("L"), "black", "white", x) for x in (left, right)]
        return np.hstack(halves)

    red, blue = (200, 70, 40), (40, 90, 200)
    pixels = cs.stylize(striped("cat", "darkorange", "teal"), striped("church", blue, red), "fast").pixels
    warmth = (pixels[..., 0] - pixels[..., 2]).mean(0)
    assert warmth[:56].mean() > 0.15 and warmth[72:].mean() < -0.15


def test_fast_keeps_skin_warm_in_a_picture_that_is_warmer_still():
    content = ImageOps.colorize(example("cat", (192, 128)).convert("L"), "black", "yellow", "orange")
    ImageDraw.Draw(content).ellipse((60, 30, 130, 100), (235, 195, 170))
    red, green, blue = cs.stylize(content, "starry-night", "fast").pixels[50:80, 80:110].mean((0, 1))
    assert red > blue + 0.1 and red > green - 0.05


def test_fast_leaves_no_light_rim_round_a_dark_subject():
    content = np.full((128, 192, 3), 230, np.uint8)
    content[:, 96:] = np.asarray(example("cat", (96, 128))) // 3
    tones = cs.stylize(content, TANGUY.point(lambda x: x // 2), "fast").pixels.mean((0, 2))
    assert tones[88:96].max() < tones[16:72].mean() + 0.02


def test_a_quilt_in_bands_has_no_seam(context, monkeypatch):
    monkeypatch.setattr(quilting, "_BAND_PIXELS", 128 * 80)
    style = picture("church", (128, 160))
    soft = cs.Picture(blur(style.pixels, 0.7))
    steps = cs.Quilt().run(cs.Job(soft, (style,), soft), context).diff(dim=1).abs().mean((0, 2))
    wanted = style.pixels.diff(dim=1).abs().mean((0, 2))
    middle = slice(len(steps) // 2 - 18, len(steps) // 2 + 18)
    assert 0.6 < (steps / wanted)[middle].min() <= (steps / wanted)[middle].max() < 1.4


@pytest.mark.parametrize("recipe", ["art", "semantic", "fast"])
def test_a_grey_style_gives_a_grey_picture(recipe):
    pixels = np.asarray(cs.stylize(CAT, TANGUY.convert("L"), recipe, effort=0.1).image, int)
    assert np.ptp(pixels, axis=2).max() <= 2 and pixels.std() > 20


def test_a_drawing_leaves_the_ground_blank_and_draws_the_subject():
    drawing, photograph = Image.new("L", (224, 224), 250), Image.new("RGB", (224, 224), (90, 140, 200))
    for offset in range(0, 100, 5):
        ImageDraw.Draw(drawing).line((60 + offset, 60, 70 + offset, 160), 30, 2)
    oval = Image.new("L", (120, 120))
    ImageDraw.Draw(oval).ellipse((0, 0, 119, 119), 255)
    photograph.paste(example("cat", (180, 120)).crop((20, 0, 140, 120)), (52, 52), oval)
    grey = np.asarray(cs.stylize(photograph, drawing, effort=0.5).image.convert("L"))
    ground = np.concatenate([grey[:30].ravel(), grey[:, :30].ravel(), grey[:, -30:].ravel()])
    assert np.quantile(ground, 0.02) > 225 and grey[80:144, 80:144].std() > 25


def test_a_style_of_flat_shapes_gives_flat_areas_and_a_painting_does_not(context):
    shapes, content = Image.new("RGB", (192, 192), "white"), picture("cat", (192, 128))
    for index, color in enumerate(["black", "crimson", "gold", "teal", "navy", "pink"] * 3):
        left, top = 47 * index % 150, 29 * index % 150
        ImageDraw.Draw(shapes).ellipse((left, top, left + 45, top + 30), color)

    def still(style):
        grey = luma(cs.Flatten(spare_focus=0).run(cs.Job(content, (style,), content), context))
        return float((grey.diff().abs() < 0.002).float().mean())

    assert still(cs.Picture(tensor(shapes))) > 2 * still(picture("church", (152, 192)))


def test_specks_cost_on_a_face_and_strokes_do_not(context):
    content = picture("astronaut", (192, 192))
    objective = cs.Specks().bind(cs.Job(content, (picture("cafe", (96, 72)),), content), context)
    dotted, lined = content.pixels.clone(), content.pixels.clone()
    dotted[:, ::6, ::6], lined[:, ::6] = 1, 1
    plain, dots, lines = (float(objective(cs.View({"pixels": x}))) for x in (content.pixels, dotted, lined))
    assert plain == 0 and dots > 20 * lines


@pytest.mark.slow
def test_strength_runs_steadily_from_the_photograph():
    made = [cs.stylize(CAT, TANGUY, strength=strength, effort=0.3).pixels for strength in (0.05, 0.3, 0.6, 1)]
    changes = [np.abs(pixels - np.asarray(CAT) / 255).mean() for pixels in made]
    assert changes == sorted(changes) and changes[0] < 0.01 and changes[-1] > 0.05


def test_each_place_finds_itself_in_a_mirrored_copy(context):
    content = picture("astronaut", (128, 128))
    found = cs.correspond(cs.Job(content, (cs.Picture(content.pixels.flip(2)),), content), context, cs.Cues(calm=0))
    assert (found.underpainting(content.pixels) - content.pixels).abs().mean() < 0.05


def test_a_part_of_the_style_that_suits_nothing_goes_unused(context):
    content, style = picture("palace", (128, 96)), picture("palace", (128, 96))
    style.pixels[:, :24, 40:88] = torch.tensor([0.0, 1.0, 0.0])[:, None, None]
    red, green, _ = cs.correspond(cs.Job(content, (style,), content), context).colors
    assert (green - red > 0.5).float().mean() < 0.01


@pytest.mark.parametrize("share", [0.2, 0.7])
def test_several_styles_are_used_in_their_weights(share, context):
    content, styles = picture("cat", (96, 72)), (tinted("palace", "red"), tinted("cafe", "blue"))
    found = cs.correspond(cs.Job(content, styles, content, style_weights=(share, 1 - share)), context)
    used = found.offers[styles[0]].uses.sum((1, 2)) @ torch.tensor(found.areas)
    assert float(used) == pytest.approx(share, abs=0.03)


def test_masks_override_the_correspondence(context):
    content = picture("palace", (96, 72), masks=bands("a", "b"))
    halves = torch.cat([tinted("palace", "red").pixels[:, :36], tinted("palace", "blue").pixels[:, 36:]], 1)
    job = cs.Job(content, (cs.Picture(halves, None, bands("b", "a")),), content)
    found = cs.correspond(job, context)
    for region, colors in zip(found.regions, taken(found, job, ("pixels",), context)["pixels"], strict=True):
        on_top = region[: len(region) // 2].sum() > region.sum() / 2
        assert (colors[:, 2] >= colors[:, 0] if on_top else colors[:, 0] >= colors[:, 2]).float().mean() > 0.95


def test_weak_transport_runs_from_favourites_to_even_use():
    scores = torch.randn(200, 50) + 3 * torch.randn(50)
    (free,), (even,) = (weak_transport([scores.clone()], torch.ones(1), balance)[0] for balance in (0, 1))
    torch.testing.assert_close(free, scores.softmax(1))
    torch.testing.assert_close(even.sum(1), torch.ones(200))
    assert even.sum(0).std() < 0.1 * free.sum(0).std()


@pytest.mark.parametrize(
    "loss", [cs.Neighbors(guidance=0, variety=0, form="stacked", dimensions=0), cs.Splitting(), cs.Palette()], ids=repr
)
def test_a_nearest_neighbour_loss_is_small_on_the_style(loss, job, context):
    def value(content):
        objective = loss.bind(cs.Job(content, job.styles, content), context)
        return float(objective(cs.View(extract(content.pixels, loss.reads, context))))

    assert value(job.styles[0]) < 0.35 * value(job.content)


def test_the_palette_ignores_proportions(job, context):
    one_color = job.styles[0].pixels[:, 20:21, 30:31].expand(3, 48, 64)
    objective = cs.Palette().bind(job, context)
    assert objective(cs.View({"pixels": one_color})) < 0.02 * objective(
        cs.View({"pixels": torch.eye(3)[2].view(3, 1, 1).expand(3, 48, 64)})
    )


@pytest.mark.slow
def test_matched_terms_give_the_same_gradient_in_tiles():
    content, found = picture("palace", (301, 275)), []
    job = cs.Job(content, (picture("cafe", (290, 290)),), content)
    loss = cs.Gram(regions="matched", layers=["relu1_1", "relu3_1"]) + cs.Palette()
    for context in (cs.Context(), cs.Context(tile_pixels=25000)):
        terms = {name: Term(1, term.reads, term.bind(job, context)) for name, term in loss.terms.items()}
        found.append(evaluate(content.pixels, terms, context, 0)[1])
    assert (found[1] - found[0]).norm() < 0.01 * found[0].norm()


def test_the_written_out_gradients_are_right():
    centre, goals, groups = (
        torch.randn(5).double(),
        torch.randn(6, 5).double(),
        [torch.tensor([4, 0]), torch.tensor([1, 5, 2])],
    )

    def value(x):
        rows = on_grid(x, (2, 3)).flatten(1).T
        stacked = stacked_cosine(goals.split([2, 3], 1), torch.arange(6))(rows.split([2, 3], 1))
        return agreement(rows, centre, goals), stacked, *group_sums(rows, groups, torch.tensor([3]))

    assert torch.autograd.gradcheck(value, torch.randn(5, 5, 7).double().requires_grad_())


def test_quilting_gives_a_soft_copy_of_the_style_its_detail_back(context):
    style = picture("church", (128, 160))
    soft = cs.Picture(blur(style.pixels, 0.7))
    quilted = cs.Quilt().run(cs.Job(soft, (style,), soft), context)
    errors = [(x - style.pixels)[:, 12:-12, 12:-12].abs().mean() for x in (quilted, soft.pixels)]
    assert errors[0] < 0.7 * errors[1]


def test_specks_go_and_strokes_and_grain_stay():
    paint = 0.15 + 0.03 * torch.rand(1, 600, 520).expand(3, -1, -1).clone()
    paint[:, 100:102, 20:500] = paint[:, range(200, 400), range(200, 400)] = 0.8
    dotted = paint.clone()
    for top, left in ((20, 30), (303, 254), (500, 400)):  # The second is where four tiles meet.
        dotted[:, top : top + 3, left : left + 3] = 0.9
    error = (without_specks(dotted, 1.0) - paint).abs()
    assert error.max() < 0.2 and error.mean() < 1e-4


def test_combing_joins_dots_along_an_edge_and_leaves_the_edge_sharp():
    down, across = torch.meshgrid(torch.arange(64), torch.arange(64), indexing="ij")
    stripes = (0.3 + 0.4 * ((down + across) // 8 % 2)).expand(3, -1, -1)
    noise = 0.05 * torch.randn(64, 64)
    error = (combed(stripes + noise) - stripes)[:, 8:-8, 8:-8]
    assert error.std() < 0.8 * noise.std() < 0.5 * (blur(stripes, 1.5) - stripes).std()


def test_an_overlay_raises_contrast_only_as_far_as_it_may(job, context):
    def gain(most):
        detail = cs.Overlay(detail=cs.Sharpen(amount=5, sigma=2), sigma=2, most_contrast=most).run(job, context)
        return float((detail - blur(detail, 2)).std() / (job.content.pixels - blur(job.content.pixels, 2)).std())

    assert 1.2 < gain(1.5) < 1.9 < 2.5 < gain(None)


def test_what_follows_the_steps_is_kept_whole(job, context):
    plain = cs.Optimize(loss=cs.TotalVariation(), sizes=64, steps=0, settled=32)
    assert torch.equal(plain.changed(after=cs.Comb()).run(job, context), cs.Comb().run(job, context))


@pytest.mark.parametrize("method", [cs.Quilt(), cs.Fast(swap=1)], ids=["quilt", "fast"])
def test_the_joins_between_a_large_styles_samples_leave_no_lines(method, context):
    style = cs.Picture(resize(torch.rand(3, 12, 12), (1400, 1400)).clamp(0, 1))
    content = cs.Picture(blur(picture("palace", (96, 64)).pixels, 3))
    made = method.run(cs.Job(content, (style,), content, style_scale=1400 / 96), context)
    assert made[:, 8:-8, 8:-8].diff(n=2).abs().max() < 0.13
