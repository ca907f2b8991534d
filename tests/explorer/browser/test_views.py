import re
from types import SimpleNamespace

import pytest

import wordvane

LANGUAGES = {
    "english": {
        "model": "english.wv",
        "lm": "english.arpa",
        "words": ["king", "ruled", "cat"],
        "gap": ["the", "chased mice"],
        "sentences": ["the cat chased mice", "mice chased cat the"],
    },
    "chinese": {
        "model": "中文.wv",
        "lm": "中文-lm.wv",
        "words": ["北京", "访问", "苹果"],
        "gap": ["记者访问", ""],
        "sentences": ["学生喜欢苹果", "苹果学生喜欢"],
    },
}


@pytest.fixture(params=LANGUAGES)
def language(request, files):
    language = SimpleNamespace(**LANGUAGES[request.param])
    language.loaded = wordvane.load(files[language.model])
    return language


def words_of(results):
    return [str(word) for word, _ in results]


def labels(tokens):
    markers = {"</s>": "(end of sentence)", "<unk>": "(any unknown word)"}
    return [markers.get(token.word, token.word) for token in tokens]


def choose(page, label, word):
    page.get_by_label(label, exact=True).fill(word)
    page.keyboard.press("Enter")


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title))


def test_a_typo_has_neighbours_and_a_map_and_is_marked_as_composed(visit, expect, files):
    page, note = visit(model="subwords.wv", word="rabit"), "composed from subwords: rabit"
    neighbors = wordvane.load_vectors(files["subwords.wv"]).nearest("rabit", 20)
    expect(page.locator(".bars .word")).to_have_text(words_of(neighbors))
    expect(page.locator(".details")).to_contain_text(note)
    expect(page.locator(".drawing text[data-role=chosen]")).to_have_text("rabit")
    choose(page, "Search", "rabbit")
    expect(page.locator(".details")).to_contain_text("Seen")
    expect(page.locator(".details")).not_to_contain_text("composed")
    page = visit(model="subwords.wv", view="analogy", a="rabit", b="cat", c="king")
    expect(card(page, "Answers")).to_contain_text(note)
    page = visit(model="subwords.wv", view="analogy", a="rabit", b="cat", c="qqq")
    expect(card(page, "Answers")).to_contain_text("'qqq' is not among")


def test_a_search_leads_to_neighbours_and_back(visit, expect, language):
    page, word = visit(model=language.model), language.words[0]
    page.keyboard.press("/")
    page.keyboard.type(word[:-1])
    expect(page.locator("li[role=option] bdi")).to_have_text([word])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    neighbors = language.loaded.vectors.nearest(word, 20)
    expect(page.locator(".bars .word")).to_have_text(words_of(neighbors))
    expect(page.locator("a.row").first).to_contain_text(f"{neighbors[0].similarity:.3f}")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(neighbors[0].word)
    page.reload()
    expect(page.locator("h1")).to_have_text(neighbors[0].word)
    page.go_back()
    expect(page.locator("h1")).to_have_text(word)
    expect(page.get_by_label("Search")).to_have_value(word)


def test_an_analogy_is_listed_and_drawn(visit, expect, language):
    page = visit(model=language.model)
    page.get_by_role("link", name="Analogies").click()
    for label, word in zip(["First", "Second", "Third"], language.words, strict=True):
        page.get_by_label(f"{label} word").fill(word)
        page.keyboard.press("Tab")
    answers = language.loaded.vectors.analogy(*language.words)
    expect(page.locator(".bars .word")).to_have_text(words_of(answers))
    expect(page.locator(".map text")).to_have_text([*language.words, answers[0].word])


def test_predictions_and_the_huffman_path(visit, expect, language):
    page, model = visit(view="predict", model=language.model), language.loaded
    (before, after), (given, target, _) = language.gap, language.words
    page.get_by_label("Words before").fill(before)
    page.get_by_label("Words after").fill(after)
    position = len(model.state.tokenizer.tokenize(before))
    centres = model.predict_center(f"{before} {after}", position=position)
    expect(card(page, "in the gap").locator(".word")).to_have_text(words_of(centres))
    choose(page, "Given word", given)
    page.get_by_role("button", name="Association").click()
    around = model.predict_context(given, by="association")
    expect(card(page, "around a word").locator(".word")).to_have_text(words_of(around))
    choose(page, "Word to reach", target)
    codes = [str(branch.code) for branch in model.huffman_path(target, given)]
    expect(page.locator(".leaf b")).to_have_text(target)
    expect(page.locator(".path li:not(.leaf) .code")).to_have_text(codes)


def test_the_sensible_sentence_wins_and_surprises_less(visit, expect, language, files):
    page, lm = visit(view="sentences", model=language.lm), wordvane.load(files[language.lm])
    good, bad = language.sentences
    page.get_by_label("First sentence").fill(bad)
    page.get_by_label("Second sentence").fill(good)
    expect(page.locator(".verdict")).to_contain_text("The second sentence wins")
    second = card(page, "Second sentence")
    expect(second.locator(".token bdi")).to_have_text(labels(lm.score(good).per_token))
    expect(second.locator(".word")).to_have_text(labels(lm.predict_next(good, 8)))
    expect(page.locator(".tokens")).to_have_count(2)
    surprises = page.locator(".tokens > :first-child").evaluate_all(
        "tokens => tokens.map(token => +token.style.getPropertyValue('--surprise'))"
    )
    assert surprises[0] > surprises[1] > 0


def test_the_model_view_has_losses_corpus_and_settings(visit, expect, language):
    page, history = visit(view="model", model=language.model), language.loaded.history
    expect(page.locator(".curve .cluster-0 circle")).to_have_count(len(history))
    expect(page.locator(".legend")).to_contain_text(f"{history[-1].loss:.4f}")
    expect(card(page, "Corpus")).to_contain_text(f"{language.loaded.report.tokens:,}")
    expect(card(page, "Settings")).to_contain_text("hierarchical")
    page.get_by_label("Model", exact=True).select_option(language.lm)
    expect(page.locator(".lead")).to_contain_text("Language model")


def test_a_neural_language_model_scores_and_has_a_loss_curve(visit, expect):
    page = visit(view="sentences", model="neural.wv", first="the cat")
    expect(page.locator(".token bdi")).to_have_text(["the", "cat", "(end of sentence)"])
    page.get_by_role("link", name="Model").click()
    expect(page.locator(".curve .cluster-0 circle")).to_have_count(2)


def test_two_models_stand_side_by_side(visit, expect, files):
    page = visit(view="compare")
    choose(page, "Word to compare", "cat")
    left, right = (
        words_of(wordvane.load_vectors(files[name]).nearest("cat", 15))
        for name in ("english.wv", "again.vec")
    )
    expect(page.locator(".word")).to_have_text(left + right)
    expect(page.locator(".ties path")).to_have_count(len({*left} & {*right}))
    page.get_by_label("Other model").select_option("中文.wv")
    choose(page, "Word to compare", "北京")
    expect(page.locator("section:first-child [role=alert]")).to_contain_text("'北京' is not among")
    expect(page.locator("section:last-child .word")).to_have_count(15)


def test_an_impossible_sentence_loses(visit, expect):
    page = visit(view="sentences", model="mle.wv", first="the cat saw mice", second="cat the")
    expect(page.locator(".verdict")).to_contain_text("first sentence wins: the other is impossible")


@pytest.mark.parametrize(
    ("state", "label", "meant"),
    [
        ({"word": "rabit"}, "Search", "rabbit"),
        ({"model": "中文.wv", "word": "世界被"}, "Search", "世界杯"),
        ({"view": "analogy", "a": "cat", "b": "Qeuen", "c": "dog"}, "Second word", "queen"),
        ({"view": "predict", "word": "cat", "target": "kign"}, "Word to reach", "king"),
        ({"view": "compare", "word": "kign"}, "Word to compare", "king"),
    ],
)
def test_a_suggestion_is_a_link_that_mends_its_field(visit, expect, state, label, meant):
    page = visit(**state)
    expect(page.get_by_role("alert").first).to_contain_text("is not among")
    page.locator(".chip", has_text=meant).first.click()
    expect(page.get_by_label(label, exact=True)).to_have_value(meant)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_suggestion_stays_text(visit, expect, markup):
    page = visit(model="odd.wv", word=markup[:-1])
    expect(page.locator(".chip").first).to_have_text(markup)
    expect(page.locator("main img")).to_have_count(0)


@pytest.mark.parametrize(
    ("view", "model"), [("analogy", "中文.wv"), ("predict", "中文.wv"), ("sentences", "中文-lm.wv")]
)
def test_a_chinese_model_has_chinese_examples(visit, expect, view, model):
    page = visit(view=view)
    page.get_by_label("Model", exact=True).select_option(model)
    for field in page.locator("main input").all()[:2]:
        expect(field).to_have_attribute("placeholder", re.compile("^[一-鿿]+$"))


@pytest.mark.parametrize(("first", "which"), [("hello", "either"), ("学生", "the second")])
def test_wholly_unknown_sentences_get_no_verdict(visit, expect, first, which):
    page = visit(view="sentences", model="中文-lm.wv", first=first, second="world")
    expect(page.locator(".verdict")).to_contain_text(f"knows no word of {which} sentence")


def test_small_probabilities_are_percentages_too(visit):
    script = "async shares => shares.map((await import('./dom.js')).percent)"
    shown = visit(view="model").evaluate(script, [0.5, 0.00028, 2.3e-7, 1e-30, 0])
    assert shown == ["50.0%", "0.028%", "0.000023%", "<0.0000001%", "0.00%"]


def test_the_huffman_path_leads_to_the_figure_in_the_list(visit, expect):
    page = visit(view="predict", model="subsampled.wv", word="king")
    row = card(page, "around a word").locator("a.row").first
    row.click()
    expect(page.locator(".leaf b")).to_have_text(row.locator(".word").inner_text())
    figure = row.locator(".figure").inner_text()
    expect(page.locator(".path + .hint")).to_contain_text(f"as in the list above, it is {figure}")


@pytest.mark.parametrize(
    ("state", "label"),
    [
        ({"view": "model"}, "Tokens dropped as rare"),
        ({"view": "predict", "word": "cat", "by": "association"}, "Times as likely"),
        ({"view": "sentences", "first": "the cat saw mice"}, "(end of sentence)"),
    ],
)
def test_figures_have_plain_labels(visit, expect, state, label):
    main = visit(**state).locator("main")
    expect(main).to_contain_text(label)
    expect(main).not_to_contain_text(re.compile("_share|nats|</s>", re.IGNORECASE))


def test_an_input_method_is_left_alone_until_it_has_chosen(visit, expect, require_chromium):
    require_chromium("an input method")
    page, asked = visit(model="中文.wv"), []
    page.route("**/api/complete?*", lambda route: (asked.append(route.request), route.continue_()))
    page.get_by_label("Search").focus()
    method = page.context.new_cdp_session(page)
    method.send("Input.imeSetComposition", {"text": "bei", "selectionStart": 3, "selectionEnd": 3})
    method.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter"})
    method.send("Input.insertText", {"text": "北"})
    expect(page.locator("li[role=option] bdi")).to_have_text(["北京"])
    page.unroute_all()
    assert not any("bei" in request.url for request in asked)
    assert "word=" not in page.url
    page.locator("li[role=option]").click()
    expect(page.locator("h1")).to_have_text("北京")


def test_markup_and_long_ids_stay_as_they_are(visit, expect, markup):
    page = visit(model="odd.wv", word=markup)
    expect(page.locator("h1")).to_have_text(markup)
    expect(page.locator(".map text").first).to_have_text(markup)
    page.get_by_role("link", name=str(2**62 + 1)).click()
    expect(page.locator(".bars .word", has_text=markup)).to_be_visible()
    page.get_by_label("Search").fill("<i")
    expect(page.locator("li[role=option]")).to_have_text([markup])
    expect(page.locator("main img")).to_have_count(0)
    page = visit(view="sentences", first=markup.replace(" ", "/"))
    expect(page.locator(".token.unknown bdi")).to_have_text(markup.replace(" ", "/"))


def test_long_ids_keep_their_digits_beside_the_huffman_path(visit, files):
    ids = list(map(str, wordvane.load(files["items.wv"]).vectors))
    page = visit(view="predict", model="items.wv", word=ids[0], target=ids[1])
    others = " · ".join(page.locator(".path .aside bdi").all_inner_texts()).split(" · ")
    assert sorted([*others, ids[1]]) == sorted(ids)
