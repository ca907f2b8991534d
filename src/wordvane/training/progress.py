"""The progress bar."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

Report = Callable[[float, float], None]


@contextlib.contextmanager
def progress_bar(shown: bool | None, epochs: int, words: int, done: float) -> Iterator[Report]:
    """Gives a function to call with the epochs done, fractions included, and the loss."""
    if not (sys.stderr is not None and sys.stderr.isatty() if shown is None else shown):
        yield lambda epochs_done, loss: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    began, columns = time.monotonic(), (BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    console = Console(stderr=True)
    with Progress(
        *columns,
        "left  {task.description}",
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task("", total=epochs, completed=done)  # type: ignore[arg-type]

        def report(epochs_done: float, loss: float) -> None:
            speed = (epochs_done - done) * words / max(time.monotonic() - began, 1e-6)
            details = f"{speed / 1e6:.2f} M words/s  loss {loss:.3f}"
            bar.update(task, completed=epochs_done, description=details)

        yield report
