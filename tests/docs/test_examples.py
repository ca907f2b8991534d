import ast
import contextlib
import inspect

import pytest

import wordvane
from docs import stand_ins
from docs.pages import Example, Page, each_page
from docs.running import Network, pipelines, run_python, run_shell
from wordvane.cli.main import app
from wordvane.compat.word2vec_tool import Flags
from wordvane.explorer.server import Explorer

NETWORK = Network()
# What the README's test command does not install.
OPTIONAL = {"gensim", "pandas", "torch"}
TRAINING = {"wordvane.train", "wordvane.train_lm"}


@contextlib.contextmanager
def skipped_without_what_it_needs():
    try:
        yield
    except (ImportError, wordvane.WordvaneError) as error:
        missing = getattr(error.__cause__ or error, "name", None)
        if missing in OPTIONAL or "no installed font" in str(error):
            pytest.skip(str(error))
        raise


@each_page
def test_examples_run_in_order(page, subtests, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Explorer, "wait", lambda explorer: None)  # as if Ctrl-C came at once
    namespace = {"__name__": "__main__"}
    for example in page.examples:
        with subtests.test(line=example.line), NETWORK.barred(), skipped_without_what_it_needs():
            assert example.language in ("python", "shell")
            if example.reason_not_run:
                check_options(example)
                continue
            stand_ins.provide(example.code, tmp_path)
            if example.language == "python":
                run_python(example, page.path, namespace)
            else:
                run_shell(example)


def check_options(example):
    if example.language == "python":
        for node in ast.walk(ast.parse(example.code)):
            if isinstance(node, ast.Call) and (name := ast.unparse(node.func)) in TRAINING:
                known = inspect.signature(eval(name)).parameters.keys()
                assert {keyword.arg for keyword in node.keywords} <= known
        return
    for words in (words for commands in pipelines(example.code) for words in commands):
        launched = words[0] == "wordvane" or words[:2] == ["uv", "run"] or "=" in words[0]
        if launched and "wordvane" in words:
            arguments = words[words.index("wordvane") + 1 :]
            app.parse_args(arguments, exit_on_error=False, print_error=False)
            if arguments[0] == "word2vec":
                Flags.parse(arguments[1:])


def test_only_a_marked_example_is_held_back(tmp_path):
    path = tmp_path / "page.md"
    path.write_text("<!-- not run: slow -->\n```\none\n```\n\n```python\ntwo\n```\n", "utf-8")
    assert Page.read(path).examples == [
        Example("shell", "one\n", 3, "slow"),
        Example("python", "two\n", 7, None),
    ]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("shell", "wordvane train corpus.txt -o model.wv --dims 5"),
        ("shell", "uv run wordvane trian"),
        ("python", "wordvane.train('corpus.txt', dims=5)"),
    ],
)
def test_a_wrong_option_is_found_without_running(language, code):
    with pytest.raises(Exception, match=r"dims|trian"):
        check_options(Example(language, code, 1, "slow"))


def test_a_failed_command_or_another_value_than_shown_is_found():
    with pytest.raises(wordvane.WordvaneError, match="missing"):
        run_shell(Example("shell", "wordvane info missing.wv", 1, None))
    with pytest.raises(AssertionError, match="gives 'ab'"):
        run_python(Example("python", "'a' + 'b'  # 'ba'", 1, None), "page.md", {})


def test_only_this_machine_may_be_reached():
    """The hook is only told of these addresses; no socket is opened."""
    with NETWORK.barred():
        NETWORK.inspect("socket.connect", (None, ("127.0.0.1", 80)))
    with (
        pytest.raises(AssertionError, match="elsewhere"),
        NETWORK.barred(),
        contextlib.suppress(PermissionError),
    ):
        NETWORK.inspect("socket.getaddrinfo", ("elsewhere.invalid", 80))
