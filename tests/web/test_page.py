"""The studio's page, in headless Chromium, when nothing interrupts it."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from conftest import example, halves
from PIL import Image
from playwright.sync_api import expect
from studio import Person, assert_remade, until

import cascade_style as cs

MARKUP = "<img src=x onerror=alert(1)> it's $(me).png"
PHONE = {"viewport": {"width": 375, "height": 720}, "has_touch": True, "is_mobile": True}


def test_a_dropped_photograph_is_shown_in_every_style_and_one_click_chooses(browser, served):
    person = Person(browser, served, gallery=True)
    page = person.page
    person.drop("#choose", "c.png")
    expect(page.locator("img.tried")).to_have_count(12)
    release = person.hold("preview")
    page.click("#style-ink")
    person.sees("#showing", "Making a preview")
    page.wait_for_function("() => document.getElementById('after').naturalWidth")
    release()
    assert person.download("#download").name == "c-ink-preview.jpg"
    page.get_by_role("radio", name="Quick painting").check()
    person.run()
    assert re.fullmatch(r"c-ink-fast-\w{4}\.png", person.remakes().name)
    page.click("#show-examples")
    page.get_by_text("Cat, as Père Tanguy").click()
    person.sees(".slot .name", ["cat.jpg", "tanguy.jpg"])
    person.leave()


def test_the_command_works_for_files_of_one_name_for_weights_and_for_a_result_as_the_photograph(person):
    page = person.page
    for folder, name in (("a", "palace"), ("b", "cafe")):
        Path(folder).mkdir()
        example(name, (80, 60)).save(Path(folder, MARKUP))
    person.begin(photos=[f"a/{MARKUP}"], styles=[f"b/{MARKUP}", "s.png"])
    page.get_by_label("Weight of s.png").fill("3")
    person.sees(".weight output", ["25%", "75%"])
    person.run()
    expected = cs.stylize(f"a/{MARKUP}", [f"b/{MARKUP}", "s.png"], "fast", style_weights=[1, 3])
    first = person.remakes()
    assert np.array_equal(Image.open(first), expected.image)
    page.click("#reuse")
    person.sees("#photos .name", first.name)
    person.run()
    person.remakes()
    page.select_option("#against", label="the photograph")
    person.sees("#panes b", ["Photograph", "Result 2"])


@pytest.mark.slow
def test_the_unpainted_rest_takes_the_unpainted_style_and_masks_can_be_loaded_back(person):
    page = person.page
    for name, color in (("red.png", (200, 30, 30)), ("green.png", (30, 200, 30))):
        Image.blend(Image.open("s.png"), Image.new("RGB", (51, 64), color), 0.8).save(name)
    person.begin(styles=["red.png", "green.png"])
    page.click("#edit-regions")
    page.get_by_label("Brush", exact=True).fill("240")
    person.stroke(2, button="right")
    person.stroke(0), person.stroke(1), person.stroke(2)
    page.click("#regions-undo")
    assert person.painted() == [True, True, False]
    page.click("#regions-done")
    person.run()
    person.sees("#notices", "Regions paired: the unpainted part, blue")
    pixels = np.asarray(Image.open(picture := person.remakes()), float)
    top, rest = pixels[:6].mean((0, 1)), pixels[25:].mean((0, 1))
    assert top[0] > 2 * top[1] and rest[1] > 2 * rest[0]
    page.click("#edit-regions")
    page.click("#clear")
    for index in range(3):
        person.drop(f"#canvases figure:nth-child({index + 1})", str(picture).replace(".png", f"-mask-{index}.png"))
    until(lambda: person.painted() == [True, True, False])
    page.click("#regions-done")
    person.run()
    assert np.abs(np.asarray(Image.open(person.remakes())) - pixels).mean() < 1


@pytest.mark.slow
def test_regions_are_found_in_every_style_and_cancel_puts_back_the_old_ones(person):
    page = person.page
    example("cafe", (64, 51)).save("t.png")
    person.begin(styles=["s.png", "t.png"])
    page.click("#edit-regions")
    page.click("#find")
    until(lambda: all(person.painted()))
    person.drop("#regions h2", "t.png")
    person.sees("#regions-error", "Drop a mask on the picture")
    halves((10, 64)).save("narrow.png")
    person.drop("#canvases figure", "narrow.png")
    person.sees("#canvases .error", "has not the shape")
    page.click("#regions-cancel")
    person.sees("#regions-state", ["Regions"])
    page.click("#undo")
    person.sees("#regions-state", ["Regions are painted"])
    page.click("#style-ink")
    person.sees("#regions-problem", "no colour is on both")
    page.reload()
    person.give("#styles-0", "t.png")
    person.sees("#showing", "Quick preview")
    page.get_by_role("radio", name="Colour grade").check()
    person.sees("#regions-problem", "look cannot use regions; clear them")


def test_several_photographs_take_one_look_and_come_in_one_file(person):
    example("cat", (60, 40)).save("d.png")
    person.begin("Colour grade", photos=["c.png", "d.png"])
    expect(person.page.get_by_label("The same colours for all")).to_be_checked()
    person.run()
    person.page.get_by_label("Photograph 2").click()
    person.sees("#showing", "60 × 40")
    assert person.remakes().name.startswith("d-s-look-")
    assert len(zipfile.ZipFile(person.download("#download-all")).namelist()) == 2
    zipfile.ZipFile(person.download("#everything")).extractall("all")
    commands = Path("all/commands.txt").read_text().splitlines()
    for command, picture in zip(commands, sorted(Path("all").absolute().glob("*.png"), key=str)[1::2], strict=True):
        assert_remade(command, picture)
    assert len(list(Path("all").glob("*.cube"))) == 1


@pytest.mark.slow
def test_regions_of_several_photographs_do_not_spoil_each_other(person):
    page = person.page
    example("cat", (60, 40)).save("d.png")
    person.begin(photos=["c.png", "d.png"])
    page.click("#edit-regions")
    person.stroke(0), person.stroke(1)
    page.click("#regions-done")
    page.get_by_label("Photograph 2").click()
    page.click("#edit-regions")
    page.click("#clear")
    person.stroke(0)
    person.sees("#regions-state", ["Regions are painted on 2 of 2"])
    page.get_by_role("radio", name="Erase").check()
    page.get_by_label("Brush", exact=True).fill("240")
    person.stroke(0)
    person.sees("#regions-state", ["Regions are painted on 1 of 2"])
    assert person.painted() == [False, True]


@pytest.mark.slow
def test_a_cube_file_is_a_style_and_a_drop_never_replaces_one_unasked(person):
    page = person.page
    Path("negative.cube").write_text("LUT_1D_SIZE 2\n1 1 1\n0 0 0\n")
    person.begin()
    person.give("#add-styles", *["s.png"] * 7, "c.png")
    person.sees("#styles-error", "The limit is 8 styles, so these were left out: c.png")
    person.drop("#viewer", "c.png")
    page.locator("#offer").get_by_text("The style", exact=True).click()
    person.sees("#styles .name", ["c.png"])
    person.give("#photos-0", "negative.cube")
    person.sees("#photos-error", "not a picture")
    person.drop("#viewer", "negative.cube")
    person.sees("#offer button", ["The style", "Cancel"])
    page.keyboard.press("Enter")
    person.sees("#styles .name", ["negative.cube"])
    person.run()
    assert np.array_equal(Image.open(person.remakes()), 255 - np.asarray(Image.open("c.png")))


@pytest.mark.slow
def test_a_cascade_is_edited_in_place_kept_from_a_look_and_loaded_from_a_result(person):
    page = person.page
    person.begin()
    page.get_by_text("1. fast", exact=True).click()
    page.get_by_label("Swap", exact=True).fill("")
    person.add_stage("gatys")
    page.reload()
    person.sees("#stages > li > details > summary", ["1. fast", "2. gatys"])
    person.sees(".field:has([aria-invalid=true]) .error", ["Give a number."])
    expect(page.locator("#run")).to_be_disabled()
    page.get_by_label("Swap", exact=True).press_sequentially("0.25")
    page.get_by_text("2. gatys", exact=True).click()
    page.get_by_label("gram", exact=True).fill("-1")
    person.sees(".field:has([aria-invalid=true]) .error", ["Give 0 or more."])
    page.get_by_label("Remove the loss gram").click()
    page.get_by_text("Optimiser").click()
    page.get_by_label("Steps", exact=True).fill("2")
    page.get_by_label("Sizes", exact=True).fill("256, 128")
    person.sees(".field:has([aria-invalid=true]) .error", ["Sizes must rise"])
    page.click("#undo")
    person.add_stage("color")
    assert page.locator("#stages > li > details[open]").count() == 2
    assert all(page.locator(".field").evaluate_all("all => all.map((field) => field.title)"))
    page.select_option("[id='options/size']", label="Full")
    page.get_by_role("radio", name="Photograph").check()
    page.get_by_role("radio", name="Your cascade").check()
    person.run()
    person.sees("dl", "fast (swap 0.25) → gatys (without loss gram; steps 2) → colorStrength1SizeFull")
    expect(page.get_by_label("Loss curves")).to_be_visible()
    picture = person.remakes()
    page.get_by_label("Remove color").click()
    person.run()
    person.sees("#stage-results figcaption", [re.compile("fast · kept"), re.compile("gatys · kept")])
    for name in (picture, picture.with_suffix(".toml")):
        page.get_by_role("radio", name="Photograph").check()
        person.give("#load-recipe", name)
        person.sees("#stages > li > details > summary", ["1. fast", "2. gatys", "3. color"])
    page.locator("#history button").last.click()
    person.sees("#bring-back", "These are the current settings")


def test_the_keyboard_reaches_paints_and_leaves_the_regions(person):
    page = person.page
    person.begin()
    page.locator("#edit-regions").press("Enter")
    for _ in range(5):
        page.keyboard.press("Tab")
    expect(page.locator("canvas").first).to_be_focused()
    page.keyboard.press("Shift+ArrowLeft")
    assert person.painted() == [True, False]
    page.keyboard.press("Tab")
    expect(page.locator("canvas").first).not_to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#edit-regions")).to_be_focused()
    person.sees("#regions-state", ["Regions are painted"])
    page.keyboard.press("Control+z")
    person.sees("#regions-state", ["Regions"])
    page.locator("#divider").press("ArrowRight")
    expect(page.locator("#divider")).to_have_attribute("aria-valuenow", "5")


@pytest.mark.slow
def test_on_a_phone_fingers_drag_pan_and_pinch_and_the_picture_stays_in_view(browser, served):
    person = Person(browser, served, **PHONE)
    page, screen = person.page, person.page.context.new_cdp_session(person.page)

    def swipe(selector, across, fingers=1):
        box = page.locator(selector).first.bounding_box()
        x, y = box["x"] + box["width"] / 2 + 8, box["y"] + box["height"] / 2
        for step in range(6):
            points = [{"x": x + across * step / 5, "y": y + 40 * n, "id": n} for n in range(fingers)]
            screen.send(
                "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points}
            )
        page.wait_for_timeout(200)  # Or it would be a fling, which swallows the next tap.
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    person.begin()
    page.locator("#add-stage").scroll_into_view_if_needed()
    expect(page.locator("#after")).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    swipe("#divider", 60)
    expect(page.locator("#divider")).to_have_attribute("aria-valuenow", re.compile(r"^[12]\d$"))
    page.fill("#zoom", "4")
    before = page.evaluate("document.getElementById('window').scrollLeft")
    swipe("#window", -100)
    page.wait_for_function("(before) => document.getElementById('window').scrollLeft > before + 20", arg=before)
    page.tap("#edit-regions")
    swipe("canvas", 60, fingers=2)
    assert person.painted() == [False, False]
    swipe("canvas", 60)
    assert person.painted() == [True, False]
    person.leave()
