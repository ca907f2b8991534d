import re

import pytest

PHONE = {"width": 390, "height": 700}


@pytest.mark.parametrize(("word", "result"), [("cat", "a.row"), ("catt", "[role=alert]")])
def test_neighbours_and_errors_come_before_the_map(visit, expect, word, result):
    page = visit(word=word, **PHONE)
    expect(page.locator(result).first).to_be_in_viewport(ratio=1)
    assert (
        page.locator(result).last.bounding_box()["y"] < page.locator(".chart").bounding_box()["y"]
    )


@pytest.mark.parametrize("pointer", ["wheel", "finger"])
def test_the_page_scrolls_past_the_map(visit, require_chromium, pointer):
    page = visit(word="cat", **PHONE)
    page.locator(".map").hover()
    start, box = page.evaluate("scrollY"), page.locator(".map").bounding_box()
    if pointer == "wheel":
        page.mouse.wheel(0, -200)
    else:
        require_chromium("touch")
        touch, y = page.context.new_cdp_session(page), box["y"] + box["height"] / 2
        for step, kind in enumerate(["touchStart", *["touchMove"] * 4, "touchEnd"]):
            points = [] if kind == "touchEnd" else [{"x": 200, "y": y + 30 * step}]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.wait_for_function("start => scrollY !== start", arg=start)


@pytest.mark.parametrize("label", ["First sentence", "Second sentence"])
def test_the_verdict_is_on_screen_while_typing(visit, expect, label):
    page = visit(view="sentences", first="the cat", second="the dog", width=390, height=500)
    page.get_by_label(label).fill("cat the")
    expect(page.locator(".verdict b")).to_be_in_viewport()


@pytest.mark.parametrize("view", ["words", "compare"])
def test_long_words_are_shown_whole(visit, expect, view):
    page = visit(view=view, model="long.wv", word="Donaudampfschifffahrtsgesellschaftstag", **PHONE)
    page.locator("main input").fill("Donau")
    words = page.locator(".bars .word, [role=option] bdi")
    expect(words).to_have_count(5)
    assert words.evaluate_all("all => all.every(word => word.scrollWidth <= word.clientWidth)")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_every_view_fits_a_dark_phone(visit, expect, require_chromium):
    require_chromium("the dark theme")
    state = {"word": "cat", "a": "cat", "b": "dog", "c": "king", "first": "the cat", "second": "a"}
    page = visit(width=340, scheme="dark", **state)
    expect(page.locator("body")).to_have_css("background-color", re.compile(r"rgb\(\d\d, "))
    expect(page.locator("nav a")).to_have_count(6)
    for view in page.locator("nav a").all():
        view.click()
        expect(view).to_have_attribute("aria-current", "page")
        expect(page.locator("[aria-busy], [role=alert]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, view.inner_text()
