"""The progress bar on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextvars import ContextVar
from typing import Any, TypeVar

Block = TypeVar("Block", bound=Sized)

_shown: ContextVar[bool | None] = ContextVar("shown", default=False)


@contextlib.contextmanager
def showing_progress(shown: bool | None) -> Iterator[None]:
    """Lets the jobs inside draw a bar. None draws it if standard error is a terminal."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


class Bar:
    """`update` takes `completed` or `advance`, and a `description`."""

    def __init__(self, update: Callable[..., Any] = lambda **_: None) -> None:
        self.update = update

    def track(
        self, stage: str, blocks: Iterable[Block], rows: int, length: Callable[[Block], int] = len
    ) -> Iterator[Block]:
        """Passes blocks on. The stage, of `rows` rows in all, counts as 1 of the bar's total."""
        self.update(description=stage)
        for block in blocks:
            yield block
            self.update(advance=length(block) / max(rows, 1))


@contextlib.contextmanager
def progress_bar(total: float | None, done: float = 0, stage: str = "") -> Iterator[Bar]:
    """A bar with the time left, which is drawn only under `showing_progress`."""
    shown = _shown.get()
    if not (sys.stderr is not None and sys.stderr.isatty() if shown is None else shown):
        yield Bar()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    amounts = (TaskProgressColumn(), TimeRemainingColumn(), "left ") if total else ()
    with Progress(
        BarColumn(),
        *amounts,
        "{task.description}",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(stage, total=total, completed=done)  # type: ignore[arg-type]
        yield Bar(lambda **changes: bar.update(task, **changes))
