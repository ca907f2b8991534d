import itertools

import pytest

LABELS = '.map text[display="inline"]'


def boxes(page):
    """Each visible label's box, once the next frame is drawn."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page.locator(LABELS).evaluate_all(
        "all => Object.fromEntries(all.map(l => [l.textContent, l.getBoundingClientRect()]))"
    )


def overlapping(labels):
    return [
        (one, other)
        for (one, a), (other, b) in itertools.combinations(labels.items(), 2)
        if a["left"] < b["right"] and b["left"] < a["right"]
        if a["top"] < b["bottom"] and b["top"] < a["bottom"]
    ]


def dots(page):
    boxes(page)
    return page.locator(".dots circle").evaluate_all(
        "all => all.map(dot => dot.getBoundingClientRect()).map(box => [box.x, box.y])"
    )


@pytest.mark.parametrize("model", ["english.wv", "中文.wv"])
def test_labels_never_overlap_and_zooming_out_leaves_fewer(visit, model):
    page = visit(model=model, width=400)
    whole = boxes(page)
    page.get_by_role("button", name="Zoom out").click(click_count=2)
    crowded = boxes(page)
    assert len(whole) > len(crowded) > 5
    assert overlapping(whole) == overlapping(crowded) == []


def test_dragging_pans_the_wheel_zooms_and_neither_selects(visit):
    page = visit()
    start = dots(page)
    page.mouse.move(700, 400)
    page.mouse.down()
    page.mouse.move(760, 380)
    page.mouse.up()
    assert dots(page)[0] == pytest.approx([start[0][0] + 60, start[0][1] - 20], abs=0.1)
    page.mouse.wheel(0, -300)
    zoomed = dots(page)
    assert abs(zoomed[0][0] - zoomed[-1][0]) > 1.5 * abs(start[0][0] - start[-1][0])
    page.get_by_role("button", name="Show the whole map").click()
    assert dots(page) == start
    assert "word=" not in page.url


def test_a_click_selects_a_word_and_keeps_the_map(visit, expect):
    page = visit()
    start, (word, box) = dots(page), list(boxes(page).items())[3]
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator("h1")).to_have_text(word)
    expect(page.locator('text[data-role="chosen"]')).to_have_text(word)
    assert dots(page)[0] == start[0]
    page.get_by_role("button", name="Neighbourhood").click()
    expect(page.locator(".map text").first).to_have_text(word)


def test_the_keyboard_pans_and_selects(visit, expect):
    page = visit()
    start = dots(page)
    page.locator(".map").press("ArrowLeft")
    assert dots(page)[0][0] > start[0][0]
    page.keyboard.press("Enter")
    expect(page.locator('text[data-role="chosen"]')).to_have_count(1)


@pytest.mark.parametrize("word", ["", "cat"])
def test_the_map_is_three_tabs_from_the_search_box(visit, expect, word):
    page = visit(word=word)
    page.get_by_label("Search").press("Tab")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".details a").nth(1)).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".toolbar button:enabled").nth(1)).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator(".map")).to_be_focused()


def test_a_cluster_can_be_shown_alone(visit, expect):
    page = visit()
    page.locator(".legend .cluster-1").click()
    expect(page.locator(f"{LABELS}:not(.cluster-1)")).to_have_count(0)
    assert boxes(page)


def test_the_page_answers_while_the_map_is_on_its_way(visit, expect):
    page, held = visit(), []
    page.route("**/api/map?*", lambda route: held.append(route))
    page.get_by_label("Search").fill("cat")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("cat")
    expect(page.locator(".drawing[aria-busy]")).to_be_visible()
    held[0].continue_()
    page.unroute_all()
    expect(page.locator(".map text").first).to_have_text("cat")
