import re
from urllib.parse import unquote, urlsplit

from docs.pages import PAGES, ROOT, each_page
from wordvane.cli.main import app

PROJECT_PATH = re.compile(r"(?<!\S)(\.ci/\S+|[\w/]+\.(?:py|md|toml|lock)|\w[\w/]*/)(?!\S)")
PROJECT_FILES = [
    f"/{path.relative_to(ROOT).as_posix()}{'/' * path.is_dir()}"
    for pattern in ("*", ".ci/*", "benchmarks/**/*", "docs/**/*", "src/**/*", "tests/**/*")
    for path in ROOT.glob(pattern)
]


@each_page
def test_links_lead_somewhere(page):
    for link in map(urlsplit, page.links):
        if not link.scheme:
            target = (page.path.parent / unquote(link.path)).resolve() if link.path else page.path
            assert target.exists()
            if link.fragment:
                assert unquote(link.fragment) in PAGES[target].anchors


@each_page
def test_named_files_of_the_project_exist(page):
    """A name may leave out the folders that the text around it gives."""
    commands = [each.code for each in page.examples if each.language == "shell"]
    names = PROJECT_PATH.findall(" ".join(page.spans))
    names += re.findall(r"(?:\.ci|benchmarks|tests)/[\w./-]+", " ".join(commands))
    missing = [
        name
        for name in names
        if not any(file.endswith((f"/{name}", f"/{name}/")) for file in PROJECT_FILES)
    ]
    assert not missing


@each_page
def test_commands_and_flags_named_in_the_text_exist(page):
    for program, *words in filter(None, map(str.split, page.spans)):
        if program == "wordvane" and words and words[0][0].islower():
            names, apps, rest = app.parse_commands(words)
            assert names, f"there is no command {words[0]}"
            flags = {word for word in rest if word.startswith("--")} - {"--help"}
            if flags:
                arguments = apps[-1].assemble_argument_collection()
                assert flags <= {name for argument in arguments for name in argument.names}


def test_the_readme_lists_every_page():
    listed = {ROOT / link for link in PAGES[ROOT / "README.md"].links}
    assert PAGES.keys() - listed == {ROOT / "README.md"}
