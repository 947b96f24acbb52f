"""The two architectures, the losses, and the optimiser."""

from dataclasses import replace
from typing import ClassVar

import pytest
import torch
from conftest import bands, masked_job, picture, recipes
from torch.testing import assert_close

import cascade_style as cs
from cascade_style.core.features import extract
from cascade_style.methods.optimize.gradient import Term, evaluate


def value(loss, job, context, pixels):
    return float(loss.bind(job, context)(cs.View(extract(pixels, loss.reads, context))))


def terms_of(loss, job, context):
    return {name: Term(term.weight, term.reads, term.bind(job, context)) for name, term in loss.terms.items()}


def test_next_stage_starts_from_the_last_output(job, context):
    first, second = cs.Color(), cs.Optimize(loss=cs.Content() + cs.Gram(), steps=2, init="white")
    halfway = first.run(job, context)
    by_hand = second.run(replace(job, content=job.content.with_pixels(halfway), init=halfway), context)
    assert torch.equal((first >> second).run(job, context), by_hand)


def test_a_sum_has_the_summed_gradient_on_one_backbone_pass(job, context, monkeypatch):
    parts, x, passes = [cs.Gram(), 0.5 * cs.Content(), 0.25 * cs.Patches()], torch.rand(3, 48, 64), []
    separate = sum(part.weight * evaluate(x, terms_of(part, job, context), context, 0)[1] for part in parts)
    terms, backbone = terms_of(parts[0] + parts[1] + parts[2], job, context), context.backbone
    monkeypatch.setitem(vars(context), "backbone", lambda *arguments: passes.append(1) or backbone(*arguments))
    assert_close(evaluate(x, terms, context, 0)[1], separate, atol=1e-4 * float(separate.abs().max()), rtol=1e-3)
    assert passes == [1]


def test_weights_distribute_over_sums_and_repeated_kinds_keep_apart():
    loss = 2 * (cs.Gram() + 3 * cs.Gram(layers=["relu1_1"])) + cs.Content()
    assert {name: term.weight for name, term in loss.terms.items()} == {"gram": 2, "gram-2": 6, "content": 1}


def test_a_chain_within_a_chain_keeps_its_own_rounding():
    exact = cs.Chain(stages=(cs.Color(), cs.Color()), rounded=False)
    assert (exact >> cs.Color()).stages[0] == exact


def test_a_loss_can_hold_a_chain(job, context):
    chain = cs.Color() >> cs.Sharpen()
    assert value(cs.Content(target=chain), job, context, chain.run(job, context)) == 0
    assert value(cs.Content(target=chain), job, context, job.content.pixels) > 0.01


@pytest.mark.parametrize(
    "loss",
    [
        cs.Gram(),
        cs.Gram(form="gatys"),
        cs.Patches(dimensions=0),
        cs.Patches(dimensions=0, tint=0.7, emphasis=1),
        cs.ColorDistribution(),
        cs.Contextual(),
    ],
    ids=repr,
)
def test_a_style_loss_vanishes_on_the_style(loss, job, context):
    assert value(loss, job, context, job.styles[0].pixels) < 0.01 * value(loss, job, context, job.content.pixels)


def test_the_two_published_gram_losses_differ_by_a_quarter_of_the_channels_squared(job, context):
    gatys, mean = (
        value(cs.Gram(form=form, layers=["relu2_1"]), job, context, job.content.pixels) for form in ("gatys", "mean")
    )
    assert gatys == pytest.approx(mean * 128**2 / 4, rel=1e-4)


@pytest.mark.parametrize(
    ("masked", "search"),
    [
        pytest.param(False, {}, marks=pytest.mark.slow),
        (True, {}),
        pytest.param(False, {"variety": 0.8}, marks=pytest.mark.slow),
        pytest.param(True, {"variety": 0.5, "stride": 3}, marks=pytest.mark.slow),
        pytest.param(
            False, {"variety": 0.2, "tint": 0.7, "emphasis": 1.2, "enlarged_from": 150}, marks=pytest.mark.slow
        ),
    ],
)
def test_tiled_gradient_equals_the_whole_one(masked, search):
    masks = {"masks": masked_job("ab", "ab").content.masks} if masked else {}
    content, x = (
        picture("palace", (301, 275), **masks),
        picture("cat", (301, 275)).pixels + 0.1 * torch.randn(3, 275, 301),
    )
    loss = (
        cs.Gram()
        + cs.Content()
        + 5 * cs.Patches(**search)
        + cs.TotalVariation()
        + cs.Range()
        + cs.Anchor()
        + cs.ColorDistribution()
    )
    found = []
    for pixels in (10**6, 25000):
        context, job = cs.Context(tile_pixels=pixels), cs.Job(content, (picture("cafe", (290, 290), **masks),), content)
        found.append(evaluate(x, terms_of(loss, job, context), context, 0))
    assert_close(found[1][0], found[0][0], atol=0, rtol=1e-3)
    assert (found[1][1] - found[0][1]).norm() < 0.01 * found[0][1].norm()


@pytest.mark.parametrize("kind", [cs.Gram, cs.Contextual, cs.ColorDistribution])
def test_unmapped_terms_count_only_objects_without_a_partner(kind, context):
    def unmapped(ours, theirs):
        job = masked_job(ours, theirs)
        return value(kind(regions="unmapped"), job, context, job.content.pixels)

    assert unmapped("ab", "ba") == 0
    assert unmapped("abc", "ab") > 0 and unmapped("ab", "abc") > 0
    assert unmapped("abc", "ab") == unmapped("xyz", "xy")


def test_masks_keep_patches_within_their_regions(context):
    from cascade_style.core.patch_bank import patch_bank, region_shares
    from cascade_style.nn.patch_bank import Search

    job, style = masked_job("ab", "ba"), torch.rand(64, 12, 16)
    style[0] = (torch.arange(12) >= 6)[:, None] * 1e-3  # Marks region a, too faintly to steer the match.
    bank = patch_bank(job.matches(), lambda exemplar: style, Search())
    swapped = bank.swap(torch.rand(64, 12, 16), region_shares(job, job.matches(), (12, 16)))
    assert swapped[0, :3].min() > 0.99e-3 and swapped[0, -3:].max() == 0


def test_emphasis_gives_averaged_patches_their_length_back():
    from cascade_style.nn.losses.patches import Tinted

    form = Tinted("relu3_1", None, 1.0)
    unlike = [form.pasted({"relu3_1": 2 * torch.eye(2)[i].view(2, 1, 1), "pixels": None}) for i in range(2)]
    (goal,) = form.goals(sum(unlike) / 2, 2)
    assert_close(goal.flatten(), torch.full((2,), 2**0.5))


def test_tint_makes_the_patch_loss_feel_a_cast(job, context):
    cast = job.styles[0].pixels + torch.tensor([0.1, 0, -0.1]).view(3, 1, 1)
    plain, tinted = (value(cs.Patches(dimensions=0, tint=tint), job, context, cast) for tint in (None, 1))
    assert tinted > 1.5 * plain


def test_a_paired_colour_map_leaves_a_region_without_a_partner_alone(context):
    job = masked_job("ab", "ac")
    paired, every = ((cs.Color(regions=x).run(job, context) - job.content.pixels).abs() for x in ("paired", "all"))
    assert paired[:, :16].mean() > 0.05 and paired[:, 32:].max() < 0.01 and every[:, 32:].mean() > 0.05


def test_a_stages_share_is_that_part_of_the_strength(content, style):
    half = cs.stylize(content, style, cs.Linear(share=0.5), strength=0.8)
    assert (half.pixels == cs.stylize(content, style, cs.Linear(), strength=0.4).pixels).all()


def test_tinted_maps_lose_the_squared_difference_in_colour():
    from cascade_style.ops.fields import tinted

    (a, b), pictures = torch.randn(2, 4, 5, 64), torch.rand(2, 3, 4, 5)
    ours, theirs = tinted(a, b, tuple(pictures), 1.5)
    assert_close((ours * theirs).sum(2), (a * b).sum(2) - 1.5 * (pictures[0] - pictures[1]).square().sum(0))


def test_reshuffle_keeps_more_of_the_content_when_each_level_starts_from_it(job, context):
    loose, held = (cs.Reshuffle(content=x, recolor=False).run(job, context) - job.content.pixels for x in (None, 0.8))
    assert held.norm() < 0.8 * loose.norm()


@pytest.mark.parametrize(
    ("method", "tint"),
    [(cs.Avatar(patch=3, recolor=False), 0.3), (cs.Reshuffle(recolor=False), 2), (cs.Analogy(steps=1), 2)],
)
def test_with_a_tint_patches_go_where_the_content_has_their_colours(method, tint, job, context):
    colored = cs.Color().run(job, context)
    loose, held = (method.changed(tint=x).run(job, context) - colored for x in (None, tint))
    assert held.norm() < 0.9 * loose.norm()


def test_emphasis_gives_reshuffle_more_contrast(job, context):
    flat, bold = (cs.Reshuffle(emphasis=x, recolor=False).run(job, context).diff().abs().mean() for x in (None, 1.2))
    assert bold > 1.1 * flat


def test_every_start_gives_its_own_picture(content, style):
    starts = [
        "content",
        "style",
        "white",
        "salt-and-pepper",
        "poisson",
        "sroom:color",
        "rc-sroom:color",
        style.rotate(90),
    ]
    results = [cs.stylize(content, style, "gatys", init=start, effort=0.02).pixels.tobytes() for start in starts]
    assert len(set(results)) == len(starts)


@pytest.mark.parametrize("optimizer", ["lbfgs", "adam", "rmsprop"])
def test_each_optimiser_lowers_the_loss(optimizer, content, style):
    method = cs.Optimize(loss=cs.Gram() + cs.Content(), steps=15, optimizer=optimizer, rate=0.01)
    curve = cs.stylize(content, style, method).stages[0].losses["gram"]
    assert curve[-1][1] < 0.5 * curve[0][1]


@pytest.mark.parametrize("chroma", [None, 0.3])
def test_the_pyramid_starts_as_its_picture_and_may_damp_coloured_speckle(chroma, job):
    odd = job.resized((37, 51))
    bound = cs.Pyramid(chroma=chroma).bind(odd, odd.content.pixels)
    assert_close(bound.render(bound.value), odd.content.pixels)
    speckle = bound.render(torch.randn_like(bound.value)).diff()
    assert float((speckle[0] - speckle[1]).std() / speckle.sum(0).std()) == pytest.approx(0.82 * (chroma or 1), 0.1)


def test_a_nan_stops_the_run_and_writes_nothing(folder):
    class Broken(cs.Loss):
        def bind(self, job, context):
            return lambda view: (-1 - view["pixels"]).sqrt().sum()

    with pytest.raises(cs.StyleError, match=r"step 1.*NaN"):
        cs.stylize("c.png", "s.png", cs.Optimize(loss=Broken()), output="out.png")
    assert not (folder / "out.png").exists()


def test_a_users_method_is_named_in_a_recipe_file(folder):
    class Invert(cs.Method):
        name: ClassVar[str] = "invert"
        amount: float = 1.0

        def apply(self, job, context):
            return job.content.pixels.lerp(1 - job.content.pixels, self.amount)

    (folder / "mine.toml").write_text('stages = ["color", {method = "invert", amount = 0.5}]')
    try:
        assert_close(cs.stylize("c.png", "s.png", "mine.toml").pixels.ravel().tolist(), [0.5] * 64 * 43 * 3)
    finally:
        del cs.Method.registry["invert"]


def test_decoders_reconstruct_a_picture_they_never_saw(context):
    pixels = picture("palace", (256, 176)).pixels
    for level, decibels in {2: 28, 3: 22, 4: 17}.items():
        decoded = context.trained.decoder()(context.trained.encoder.at(pixels, level), level)
        assert -10 * (decoded - pixels).square().mean().log10() > decibels


def test_wct2_is_exact_without_a_transform_and_its_deepest_level_matters(job, context):
    assert_close(cs.WCT2(alpha=0).run(job, context), job.content.pixels)
    assert (cs.WCT2(encoder_levels=[4], decoder_levels=[]).run(job, context) - job.content.pixels).abs().mean() > 0.01


@recipes(["fast", "adain", "linear", "wct", "avatar", "aams"])
def test_a_decoder_in_tiles_gives_the_whole_picture_given_the_same_statistics(recipe):
    content, method = picture("palace", (512, 96), masks=bands("a", "b")), cs.load_recipe(recipe)
    job = cs.Job(content, (picture("cafe", (200, 160), masks=bands("b", "a")),), content)
    whole, fitted = method.fit(job, cs.Context())
    tiled = method.run(replace(job, fitted=fitted), cs.Context(tile_pixels=12500))
    assert (tiled - whole).abs().mean() < 0.004
    assert 0 < (method.run(job, cs.Context(tile_pixels=12500)) - whole).abs().mean() < 0.12  # Fitted on samples.


def test_each_stage_of_a_chain_holds_statistics_of_its_own(job):
    twice = cs.AdaIN() >> cs.AdaIN()
    assert_close(
        twice.run(replace(job, fitted=twice.fit(job, cs.Context())[1]), cs.Context()), twice.run(job, cs.Context())
    )


def test_analogy_of_a_picture_with_itself_is_that_picture(job, context):
    assert (
        cs.Analogy(steps=3).run(replace(job, styles=(job.content,)), context) - job.content.pixels
    ).abs().mean() < 0.005
