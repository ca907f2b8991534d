"""A pickle's content as inert data. Nothing that it names is imported or called.

Python's own unpickler is not safe even with `find_class` replaced: a few bytes make it allocate
gigabytes for its memo, or hash a tuple that is nested deeply enough to crash it. This parser never
hashes, compares or walks what it builds, so its time and memory are linear in the file's size.
"""

import math
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

# A value can be referenced without limit, so all copies may total only this times the file's size.
MAX_EXPANSION = 4
MAX_KEY_BITS = 64  # longer integers can be chosen so that all their hashes collide
MAX_NAME = 200
DTYPE = re.compile(r"[biuf][1248]|O[48]|[US][1-9]\d{0,5}")
# Callables whose arguments are kept unread: generators, and what callbacks often hold.
IGNORED_CALLS = re.compile(
    r"numpy\.random\.[\w.]+|datetime\.\w+|pathlib\.[\w.]+|logging\.getLogger"
)

SHORT_TEXT, MEMOIZE, LONG_PUT, SHORT_GET, BYTE, STOP = b"\x8c\x94rhK."
RUN_TEXTS, RUN_BYTES = 16, 1 << 14
# The entries of a dictionary whose keys were seen before, with values of two or four bytes.
RUNS = {
    ord("M"): (re.compile(rb"(?s)(?:j....M..){8,}+"), np.dtype("u1,<u4,u1,<u2")),
    ord("J"): (re.compile(rb"(?s)(?:j....J....){8,}+"), np.dtype("u1,<u4,u1,<i4")),
}
UINT32, INT32, UINT16, UINT64, FLOAT = map(struct.Struct, ["<I", "<i", "<H", "<Q", ">d"])


class RefusedError(ValueError):
    """Valid pickle data that does not belong in a gensim model."""


@dataclass(frozen=True, slots=True, eq=False)
class Name:
    """A class or a function, such as `numpy.dtype`."""

    path: str


class PyDict:
    """A dictionary, as a list of alternating keys and values."""

    __slots__ = ("entries",)

    def __init__(self) -> None:
        self.entries: list[Any] = []


@dataclass(slots=True, eq=False)
class Instance:
    """An object that is never instantiated: its class's name, its arguments and its state."""

    path: str
    arguments: tuple[Any, ...]
    state: Any = None


class Parsed(NamedTuple):
    value: Any
    values: "Values"


class Values:
    """Turns parsed data into Python's and NumPy's values, within a budget."""

    def __init__(self, size: int) -> None:
        self._left = MAX_EXPANSION * size

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise RefusedError("far more data than its size allows")

    def sequence(self, value: Any) -> list[Any]:
        if isinstance(value, Instance):
            return list(self.array(value).ravel().tolist())
        self.spend(len(expect(value, list | tuple)))
        return list(value)

    def keys(self, values: list[Any]) -> list[Any]:
        """Text, integers and None, which are safe to hash and compare. Bytes become text."""
        kinds = set(map(type, values))
        if unsupported := kinds - {str, int, bytes, type(None)}:
            raise RefusedError(
                f"a key that is {_type_name(unsupported.pop())}, not text or an integer"
            )
        if int in kinds and any(type(v) is int and v.bit_length() > MAX_KEY_BITS for v in values):
            raise RefusedError(f"an integer key of over {MAX_KEY_BITS} bits")
        return (
            [self.text(v) if type(v) is bytes else v for v in values] if bytes in kinds else values
        )

    def text(self, value: Any) -> str:
        self.spend(len(expect(value, str | bytes)))
        return value if isinstance(value, str) else value.decode(errors="backslashreplace")

    def dictionary(self, value: Any) -> dict[Any, Any]:
        self.spend(len(entries := expect(value, PyDict).entries))
        return dict(zip(self.keys(entries[::2]), entries[1::2], strict=True))

    def array(self, value: Any) -> np.ndarray:
        """A view of the pickle's bytes, or an array of objects that are still unconverted."""
        if expect(value, Instance).path == "numpy._frombuffer":
            data, kind, shape, order = value.arguments[:4]
        elif value.path == "numpy._reconstruct":
            _, shape, kind, is_fortran, data = expect(value.state, tuple)
            order = "F" if is_fortran else "C"
        else:
            raise RefusedError(f"{value.path!r} in place of an array")
        self.spend(len(data) + len(expect(shape, tuple)[:3]))
        if len(shape) > 2 or any(expect(length, int) < 0 for length in shape):
            raise RefusedError("an array that is not a vector or a matrix")
        if (dtype := self._dtype(kind)).hasobject:
            flat = np.fromiter(expect(data, list), object, len(data))
        else:
            flat = np.frombuffer(data.encode() if isinstance(data, str) else data, dtype)
        if dtype.kind == "U":  # NumPy would not check the code points
            str(flat.astype(dtype.newbyteorder("<")).tobytes(), "utf-32-le")
        if len(flat) != math.prod(shape) or max(shape, default=0) > max(len(flat), 1 << 16):
            raise ValueError("an array does not match its shape")
        return flat.reshape(shape, order="F" if order == "F" else "C")

    def scalar(self, kind: Any, data: Any) -> Any:
        expect(data, str | bytes)
        if isinstance(kind, Instance) and kind.arguments[:1] == ("U0",):
            return ""
        state = 1, (), kind, False, data
        return self.array(Instance("numpy._reconstruct", (), state)).item()

    def plain(self, value: Any, depth: int = 0) -> Any:
        """Numbers, text and arrays, and containers of those. Anything else is refused."""
        self.spend(1)
        if depth > 20:
            raise RefusedError("data that is nested over 20 deep")
        if isinstance(value, str | bytes):
            self.spend(len(value) // 64)
        if isinstance(value, str | bytes | int | float | None):
            return value
        if isinstance(value, list | tuple):
            return type(value)(self.plain(each, depth + 1) for each in value)
        if isinstance(value, PyDict):
            return {k: self.plain(each, depth + 1) for k, each in self.dictionary(value).items()}
        if isinstance(value, Name) or not value.path.startswith("numpy._"):
            raise RefusedError(repr(value.path))
        if (array := self.array(value)).dtype.hasobject:
            items = (self.plain(each, depth + 1) for each in array.flat)
            return np.fromiter(items, object, array.size).reshape(array.shape)
        return array.astype(array.dtype.newbyteorder("="), order="C")

    def _dtype(self, value: Any) -> np.dtype:
        code, order = expect(value, Instance).arguments[0], value.state[1]
        if value.path != "numpy.dtype" or not DTYPE.fullmatch(expect(code, str)):
            raise RefusedError("an array of something other than numbers or text")
        return np.dtype("O" if code[0] == "O" else (">" if order == ">" else "<") + code)


def expect(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"{_type_name(type(value))} is out of place")
    return value


def _type_name(kind: type) -> str:
    names = {Name: "a function", PyDict: "a dictionary", Instance: "an object", int: "an integer"}
    return names.get(kind, f"a {kind.__name__}")


def parse(data: Any) -> Parsed:
    """`data` is bytes or a mapped file, with a pickle of protocol 2 to 5."""
    parser = _PickleParser(data)
    try:
        return Parsed(parser.run(), parser.values)
    except (IndexError, struct.error) as error:
        raise ValueError("its pickle ends too early") from error


class _PickleParser:
    """The pickle machine, whose operations `pickletools` documents.

    Each operation takes the position after its code, and returns that of the next code.
    """

    def __init__(self, data: Any) -> None:
        self.data, self.values = data, Values(len(data))
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: list[Any] = []

    def run(self) -> Any:
        data, stack, memo, operations = self.data, self.stack, self.memo, self._operations()
        at, uint32 = 0, UINT32.unpack_from
        # The commonest operations are written out here, since a call costs as much as they do.
        while (code := data[at]) != STOP:
            if code == SHORT_GET:
                stack.append(memo[data[at + 1]])
                at += 2
            elif code == MEMOIZE:
                memo.append(stack[-1])
                at += 1
            elif code == LONG_PUT and uint32(data, at + 1)[0] == len(memo):
                memo.append(stack[-1])
                at += 5
            elif code == BYTE:
                stack.append(data[at + 1])
                at += 2
            else:
                at = operations[code](at + 1)
        (value,) = stack
        return value

    def _operations(self) -> list[Callable[[int], int]]:
        data, stack = self.data, self.stack
        byte = struct.Struct("B")

        def number(layout: struct.Struct, use: Callable[[Any], object]) -> Callable[[int], int]:
            unpack, size = layout.unpack_from, layout.size

            def operation(at: int) -> int:
                use(unpack(data, at)[0])
                return at + size

            return operation

        def sized(layout: struct.Struct, convert: Callable[[bytes], Any]) -> Callable[[int], int]:
            def operation(at: int) -> int:
                end: int = at + layout.size + layout.unpack_from(data, at)[0]
                if end > len(data):
                    raise IndexError
                stack.append(convert(data[at + layout.size : end]))
                return end

            return operation

        def making(make: Callable[..., Any], count: int | None = 0) -> Callable[[int], int]:
            """Replaces the last `count` values, or all since the mark, by what is made of them."""

            def operation(at: int) -> int:
                start = self.marks.pop() if count is None else len(stack) - count
                if start < 0:
                    raise IndexError
                stack[start:] = [make(stack[start:])]
                return at

            return operation

        def adding(
            add: Callable[[Any, list[Any]], None], count: int | None
        ) -> Callable[[int], int]:
            """Moves those values into the one below them."""

            def operation(at: int) -> int:
                if (start := self.marks.pop() if count is None else len(stack) - count) < 1:
                    raise IndexError
                add(stack[start - 1], stack[start:])
                del stack[start:]
                return at

            return operation

        known = {
            b"\x80": number(byte, _check_protocol),
            b"\x95": lambda at: at + 8,  # a frame's length, which only serves buffering
            b"\x98": lambda at: at,  # a buffer is read-only
            b"(": self._mark,
            b"N": making(lambda _: None),
            b"\x88": making(lambda _: True),
            b"\x89": making(lambda _: False),
            b"M": number(UINT16, stack.append),
            b"J": number(INT32, stack.append),
            b"G": number(FLOAT, stack.append),
            b"I": self._decimal,
            b"\x8a": sized(byte, lambda raw: int.from_bytes(raw, "little", signed=True)),
            b"\x8c": self._short_texts,
            b"X": sized(UINT32, _text),
            b"\x8d": sized(UINT64, _text),
            b"U": sized(byte, _python_2_text),
            b"T": sized(UINT32, _python_2_text),
            b"C": sized(byte, bytes),
            b"B": sized(UINT32, bytes),
            b"\x8e": sized(UINT64, bytes),
            b"\x96": sized(UINT64, bytes),
            b"q": number(byte, self._memo_put),
            b"r": number(UINT32, self._memo_put),
            b"j": self._memo_get,
            b")": making(tuple),
            b"\x85": making(tuple, 1),
            b"\x86": making(tuple, 2),
            b"\x87": making(tuple, 3),
            b"t": making(tuple, None),
            b"]": making(list),
            b"\x8f": making(list),  # a set
            b"\x91": making(list, None),  # a frozenset
            b"}": making(lambda _: PyDict()),
            b"a": adding(_extend, 1),
            b"e": adding(_extend, None),
            b"\x90": adding(_extend, None),
            b"s": adding(_update, 2),
            b"u": adding(_update, None),
            b"c": self._name,
            b"\x93": making(lambda parts: _named(*parts), 2),
            b"\x81": making(lambda parts: Instance(*_call(*parts)), 2),
            b"R": making(lambda parts: self._result(*_call(*parts)), 2),
            b"b": adding(_set_state, 1),
        }
        return [known.get(bytes([code]), self._unknown) for code in range(256)]

    def _unknown(self, at: int) -> int:
        raise ValueError(f"byte {at:,} is not part of a pickle that gensim writes")

    def _mark(self, at: int) -> int:
        self.marks.append(len(self.stack))
        return at

    def _memo_put(self, place: int) -> None:
        if place == 1 and not self.memo:  # Python 2 counts from 1
            self.memo.append(None)
        if place != len(self.memo):
            raise ValueError("its pickle's references are out of order")
        self.memo.append(self.stack[-1])

    def _memo_get(self, at: int) -> int:
        """One value that was seen before, or a whole run of `key_to_index`."""
        pattern, layout = RUNS.get(self.data[at + 4], (None, None))
        if pattern is None or not (run := pattern.match(self.data, at - 1)):
            self.stack.append(self.memo[UINT32.unpack_from(self.data, at)[0]])
            return at + 4
        pairs = np.frombuffer(run[0], layout)
        entries: list[Any] = [None] * (2 * len(pairs))
        entries[::2] = map(self.memo.__getitem__, pairs["f1"].tolist())
        entries[1::2] = pairs["f3"].tolist()
        self.stack += entries
        return run.end()

    def _short_texts(self, at: int) -> int:
        """One text, or a whole run of them: `index_to_key`, or words with small counts."""
        data, stack, memo, in_a_row = self.data, self.stack, self.memo, 0
        while True:
            end: int = at + 1 + data[at]
            stack.append(text := data[at + 1 : end].decode("utf-8", "surrogatepass"))
            if data[end] != MEMOIZE:
                return end
            memo.append(text)
            if (code := data[end + 1]) == BYTE and data[end + 3] == SHORT_TEXT:
                stack.append(data[end + 2])
                at, in_a_row = end + 4, 0
            elif code != SHORT_TEXT:
                return end + 1
            elif (in_a_row := in_a_row + 1) % RUN_TEXTS:
                at = end + 2
            else:
                at = self._many_texts(end + 2)

    def _many_texts(self, at: int) -> int:
        """Decodes a run of short strings at once, as far as their lengths match the opcodes."""
        block = np.frombuffer(bytearray(self.data[at : at + RUN_BYTES]), np.uint8)
        ends = np.flatnonzero((block[:-1] == MEMOIZE) & (block[1:] == SHORT_TEXT))
        starts = np.concatenate([[0], ends + 2])[:-1]
        if not (count := int(np.append(starts + 1 + block[starts] == ends, False).argmin())):
            return at
        ends, starts = ends[:count], starts[:count]
        block[starts] = block[ends] = block[ends + 1] = 0
        joined = block[1 : ends[-1]].tobytes()
        if joined.count(0) != 3 * (count - 1):  # a text holds a zero byte
            return at
        texts = _text(joined).split("\0\0\0")
        self.stack += texts
        self.memo += texts
        return at + int(ends[-1]) + 2

    def _line(self, at: int) -> tuple[str, int]:
        end = at + self.data[at : at + MAX_NAME].index(b"\n")
        return self.data[at:end].decode(), end + 1

    def _decimal(self, at: int) -> int:
        digits, at = self._line(at)
        self.stack.append(int(digits))
        return at

    def _name(self, at: int) -> int:
        module, at = self._line(at)
        name, at = self._line(at)
        self.stack.append(_named(module, name))
        return at

    def _result(self, path: str, arguments: tuple[Any, ...]) -> Any:
        """The inert value that replaces a call."""
        if path in ("numpy._reconstruct", "numpy._frombuffer", "numpy.dtype"):
            return Instance(path, arguments)
        if path == "numpy.scalar":
            return self.values.scalar(*arguments)
        if path == "_codecs.encode" and arguments[1:2] == ("latin1",):  # bytes, in protocol 2
            self.values.spend(len(text := expect(arguments[0], str)))
            return text.encode("latin-1")
        if path == "builtins.bytes" and not arguments:
            return b""
        if path in ("builtins.set", "builtins.frozenset"):
            return expect(arguments[0], list) if arguments else []
        # Python 3.4 misnamed the module of defaultdict.
        if path in ("collections.defaultdict", "UserString.defaultdict", "collections.OrderedDict"):
            return PyDict()
        if path == "collections.Counter":
            return expect(arguments[0], PyDict)
        if IGNORED_CALLS.fullmatch(path):
            return Instance(path, arguments)
        raise RefusedError(f"a call of {path!r}")


def _check_protocol(protocol: int) -> None:
    if not 2 <= protocol <= 5:
        raise ValueError(f"its pickle has protocol {protocol}")


def _text(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogatepass")


def _python_2_text(raw: bytes) -> str | bytes:
    """It may be a name, a word in UTF-8, or an array's numbers."""
    return raw.decode() if raw.isascii() else raw


def _named(module: Any, name: Any) -> Name:
    """The same name under every version of Python and NumPy."""
    module, name = expect(module, str)[:MAX_NAME], expect(name, str)[:MAX_NAME]
    module = re.sub(r"^numpy\._?core\.(multiarray|numeric)$", "numpy", module)
    return Name(f"{'builtins' if module == '__builtin__' else module}.{name}")


def _call(function: Any, arguments: Any) -> tuple[str, tuple[Any, ...]]:
    return expect(function, Name).path, expect(arguments, tuple)


def _extend(target: Any, values: list[Any]) -> None:
    expect(target, list).extend(values)


def _update(target: Any, entries: list[Any]) -> None:
    if len(entries) % 2:
        raise ValueError("a key has no value")
    expect(target, PyDict).entries += entries


def _set_state(target: Any, values: list[Any]) -> None:
    (expect(target, Instance).state,) = values
