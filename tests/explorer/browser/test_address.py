"""The address, the history and the fields always agree with what is shown."""

import pytest

TYPING_PAUSE_MS = 250


def open_tab(page, title):
    page.locator("nav").get_by_role("link", name=title).click()


def test_each_view_keeps_its_model_and_model_describes_the_latest(visit, expect):
    page = visit(word="cat")
    chooser = page.get_by_label("Model", exact=True)
    chooser.select_option("again.vec")
    open_tab(page, "Analogies")
    expect(chooser).to_have_value("again.vec")
    open_tab(page, "Sentences")
    open_tab(page, "Model")
    expect(page.locator("h1")).to_have_text("english.arpa")
    open_tab(page, "Sentences")
    chooser.select_option("mle.wv")
    open_tab(page, "Predictions")
    page.reload()
    for title, model in [("Words", "again.vec"), ("Sentences", "mle.wv"), ("Model", "mle.wv")]:
        open_tab(page, title)
        expect(chooser).to_have_value(model)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"model": "<b>gone.wv"}, "No model named <b>gone.wv is open"),
        ({"view": "words", "model": "mle.wv"}, "mle.wv is not a kind of model"),
        ({"view": "compare", "other": "gone.wv"}, "No word vectors named gone.wv"),
    ],
)
def test_no_other_model_answers_for_a_missing_one(visit, expect, state, message):
    page = visit(word="cat", **state)
    expect(page.get_by_role("alert")).to_contain_text(message)
    expect(page.locator(".bars")).to_have_count(0)
    page.locator("select").last.select_option("again.vec")
    expect(page.locator(".bars").first).to_be_visible()


def test_a_model_alone_opens_the_view_that_suits_it(visit, expect):
    expect(visit(model="mle.wv").locator("h1")).to_have_text("Sentences")


@pytest.mark.parametrize(
    ("state", "label"),
    [
        ({"word": "cat"}, "Search"),
        ({"view": "compare", "word": "cat"}, "Word to compare"),
        ({"view": "analogy", "a": "cat", "b": "dog", "c": "king"}, "Third word"),
    ],
)
def test_a_slow_click_is_followed_and_a_half_typed_word_is_dropped(visit, expect, state, label):
    page = visit(**state)
    start, field, row = page.url, page.get_by_label(label), page.locator("a.row").last
    before, neighbor = field.input_value(), row.locator(".word").inner_text()
    field.fill("brea")
    row.click(delay=200)
    expect(page.locator("main input").first).to_have_value(neighbor)
    page.go_back()
    expect(field).to_have_value(before)
    assert page.url == start


def test_tab_alone_does_not_search(visit, expect):
    page = visit(word="cat")
    start, search = page.url, page.get_by_label("Search")
    search.fill("brea")
    search.press("Tab")
    expect(search).to_have_value("cat")
    assert page.url == start


def test_moving_to_a_forms_next_field_enters_the_word(visit):
    page = visit(view="analogy")
    page.get_by_label("First word").fill("cat")
    page.get_by_label("Second word").click()
    assert "a=cat" in page.url


@pytest.mark.parametrize(("view", "name"), [("words", "word"), ("analogy", "a")])
def test_tab_takes_the_highlighted_completion(visit, expect, view, name):
    page = visit(view=view)
    field = page.locator("main input").first
    field.fill("kin")
    expect(page.locator("li[role=option] bdi")).to_have_text(["king"])
    field.press("ArrowDown")
    field.press("Tab")
    expect(field).to_have_value("king")
    assert f"{name}=king" in page.url


def test_a_sentence_typed_just_before_leaving_is_scored(visit, expect):
    page = visit(view="sentences", first="the cat")
    page.locator("nav a").last.hover()
    page.get_by_label("First sentence").fill("one king")
    page.mouse.down()
    page.mouse.up()
    page.wait_for_timeout(2 * TYPING_PAUSE_MS)
    open_tab(page, "Sentences")
    expect(page.get_by_label("First sentence")).to_have_value("one king")
    expect(page.locator(".token bdi").first).to_have_text("one")


@pytest.mark.parametrize("label", ["Words before", "Given word"])
def test_going_back_undoes_what_was_just_typed(visit, expect, label):
    page = visit(view="predict", before="cat", word="cat")
    start, field = page.url, page.get_by_label(label)
    page.get_by_role("button", name="Association").click()
    field.fill("king")
    page.go_back()
    page.wait_for_timeout(2 * TYPING_PAUSE_MS)
    expect(field).to_have_value("cat")
    assert page.url == start
