"""What the commands show. Results go to standard output, and progress to standard error."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable

    from rich.console import Console
    from rich.table import Table


def printable(text: object) -> str:
    """Text from a file, with anything that would drive the terminal written out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: str, stderr: bool = False) -> None:
    console(stderr).print(printable(text), soft_wrap=True)


def say_facts(facts: Mapping[str, str], stderr: bool = False) -> None:
    width = max(map(len, facts), default=0)
    for name, fact in facts.items():
        say(f"  {name:<{width}}  {fact}", stderr)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], words: int = 1) -> "Table":
    """The first `words` columns are set left, and the figures after them right."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    made = Table(box=box.SIMPLE_HEAD)
    for number, column in enumerate(columns):
        made.add_column(column, justify="left" if number < words else "right", overflow="fold")
    for row in rows:
        made.add_row(*(Text(printable(value)) for value in row))
    return made


@contextmanager
def progress_bar(doing: str) -> Iterator["Callable[[float, str], None]"]:
    """Yields `show(share_done, detail)`. Until it is called, the bar pulses."""
    from rich import progress

    screen = console(stderr=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[detail]}", markup=False),
        console=screen,
        transient=True,
        redirect_stdout=False,
        disable=not screen.is_terminal,
    ) as bar:
        task = bar.add_task(printable(doing), total=None, detail="")
        yield lambda done, detail: bar.update(task, total=1, completed=done, detail=detail)
