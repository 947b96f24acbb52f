"""A seeded walk over the controls, with slow replies, reloads and restarts. STEPS and SEEDS make it longer."""

import io
import os
import random
import re
import tomllib
from collections import Counter

import numpy as np
import pytest
from conftest import example
from PIL import Image
from playwright.sync_api import expect

import cascade_style as cs
from cascade_style.io.read import open_file

SLOW = """(seed) => {
  const real = fetch, random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const pause = () => new Promise((wake) => setTimeout(wake, 400 * random() ** 4));
  fetch = async (...call) => { await pause(); const reply = await real(...call); await pause(); return reply };
}"""
CONTROLS = """() => {
  const all = (selector, read) => [...document.querySelectorAll(selector)].map(read), text = (x) => x.textContent;
  const field = (name) => document.getElementById(`options/${name}`);
  return {
    photos: all("#photos .name", text), styles: all("#styles .name", text),
    weights: all(".weight input", (x) => x.valueAsNumber),
    stages: all("#stages > li > details > summary", (x) => text(x).replace(/^\\d+. /, "")),
    strength: document.getElementById("strength").valueAsNumber, keep_colors: field("keep_colors").checked,
    size: parseInt(field("size").selectedOptions[0].text) || null,
    painted: /are painted/.test(text(document.getElementById("regions-state"))),
  };
}"""
SCENE = """async () => {
  const [picture, link] = ["after", "download"].map((id) => document.getElementById(id));
  if (!link) return null;
  const places = [picture.src, link.href], caption = document.getElementById("showing").textContent;
  await picture.decode();
  const pen = new OffscreenCanvas(picture.naturalWidth, picture.naturalHeight).getContext("2d");
  pen.drawImage(picture, 0, 0);
  return { caption, places, pixels: [...pen.getImageData(0, 0, pen.canvas.width, 8).data] };
}"""


def as_controls(order):
    return {
        **{name: [slot["name"] for slot in order[name]] for name in ("photos", "styles")},
        "weights": [slot["weight"] for slot in order["styles"]] if len(order["styles"]) > 1 else [],
        "stages": [stage["title"] for stage in order["stages"]],
        **{name: order["options"][name] for name in ("strength", "keep_colors", "size")},
        "painted": any(slot["strokes"] for slot in order["photos"]),
    }


def expected(controls, recipe, size):
    options = {name: controls[name] for name in ("strength", "keep_colors")} | {"style_weights": controls["weights"]}
    return np.asarray(cs.stylize(controls["photos"][0], controls["styles"], recipe, size=size, **options).image, float)


class Walk:
    def __init__(self, person, gate, seed):
        self.person, self.page, self.gate, self.random = person, person.page, gate, random.Random(seed)
        self.sent, self.finished, self.checks = {}, set(), Counter()

    def pick(self, selector):
        if found := self.page.locator(selector).count():
            self.page.locator(selector).nth(self.random.randrange(found)).dispatch_event("click")

    def settled(self):
        """Wait for uploads, which may change the controls, and return those."""
        expect(self.page.locator(".slots", has_text="Adding…")).to_have_count(0)
        expect(self.page.locator("#strength")).to_be_visible()
        return self.page.evaluate(CONTROLS)

    def change(self):
        person, page, choice = self.person, self.page, self.random.choice
        choice([
            lambda: person.give("#photos-0", choice(["c.png", "d.png"])),
            lambda: person.give("#styles-0", choice(["s.png", "t.png"])),
            lambda: page.click(f"#style-{choice(['ink', 'fauve'])}") if page.locator("#gallery").count() else None,
            lambda: page.select_option("#mix", "tanguy") if page.locator("#styles .name").count() < 3 else None,
            lambda: [slider.fill(choice(["0.5", "2"])) for slider in page.locator(".weight input").all()[-1:]],
            lambda: page.get_by_role("radio", name=choice(["Quick painting", "Colour grade"])).check(),
            lambda: page.fill("#strength", choice(["0.5", "1", "1.25"])),
            lambda: page.get_by_label("Keep my colours").click(),
            lambda: page.get_by_label("Size", exact=True).select_option(label=choice(["Usual", "256 pixels"])),
            lambda: person.add_stage("color"),
            lambda: self.pick("#stages > li > .group button:enabled"),
            lambda: self.pick("#undo, #redo"),
            self.paint,
        ])()  # fmt: skip

    def paint(self):
        self.page.click("#edit-regions")
        self.person.stroke(0), self.person.stroke(1)
        self.page.click(self.random.choice(["#clear", "#regions-title"]))
        self.page.click(self.random.choice(["#regions-done", "#regions-cancel"]))

    def run(self):
        controls = self.settled()
        (self.gate.clear if self.random.random() < 0.3 else self.gate.set)()
        with self.page.expect_response(lambda reply: reply.url.endswith(("api/runs", "api/room"))) as reply:
            self.page.evaluate(
                "() => { const run = document.getElementById('run'); run.disabled ? fetch('api/room') : run.click() }"
            )
        if reply.value.url.endswith("runs") and reply.value.ok:
            assert as_controls(reply.value.request.post_data_json) == controls
            self.sent[reply.value.json()["id"]] = controls
            self.checks["run"] += 1

    def browse(self):
        self.pick(self.random.choice(["#history button", "#history button", "#bring-back", "#back", ".cancel"]))

    def interrupt(self):
        before = self.settled()
        (self.person.restart if self.random.random() < 0.4 else self.page.reload)()
        assert self.settled() == before
        self.checks["interruption"] += 1

    def look(self):
        """What is shown is what is downloaded, and is what the library makes of the settings that it stands for."""
        self.gate.set()
        runs = self.person.served.json("GET", "kept")["runs"]
        assert self.finished <= {run["id"] for run in runs}
        self.finished |= {run["id"] for run in runs if run["status"] == "done"}
        self.page.wait_for_timeout(500)  # A reply to Run may still change the view.
        if self.checks["result"] < self.checks["preview"]:
            self.pick("#history button:has(img)")
        controls = self.settled()
        expect(self.page.locator("#showing")).not_to_have_text(re.compile("Making|Running|Waiting"))
        if self.page.locator("#after[alt^=Result]").count():
            self.page.wait_for_selector("#download")
        if not (scene := self.page.evaluate(SCENE)):
            return
        picture = np.asarray(Image.open(io.BytesIO((file := self.person.download("#download")).read_bytes())), float)
        assert np.abs(np.reshape(scene["pixels"], (8, -1, 4))[..., :3] - picture[:8]).mean() < 1
        if key := re.search(r"runs/(\w+)", scene["places"][0]):
            controls = self.sent[key[1]]
            recipe = tomllib.loads(open_file(file).metadata.recipe)
            assert [stage["title"] for stage in recipe.get("stages", [recipe])] == controls["stages"]
            assert f"{' + '.join(controls['styles'])} · strength {controls['strength']:g}" in scene["caption"]
            if controls["painted"]:
                self.person.remakes()
            else:
                assert np.array_equal(picture, expected(controls, " >> ".join(controls["stages"]), controls["size"]))
        elif not controls["painted"]:
            quick = "fast" if "fast" in controls["stages"] else "color" if controls["stages"] == ["color"] else "look"
            assert np.abs(picture - expected(controls, quick, controls["size"])).mean() < 4
        self.checks["result" if key else "preview"] += 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 1))))
def test_what_is_shown_run_and_downloaded_always_agree(person, gate, seed):
    example("cat", (60, 40)).save("d.png"), example("cafe", (64, 51)).save("t.png")
    person.begin()
    person.page.add_init_script(f"({SLOW})({seed + 1})")
    walk = Walk(person, gate, seed)
    walk.interrupt()
    for _ in range(int(os.environ.get("STEPS", 60))):
        walk.random.choices([walk.change, walk.run, walk.browse, walk.interrupt, walk.look], [8, 3, 3, 1, 3])[0]()
    assert len(walk.checks) == 4, walk.checks
