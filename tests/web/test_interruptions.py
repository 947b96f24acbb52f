"""The page under slow replies, reloads, restarts and second thoughts."""

from pathlib import Path

import pytest
from conftest import example, halves
from playwright.sync_api import expect


def slow_run(person, gate):
    person.add_stage("color")
    gate.clear()
    person.page.dblclick("#run")
    person.sees("#showing", "Running")


@pytest.mark.slow
def test_during_a_run_an_earlier_result_is_what_is_shown_and_downloaded(person, gate):
    page = person.page
    person.begin()
    person.run()
    slow_run(person, gate)
    expect(page.locator("#download")).to_have_count(0)
    person.sees("#history b", ["2. fast → color", "1. fast"])
    page.locator("#history button").last.click()
    gate.set()
    expect(page.locator(".progress")).to_have_count(0)
    Path("bad.jpg").write_text("not a photo")
    person.give("#photos-0", "bad.jpg")
    person.sees("#photos-error", "bad.jpg: not a picture")
    person.sees("#showing", "1. fast · s.png · strength 1 · 64 × 43")
    assert (
        page.request.get(page.eval_on_selector("#after", "x => x.src")).body()
        == person.download("#download").read_bytes()
    )
    page.select_option("#against", label="result 2")
    person.sees("#panes b", ["Result 2", "Result 1"])
    page.click("#bring-back")
    person.sees("#stages > li > details > summary", ["1. fast"])
    person.give("#photos-0", "s.png")
    person.sees("#panes b", ["Photograph", "Preview"])


def test_a_cancelled_run_shows_no_other_picture_and_a_stopped_one_says_so(person, gate):
    page = person.page
    person.begin()
    person.run()
    slow_run(person, gate)
    page.reload()
    person.sees("#showing", "Running")
    person.give("#photos-0", "s.png")
    person.sees("#photos .name", ["s.png"])
    page.click(".cancel")
    person.sees("#showing", ["Cancelled"])
    person.sees("#panes b", ["Photograph"])
    expect(page.locator("#download")).to_have_count(0)
    page.click("#run")
    person.sees("#showing", "Running")
    person.restart()
    person.sees("#showing", ["Stopped with the studio"])
    person.sees("#history b", ["3. fast → color", "1. fast"])
    page.locator("#history button").last.click()
    gate.set()
    person.remakes()


@pytest.mark.slow
def test_regions_outlast_a_reload_and_a_search_and_are_in_a_run_made_at_once(person):
    page = person.page
    person.begin()
    page.route("**/api/state", lambda route: route.continue_() if route.request.method == "GET" else route.abort())
    page.click("#edit-regions")
    person.stroke(0), person.stroke(1)
    page.reload()
    expect(page.locator("canvas")).to_have_count(2)
    assert person.painted() == [True, True]
    page.unroute("**/api/state")
    release = person.hold("regions")
    page.click("#find")
    page.click("#regions-done")
    with page.expect_request("**/api/runs") as sent:
        person.run()
    assert [len(sent.value.post_data_json[name][0]["strokes"]) for name in ("photos", "styles")] == [1, 1]
    release()
    person.sees("#bring-back", "These are the current settings")
    page.click("#edit-regions")
    assert person.painted() == [True, True]
    halves((64, 43)).save("mask.png")
    release = person.hold("uploads/mask")
    person.drop("#canvases figure", "mask.png")
    expect(page.locator("#run")).to_be_disabled()
    page.click("#regions-cancel")
    release()
    page.locator("#history button").click()
    person.sees("#bring-back", "These are the current settings")


def test_a_preview_that_failed_can_be_tried_again(person):
    person.begin()
    person.page.route("**/api/preview", lambda route: route.fulfill(status=500), times=1)
    person.page.fill("#strength", "0.5")
    person.page.click("#retry")
    person.sees("#showing", "Quick preview")


def test_a_slow_upload_does_not_replace_a_later_choice_and_tabs_agree(person):
    page = person.page
    example("cafe", (64, 51)).save("t.png")
    person.begin()
    release = person.hold("uploads/picture")
    person.give("#styles-0", "t.png")
    expect(page.locator("#run")).to_be_disabled()
    page.click("#style-ink")
    release()
    expect(page.locator("#run")).to_be_enabled()
    person.sees("#styles .name", ["ink"])
    person.sees("#styles-error", "t.png came after a later choice")
    other = page.context.new_page()
    other.goto(person.served.address)
    other.click("#style-pencil")
    other.wait_for_selector("#download")
    other.close()
    person.sees("#styles .name", ["pencil"])


def test_nothing_goes_until_it_is_deleted(person):
    page, data = person.page, person.served.data
    person.begin()
    person.run()
    page.click("#show-kept")
    person.sees("#room", "of 5,000 MB")
    page.get_by_label("Delete s.png").click()
    person.sees("#kept-error", "s.png belongs to result 1")
    page.get_by_label("Delete result 1").click()
    expect(page.locator("#history")).to_have_count(0)
    page.get_by_label("Delete s.png").click()
    person.sees("#styles-error", "s.png was deleted")
    with page.expect_response("**/api/state"):
        page.click("#wipe")
    expect(page.locator("#welcome")).to_be_visible()
    assert not list(data.glob("*/*")) and "c.png" not in (data / "state.json").read_text()
    person.served.stop()
    person.sees("#run-error", "The studio does not answer")
    person.served.start()
