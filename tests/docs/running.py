"""Running an example in this process, where kernels load once and the network can be barred."""

import ast
import contextlib
import doctest
import io
import ipaddress
import re
import shlex
import sys
from pathlib import Path
from unittest import mock

from wordvane.cli.main import app

# A comment that quotes a value, such as `# ['a', ...]`, is what the line must give.
SHOWN_VALUE = re.compile(r".*?  # (\[.*'.*\]|'.*')")


def run_python(example, page, namespace):
    source = "\n" * (example.line - 1) + example.code  # so that a traceback names the page's line
    for statement in ast.parse(source, page).body:
        shown = SHOWN_VALUE.fullmatch(source.splitlines()[statement.end_lineno - 1])
        if shown and isinstance(statement, ast.Expr):
            value = repr(eval(compile(ast.Expression(statement.value), page, "eval"), namespace))
            fits = doctest.OutputChecker().check_output(shown[1], value, doctest.ELLIPSIS)
            assert fits, f"line {statement.lineno} shows {shown[1]} and gives {value}"
        else:
            exec(compile(ast.Module([statement], []), page, "exec"), namespace)


def pipelines(code):
    """For each line of a shell example, the words of each of its commands."""
    for line in code.replace("\\\n", " ").splitlines():
        if words := shlex.split(line, comments=True):
            commands = [[]]
            for word in words:
                if word == "|":
                    commands.append([])
                else:
                    commands[-1].append(word)
            yield commands


def run_shell(example):
    for commands in pipelines(example.code):
        text = ""
        for words in commands:
            *command, sign, target = words if ">" in words else [*words, None, None]
            text = _output_of(command, text)
            if sign:
                Path(target).write_text(text, "utf-8")


def _output_of(command, text):
    program, *arguments = command
    if program == "echo":
        return " ".join(arguments) + "\n"
    assert program == "wordvane", f"only wordvane and echo are run; mark the example with {program}"
    standard_input = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    output = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with mock.patch("sys.stdin", standard_input), contextlib.redirect_stdout(output):
        app(arguments, exit_on_error=False, print_error=False)
    output.flush()
    return output.buffer.getvalue().decode()


class Network:
    """Refuses every address but this machine's own while `barred` is in force."""

    def __init__(self):
        self._refused = None
        sys.addaudithook(self.inspect)  # a hook cannot be taken off again

    @contextlib.contextmanager
    def barred(self):
        self._refused = refused = []
        try:
            yield
        finally:
            self._refused = None
        assert not refused, f"reached for {refused}"  # even if the example caught the refusal

    def inspect(self, event, arguments):
        if self._refused is None:
            return
        if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
            host = arguments[1][0]
        elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
            host = arguments[0]
        else:
            return
        with contextlib.suppress(ValueError):
            if host in (None, "localhost") or ipaddress.ip_address(host).is_loopback:
                return
        self._refused.append(host)
        raise PermissionError(f"an example may not reach {host}")
