"""The ComfyUI nodes, loaded and called as ComfyUI does, beside a stand-in for the parts of it that they call."""

import importlib.util
import json
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from conftest import example, halves

import cascade_style as cs

FOLDER = Path(__file__).parents[1] / "comfyui"


def image(*names):
    return torch.stack([torch.tensor(np.array(example(name, (64, 48)))) for name in names]) / 255


@pytest.fixture
def comfy(monkeypatch):
    comfy = mock.Mock()
    comfy.model_management.get_torch_device.return_value = torch.device("cpu")
    spec = importlib.util.spec_from_file_location("custom_nodes/cascade-style", FOLDER / "__init__.py")
    module = importlib.util.module_from_spec(spec)
    for name, value in {"comfy": comfy, "comfy.utils": comfy.utils, spec.name: module}.items():
        monkeypatch.setitem(sys.modules, name, value)
    spec.loader.exec_module(module)
    del sys.modules[f"{spec.name}.nodes"]
    comfy.nodes = module.NODE_CLASS_MAPPINGS
    return comfy


def call(node, **inputs):
    defaults = {k: spec[1]["default"] for k, spec in node.INPUT_TYPES()["required"].items() if k not in inputs}
    with torch.inference_mode():
        return getattr(node(), node.FUNCTION)(**defaults | inputs)[0]


def test_a_batch_is_styled_with_its_masks_and_the_bar_runs_to_its_end(comfy):
    top = torch.zeros(1, 48, 64).index_fill_(1, torch.arange(24), 1)
    inputs = {"image": image("palace", "cat"), "style": image("cafe"), "recipe": "color"}
    made = call(comfy.nodes["CascadeStylize"], **inputs, content_mask=top, style_mask=1 - top)
    masks = {"content_mask": halves((64, 48)), "style_mask": halves((64, 48), "green", "blue")}
    expected = cs.stylize(example("cat", (64, 48)), example("cafe", (64, 48)), "color", **masks)
    assert made.shape == (2, 48, 64, 3) and np.abs(made[1].numpy() - expected).mean() < 0.002
    bar = comfy.utils.ProgressBar
    assert bar.return_value.update_absolute.call_args == bar.call_args
    empty = dict.fromkeys(["content_mask", "style_mask"], torch.zeros(1, 64, 64))
    assert torch.equal(
        call(comfy.nodes["CascadeStylize"], **inputs, **empty), call(comfy.nodes["CascadeStylize"], **inputs)
    )


def test_a_look_stays_within_its_mask(comfy):
    x, left = image("palace"), torch.zeros(48, 64).index_fill_(1, torch.arange(32), 1)
    made = call(comfy.nodes["CascadeApplyLook"], image=x, style=image("gate"), mask=left)
    assert torch.equal(made[:, :, 32:], x[:, :, 32:]) and (made - x)[:, :, :32].abs().mean() > 0.01


def test_a_cancel_stops_it_and_its_device_is_comfyuis(comfy):
    inputs = {"image": image("palace"), "style": image("cafe")}
    comfy.model_management.throw_exception_if_processing_interrupted.side_effect = InterruptedError
    with pytest.raises(InterruptedError):
        call(comfy.nodes["CascadeStylize"], **inputs)
    comfy.model_management.get_torch_device.return_value = torch.device("cuda", 99)
    with pytest.raises(cs.StyleError, match="cuda:99"):
        call(comfy.nodes["CascadeStylize"], **inputs)


def test_the_example_workflow_runs(comfy):
    workflow, made = json.loads((FOLDER / "example_workflows/paint-and-grade.json").read_text()), {}
    sources = {link[0]: link[1] for link in workflow["links"]}
    for node in workflow["nodes"]:
        inputs = {each["name"]: made[sources[each["link"]]] for each in node["inputs"] if each["link"]}
        if kind := comfy.nodes.get(node["type"]):
            widgets = [name for name, spec in kind.INPUT_TYPES()["required"].items() if spec[0] != "IMAGE"]
            made[node["id"]] = call(kind, **inputs, **dict(zip(widgets, node["widgets_values"], strict=False)))
        else:
            made[node["id"]] = inputs.get("images", image("palace" if node["id"] == 1 else "cafe"))
    chain = cs.load_recipe("color") >> cs.load_recipe("fast", set={"swap": 0.6})
    assert made[4] == chain and all(made[key].shape == (1, 48, 64, 3) for key in (7, 8))
