"""One checklist for every module of the torch library."""

import copy
import io

import pytest
import torch
from conftest import picture
from torch.testing import assert_close

import cascade_style as cs
from cascade_style import nn
from cascade_style.core.view import View

TARGETS = torch.stack([picture(name, (48, 32)).pixels for name in ("palace", "cafe")])
PICTURES = torch.stack([picture(name, (48, 32)).pixels for name in ("cat", "gate")]) * 1.3
BUILD = {
    "BlankLoss": lambda target: nn.BlankLoss(target, target[:, :1]),
    "RangeLoss": lambda target: nn.RangeLoss(),
    "TotalVariationLoss": lambda target: nn.TotalVariationLoss(),
    "StrotssLoss": lambda target: nn.StrotssLoss(target, target.flip(3), ("relu1_1", "relu2_1"), samples=64),
}
LOSSES = [name for name in nn.__all__ if name.endswith("Loss")]


@pytest.fixture
def dino_remembers():
    """Here the network itself is tested."""


def built(name, target=TARGETS):
    return BUILD.get(name, getattr(nn, name))(target)


def with_gradient(loss, x):
    x = x.clone().requires_grad_()
    value = loss(x)
    return value.detach(), torch.autograd.grad(value, x)[0]


@pytest.mark.parametrize("name", LOSSES)
def test_a_batch_gives_the_mean_of_its_pictures_and_one_target_serves_all(name):
    value, gradient = with_gradient(built(name), PICTURES)
    each = [with_gradient(built(name, TARGETS[i : i + 1]), PICTURES[i : i + 1]) for i in range(2)]
    assert value.shape == () and value > 0 and gradient.abs().sum() > 0
    assert_close(value, (each[0][0] + each[1][0]) / 2, rtol=1e-4, atol=0)
    assert_close(gradient, torch.cat([each[0][1], each[1][1]]) / 2, rtol=1e-3, atol=1e-4 * float(gradient.abs().max()))
    assert_close(built(name, TARGETS[:1])(PICTURES[[0, 0]]), each[0][0], rtol=1e-4, atol=0)


@pytest.mark.parametrize("name", LOSSES)
def test_it_follows_to_and_torchs_own_operations_agree_with_the_kernels(name):
    loss = built(name)
    value, gradient = with_gradient(loss, PICTURES)
    assert not loss.state_dict() and not list(loss.parameters())
    precise = with_gradient(copy.deepcopy(loss).double(), PICTURES.double())
    with nn.without_kernels():
        portable = with_gradient(loss, PICTURES)
    for other, theirs in (precise, portable):
        assert_close(other.float(), value, rtol=0.01, atol=0)
        assert torch.cosine_similarity(theirs.flatten().float(), gradient.flatten(), 0) > 0.98
    assert precise[0].dtype == torch.float64
    assert {x.device.type for x in loss.to("meta").buffers()} <= {"meta"} and nn.Vgg()(PICTURES)["relu1_1"].is_cpu


@pytest.mark.parametrize("name", LOSSES)
def test_one_built_under_inference_mode_trains_under_autocast(name):
    with torch.inference_mode():
        loss = built(name, TARGETS.clone())
    expected, layer = loss(PICTURES), torch.nn.Conv2d(3, 3, 1, bias=False)
    torch.nn.init.dirac_(layer.weight)
    with torch.autocast("cpu", torch.bfloat16):
        value = loss(layer(PICTURES))
    value.backward()
    assert value.dtype == torch.float32 and layer.weight.grad.isfinite().all()
    assert_close(value, expected, rtol=0.1, atol=0)


def test_losses_share_one_pass_and_can_go_back_through_it_in_turn():
    x, losses = PICTURES.clone().requires_grad_(), [nn.GramLoss(TARGETS), nn.ContentLoss(TARGETS), nn.RangeLoss()]
    features = nn.Vgg()(x)
    for loss in losses:
        loss(features).backward(retain_graph=True)
    assert_close(x.grad, sum(with_gradient(loss, PICTURES)[1] for loss in losses), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(
    ("ours", "module", "target"),
    [
        (cs.Gram(), nn.GramLoss, 1),
        (cs.Content(), nn.ContentLoss, 0),
        (cs.Patches(), nn.PatchLoss, 1),
        (cs.ColorDistribution(), nn.ColorLoss, 1),
        (cs.Palette(), nn.PaletteLoss, 1),
        (cs.Anchor(), nn.AnchorLoss, 0),
    ],
)
def test_a_recipes_term_and_its_module_agree(ours, module, target, context):
    content, style = map(cs.Picture, TARGETS)
    value = ours.bind(cs.Job(content, (style,), content), context)(View(context.backbone(PICTURES[0])))
    assert_close(module(TARGETS[target][None])(PICTURES[:1]), value, rtol=1e-3, atol=0)


def test_every_recipes_term_has_a_module():
    assert len(LOSSES) == sum(kind.__module__.startswith("cascade_style.") for kind in cs.Loss.registry.values())


@pytest.mark.parametrize(
    ("x", "cause"),
    [(torch.rand(2, 32, 48, 3), "shape"), (PICTURES.byte(), "floats"), (PICTURES[[0, 1, 1]], "2 targets")],
)
def test_a_wrong_batch_is_refused_by_its_cause(x, cause):
    with pytest.raises(ValueError, match=cause):
        nn.GramLoss(TARGETS)(x)


def test_the_networks_take_batches_and_a_loss_can_be_saved():
    encoder, decoder, dino, file = nn.Encoder(), nn.load_decoder(), nn.Dino(), io.BytesIO()
    for net in (lambda x: decoder(encoder(x, ["relu2_1"])["relu2_1"], 2), lambda x: dino(x).features):
        assert_close(net(TARGETS), torch.stack([net(x) for x in TARGETS]), atol=1e-3, rtol=1e-3)
    assert (decoder(encoder(TARGETS, ["relu2_1"])["relu2_1"], 2) - TARGETS).abs().mean() < 0.04
    torch.save(loss := nn.ContentLoss(TARGETS, ["relu1_1"]), file)
    assert torch.load(io.BytesIO(file.getvalue()), weights_only=False)(PICTURES) == loss(PICTURES)
