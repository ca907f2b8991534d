"""Writes docs/reference.md from the code: `uv run python docs/generate_reference.py`.

Signatures and types are read from the source, since what Python prints for them varies by version.
"""

import ast
import dataclasses
import functools
import importlib
import inspect
import re
import textwrap
import typing
from collections import defaultdict
from pathlib import Path

import wordvane
from wordvane.cli.main import COMMANDS, app
from wordvane.compat import gensim, install, kenlm, lmplz
from wordvane.compat.gensim.scripts import glove2word2vec
from wordvane.compat.sklearn import SentenceVectorizer
from wordvane.compat.word2vec_tool import Flags
from wordvane.lm.mixture import MixedModel
from wordvane.lm.neural.model import NeuralModel
from wordvane.text.phrases import Phrases

PAGE = Path(__file__).with_name("reference.md")

FUNCTIONS = """train train_lm prepare load load_vectors convert evaluate compare align mix
    limit_memory explore plot""".split()  # noqa: SIM905
CLASSES = [wordvane.Model, wordvane.Vectors, wordvane.LanguageModel, MixedModel, NeuralModel]
CLASSES += [wordvane.Corpus]

# Members that other modules of the package call, and programs should not.
INTERNAL = {
    "*": "to_record from_record score_stream distribution",
    "Model": "state observer checked_update",
    "Vectors": "sharing of_index of_vocabulary key_for transformed",
    "LanguageModel": "scorer piece_encoder probabilities_of read_streams as_backoff",
    "MixedModel": "fitted",
    "Corpus": "length require_tokens blocks sentence_end sample ids_at changed measured type_lines",
    "adapters": "Correlation Phrasegrams TransformedCorpus",
}
# Classes that are internal but for these members and the first line of their docstrings.
MOSTLY_INTERNAL = {
    "Tokenizer": "name tokenize normalize",
    "KeyTable": "find",
    "Phrases": "join",
    "Subwords": "",
    "ChosenSettings": "",
    "ChosenNeuralSettings": "",
}
# A title for each dataclass that declares options, in the order of the page.
GROUPS = {
    "Options": "Threads",
    "ReadingSettings": "Reading text",
    "PhraseSettings": "Listing phrases",
    "TextSettings": "Choosing the vocabulary",
    "Settings": "Training word vectors",
    "TrainOptions": "Starting from pretrained vectors",
    "LocalRunOptions": "Validation, checkpoints and the device",
    "RunOptions": "Training on several machines",
    "LanguageModelSettings": "Training a language model",
    "NeuralSettings": "Training a neural language model",
    "MemoryOptions": "Memory for count models",
    "StorageOptions": "Storing count models",
    "HeldOutSettings": "Reading held-out text",
    "MixOptions": "Mixing language models",
    "GenerationSettings": "Sampling sentences",
    "DocumentSettings": "Scoring documents",
    "DocumentFileSettings": "Filtering files of documents",
    "LoadSettings": "Reading vector files",
    "SaveSettings": "Writing vector files",
    "ConversionSettings": "Converting vectors",
    "SubwordSettings": "Fitting subwords",
    "EvaluationSettings": "Evaluating vectors",
    "ComparisonSettings": "Comparing vectors",
    "ServerSettings": "Serving the explorer",
    "MapSettings": "Drawing a map",
    "PlotSettings": "Choosing the plot",
}
# What an option takes, by its annotation. Any other is described by its meaning alone.
VALUES = {
    "bool": "true or false",
    "int": "integer",
    "float": "number",
    "str": "text",
    "File": "path",
    "FileOrObject": "path or object",
    "Words": "path or list",
    "Columns": "text or list",
    "TokenizerChoice": "name, path or function",
    "Callable[..., object]": "function",
    "Sequence[int]": "integers",
    "Iterable[float]": "numbers",
    "Sequence[str | int]": "words",
}
SHARED_FLAGS = "--overwrite", "--json"
ADAPTERS = [gensim, gensim.models.word2vec, gensim.models.fasttext, gensim.models.keyedvectors]
ADAPTERS += [gensim.models.phrases, gensim.models.callbacks, gensim.utils, gensim.matutils]
ADAPTERS += [glove2word2vec, kenlm]

INTRODUCTION = """\
<!-- Generated from the code by docs/generate_reference.py. Edit the docstrings, not this page. -->

# Reference

Look up any public name, option or command here. Functions and commands share their options, so each
option is described once, under [Options](#options). A *key* is a word or an integer item id."""
ABOUT_RESULTS = "Calls return these. Those marked as named tuples can also be unpacked."
ABOUT_OPTIONS = """\
In Python, an option is a keyword argument. As a flag it has hyphens, so `min_count=5` is
`--min-count 5`, and `center=True` and `center=False` are `--center` and `--no-center`. A default of
`None` leaves the option off or leaves the choice to wordvane; a trained model's `settings` show
what was chosen. If an option is in two of a call's groups, the later group describes it."""
ABOUT_COMMANDS = """\
A command exits with status 0 if it succeeds, 1 for an error in its input, 2 for one in its usage,
and 130 after Ctrl-C. These flags mean the same wherever a command has them:"""
ABOUT_ADAPTERS = """\
The adapters have their peers' names and arguments, and [Switching](switching.md) lists the
differences."""


# Reading the source


@functools.cache
def syntax(module):
    return ast.parse(inspect.getsource(importlib.import_module(module)))


@functools.cache
def statements(cls):
    """Each attribute and method that a class's own body declares, as (its node, its docstring)."""
    body, found = definition(cls).body, {}
    for node, after in zip(body, [*body[1:], None], strict=True):
        match node, after:
            case ast.FunctionDef(name), _:  # the last of some overloads is the real one
                found[name] = node, ast.get_docstring(node) or ""
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = node, inspect.cleandoc(text)
            case ast.AnnAssign(ast.Name(name)), _:
                found[name] = node, ""
    return found


def definition(thing):
    body = syntax(thing.__module__).body
    return next(node for node in body if getattr(node, "name", "") == thing.__name__)


@functools.cache
def look_up(name, module):
    """What a name in one of our modules stands for: a class, an alias's expression, or None."""
    for node in ast.walk(syntax(module)):
        match node:
            case ast.ClassDef() if node.name == name:
                return getattr(importlib.import_module(module), name, None), module
            case ast.Assign([ast.Name(target)], value) if target == name:
                return value, module
            case ast.ImportFrom(source, names) if source.startswith("wordvane"):
                if name in [each.name for each in names]:
                    return look_up(name, source)
    return None, module


def alternatives(node, module):
    """The sides of a union, through any aliases that `VALUES` does not know."""
    match node:
        case ast.BinOp(left, _, right):
            return alternatives(left, module) + alternatives(right, module)
        case ast.Name(name) if name not in VALUES:
            found, home = look_up(name, module)
            return alternatives(found, home) if isinstance(found, ast.expr) else [node]
    return [node]


def choices(node):
    is_literal = isinstance(node, ast.Subscript) and ast.unparse(node.value) == "Literal"
    values = getattr(node.slice, "elts", [node.slice]) if is_literal else []
    return [f"`{value.value}`" for value in values]


# Markdown


def link(title, text=None):
    anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
    return f"[{text or title}](#{anchor})"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = ([one_line(cell).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def one_line(text):
    return " ".join(text.split())


def listed(items, last="and"):
    *rest, final = items
    return f"{', '.join(rest)} {last} {final}" if rest else final


def spelt(value):
    return repr(value).replace("'", '"')


def prose(text, name):
    """A docstring, with NumPy's sections as lists."""
    if not text:
        raise SystemExit(f"{name} is public, so it needs a docstring, or a place in INTERNAL")
    text = re.sub(r"(?m)^(\w+)\n-+$", r"\1:\n", text)
    return re.sub(r"(?m)^(\w[\w, ]*)\n    ", r"- `\1`: ", text)


class Reference:
    """Collects the results and the options that each section meets, for the later sections."""

    def __init__(self):
        self.errors = [getattr(wordvane, name) for name in wordvane.__all__ if "Error" in name]
        self.results = [Phrases]  # `load` returns it
        self.takers = defaultdict(list)
        self.shared_flags = {}

    def page(self):
        functions = [getattr(wordvane, name) for name in FUNCTIONS]
        sections = {
            "Functions": [part for each in functions for part in self.function(each)],
            "Models and corpora": [part for each in CLASSES for part in self.class_(each)],
            "Results": [ABOUT_RESULTS],
            "Errors": [part for each in self.errors[::-1] for part in self.class_(each)],
            "Commands": self.commands(),
            "Options": [],
            "Adapters": self.adapters(),
        }
        # Describing one result may add another to the list.
        results = {each.__name__: self.class_(each) for each in self.results}
        sections["Results"] += [part for name in sorted(results) for part in results[name]]
        sections["Options"] = self.options()
        contents = [
            [link(title), ", ".join(link(part[4:]) for part in parts if part.startswith("### "))]
            for title, parts in sections.items()
        ]
        body = [part for title, parts in sections.items() for part in (f"## {title}", *parts)]
        parts = INTRODUCTION, table(["Section", "Entries"], contents), *filter(None, body)
        return "\n\n".join(parts) + "\n"

    # Python

    def function(self, function, prefix="wordvane."):
        node, name = definition(function), function.__name__
        text = prose(ast.get_docstring(node), name)
        return [f"### {name}", *self.call(prefix + name, name, node, function.__module__, text)]

    def call(self, name, title, node, module, text, owner=None):
        """A signature, the docstring, the choices of any argument that has some, and options."""
        namespace, arguments, notes = vars(importlib.import_module(module)), node.args, []
        defaults = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults

        def spell(pairs):
            for argument, default in pairs:
                if argument.arg in ("self", "cls", "make"):
                    continue
                kinds = alternatives(argument.annotation, module)
                if len(kinds) == 1 and not all(each in text for each in choices(kinds[0])):
                    notes.append(f"`{argument.arg}` is {listed(choices(kinds[0]), 'or')}.")
                value = default and f"={spelt(eval(ast.unparse(default), namespace))}"
                yield argument.arg + (value or "")

        parts = [*spell(zip(arguments.args, defaults, strict=True))]
        keywords = [*spell(zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True))]
        decorators = [each for each in node.decorator_list if "with_options" in ast.unparse(each)]
        if decorators:
            settings = namespace[decorators[0].args[0].id]
            parts.append("**options")
            notes.append(
                self.taken(title, settings, [f.name for f in dataclasses.fields(settings)])
            )
        elif arguments.vararg or keywords:
            parts += ["*" + (arguments.vararg.arg if arguments.vararg else ""), *keywords]
        result = self.type_of(node.returns, module, owner)
        returns = "" if result in ("None", "") else f" → {result}"
        return [f"`{name}({', '.join(parts)})`{returns}", text, *notes]

    def type_of(self, node, module, owner):
        """An annotation without its aliases, and with links. Empty where it says nothing."""
        again = functools.partial(self.type_of, module=module, owner=owner)
        match node:
            case ast.Constant(str(text)):
                return again(ast.parse(text, mode="eval").body)
            case ast.BinOp(left, _, right):
                return " or ".join(filter(None, (again(left), again(right))))
            case ast.Subscript() if choices(node):
                return listed(choices(node), "or")
            case ast.Subscript(ast.Name("list" | "tuple" | "Sequence") as kind, items):
                item = again(getattr(items, "elts", [items])[0])
                return kind.id.lower() + (item and f" of {item}")
            case ast.Subscript(ast.Name("dict")):
                return "dict"
            case ast.Attribute(attr="ndarray") | ast.Name("Matrix"):
                return "array"
            case ast.Name("Key"):
                return "key"
            case ast.Name("Any" | "Loaded") | ast.Subscript():
                return ""
            case ast.Name(name):
                found, home = (owner, module) if name == "Self" else look_up(name, module)
                if isinstance(found, ast.expr):
                    return self.type_of(found, home, owner)
                if found and found not in (*CLASSES, *self.results):
                    self.results.append(found)
                return link(found.__name__) if found else name
        return ast.unparse(node)

    def class_(self, cls):
        title = cls.__name__
        parts = [f"### {title}", prose(ast.get_docstring(definition(cls)), title)]
        if title in MOSTLY_INTERNAL:
            parts[-1] = parts[-1].partition("\n")[0]
        if hasattr(cls, "_fields"):
            parts[-1] += " A named tuple."
        attributes, methods = [], []
        for name, (node, text, module) in public_members(cls).items():
            full = f"{title}.{name}"
            if name == "__init__":
                parts += self.call(title, title, node, module, prose(text, full))
            elif isinstance(node, ast.AnnAssign):
                attributes.append((name, self.type_of(node.annotation, module, cls), text))
            elif any("property" in ast.unparse(each) for each in node.decorator_list):
                attributes.append((name, self.type_of(node.returns, module, cls), text))
            else:
                is_static = "classmethod" in map(ast.unparse, node.decorator_list)
                call = self.call(
                    full if is_static else name, full, node, module, prose(text, full), cls
                )
                methods += [f"#### {full}", *call]
        lines = (
            f"- `{name}`{kind and f' ({kind})'}{text and f': {one_line(text)}'}"
            for name, kind, text in attributes
        )
        return [*parts, "\n".join(lines), *methods]

    # Options

    def taken(self, title, settings, names, spell="`{}`".format):
        """Links to the groups that hold some options of a dataclass."""
        groups = defaultdict(list)
        for name in names:
            groups[next(base for base in settings.__mro__ if name in declared(base))].append(name)
        links = []
        for group in sorted(groups, key=place):
            self.takers[group].append(title)
            # One that another group declares again is still there.
            left_out, some = [name for name in declared(group) if name not in names], groups[group]
            word, shown = ("only", some) if len(some) < len(left_out) else ("not", left_out)
            note = f" ({word} {', '.join(map(spell, shown))})" if left_out else ""
            links.append(link(GROUPS[group.__name__]) + note)
        return f"Options: {'; '.join(links)}." if links else ""

    def options(self):
        parts = [ABOUT_OPTIONS]
        for group in sorted(self.takers, key=place):
            fields = {field.name: field for field in dataclasses.fields(group)}
            rows = [
                [
                    f"`{name}`",
                    values(fields[name], node, group),
                    f"`{spelt(fields[name].default)}`",
                    prose(text, name),
                ]
                for name, (node, text) in declared(group).items()
            ]
            takers = listed([link(title, f"`{title}`") for title in self.takers[group]])
            parts += [f"### {GROUPS[group.__name__]}", f"For {takers}."]
            parts.append(table(["Option", "Value", "Default", "Meaning"], rows))
        return parts

    # Commands

    def commands(self):
        parts = [part for path in command_paths(app) for part in self.command(path)]
        return [ABOUT_COMMANDS, table(["Flag", "Meaning"], self.shared_flags.items()), *parts]

    def command(self, path):
        title = " ".join(["wordvane", *path])
        if usage := {"word2vec": Flags.usage, "lmplz": lmplz_usage}.get(path[0]):
            return [f"### {title}", COMMANDS[path[0]][1], f"```text\n{usage()}\n```"]
        return [f"### {title}", *self.parsed_command(title, app.parse_commands(path)[1][-1])]

    def parsed_command(self, title, command):
        usage, optional, rows, names, bases = [title], [], [], [], []
        for argument in command.assemble_argument_collection(parse_docstring=True):
            field, meaning = argument.field_info, argument.parameter.help
            flags = [name for name in argument.names if name not in argument.negatives]
            if flags == ["*"]:
                bases.append(typing.get_args(argument.hint)[0])
            elif argument.keys:
                names += argument.keys if argument.parse else ()
            elif flags[0] in SHARED_FLAGS:
                optional.append(f"[{flags[0]}]")
                self.shared_flags[f"`{flags[0]}`"] = meaning
            else:
                if field.kind != field.KEYWORD_ONLY:
                    is_list = field.kind == field.VAR_POSITIONAL or "list[" in str(argument.hint)
                    flags = [field.name.upper() + "..." * is_list]
                    usage.append(flags[0] if argument.required else f"[{flags[0]}]")
                elif argument.required:
                    usage.append(f"{flags[-1]} {field.name.upper()}")
                if options := argument.get_choices():
                    meaning += f" Give {listed([f'`{each}`' for each in options], 'or')}."
                flags += [name for name in argument.negatives if name.startswith("--no-")]
                has_default = field.default not in (field.empty, None, False, "")
                default = f"`{spelt(field.default)}`" if has_default else ""
                rows.append([", ".join(f"`{flag}`" for flag in flags), default, meaning])
        optional[:0] = ["[OPTIONS]"] if names or any("-" in row[0] for row in rows) else []
        both = type("Both", tuple(bases), {})
        text = inspect.getdoc(command.default_command).partition("\n\nParameters\n")[0]
        return [
            f"`{' '.join(usage + optional)}`",
            text,
            table(["Argument", "Default", "Meaning"], rows) if rows else "",
            self.taken(title, both, names, lambda name: f"`--{name.replace('_', '-')}`"),
        ]

    def adapters(self):
        rows = [[f"`{each.__name__}`", ", ".join(adapter_names(each))] for each in ADAPTERS]
        name, cls = "SentenceVectorizer", SentenceVectorizer
        node, text = statements(cls)["__init__"][0], prose(inspect.getdoc(cls), name)
        return [
            "### gensim and kenlm",
            ABOUT_ADAPTERS,
            table(["Module", "Names"], rows),
            *self.function(install, "wordvane.compat."),
            f"### {name}",
            *self.call(f"{cls.__module__}.{name}", name, node, cls.__module__, text),
        ]


def public_members(cls):
    """Without those that a class's entry inherits from another entry."""
    found, above = {}, [base for base in cls.__mro__[1:] if base in CLASSES]
    hidden = f"{INTERNAL['*']} {INTERNAL.get(cls.__name__, '')}".split()
    for base in cls.__mro__:
        if base.__module__.startswith("wordvane"):
            for name, (node, text) in statements(base).items():
                is_constructor = name == "__init__" and text
                is_public = not name.startswith("_") or is_constructor
                is_inherited = any(
                    hasattr(each, name) or name in statements(each) for each in above
                )
                if is_public and name not in hidden and not is_inherited:
                    found.setdefault(name, (node, text, base.__module__))
    only = MOSTLY_INTERNAL.get(cls.__name__)
    return found if only is None else {name: found[name] for name in only.split()}


def declared(cls):
    """The options that a dataclass itself declares."""
    if not cls.__module__.startswith("wordvane.settings"):
        return {}
    fields = {field.name for field in dataclasses.fields(cls)}
    return {name: found for name, found in statements(cls).items() if name in fields}


def place(group):
    if group.__name__ not in GROUPS:
        raise SystemExit(f"{group.__name__} declares options, so it needs a title in GROUPS")
    return list(GROUPS).index(group.__name__)


def values(field, node, group):
    """What an option takes: its kinds, its range and its choices."""
    limits, found = field.metadata.get("limits", {}), []
    least, most = limits.get("least"), limits.get("most")
    bounds = ["> 0"] if limits.get("positive") else [] if least is None else [f"≥ {least:,}"]
    bounds += [] if most is None else [f"≤ {most:,}"]
    span = f"from {least:,} to {most:,}" if None not in (least, most) else " and ".join(bounds)
    for kind in alternatives(node.annotation, group.__module__):
        if (name := ast.unparse(kind)) in VALUES:
            found.append(VALUES[name] + (f" {span}" if span and name in ("int", "float") else ""))
        found += choices(kind)
    return listed(found, "or") if found else ""


def command_paths(parent, path=()):
    for name in parent:
        if not name.startswith("-"):
            child = parent[name]
            yield from [[*path, name]] if child.default_command else command_paths(child, [name])


def lmplz_usage():
    """argparse's own help varies with the Python version and the terminal."""
    lines = ["Usage: wordvane lmplz -o ORDER [FLAG]... [CORPUS]", ""]
    for action in lmplz.parser()._actions:
        if action.option_strings and action.option_strings[0] not in lmplz.REFUSED:
            start = f"  {', '.join(action.option_strings):<23}"
            lines += textwrap.wrap(
                action.help % (), 100, initial_indent=start, subsequent_indent=" " * len(start)
            )
    return "\n".join(lines)


def adapter_names(module):
    """The classes and functions that a module defines or lists."""
    defined = [
        name
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", "") == module.__name__
    ]
    names = dict.fromkeys([*defined, *getattr(module, "__all__", ())])
    return [
        f"`{name}`"
        for name in names
        if not name.startswith("_") and name not in INTERNAL["adapters"].split()
    ]


if __name__ == "__main__":
    PAGE.write_text(Reference().page(), "utf-8", newline="\n")
