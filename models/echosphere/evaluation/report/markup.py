"""HTML from text. Whatever is passed as text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape


def tag(name: str, text: str, attributes: str = "") -> str:
    """An element that holds `text`."""
    return f"<{name}{attributes}>{escape(text)}</{name}>"


def section(title: str, note: str, body: str) -> str:
    """A heading and a note, both text, over the HTML in `body`."""
    return f"<section>{tag('h2', title)}{tag('p', note)}{body}</section>"


def table(head: Sequence[str], rows: Iterable[Sequence[str]], kind: str) -> str:
    """A table of text, in the CSS class `kind`. The first cell of a row names it."""
    body = (tag("th", name) + "".join(tag("td", cell) for cell in cells) for name, *cells in rows)
    return table_of_rows(head, (f"<tr>{row}</tr>" for row in body), kind)


def table_of_rows(head: Sequence[str], rows: Iterable[str], kind: str) -> str:
    """A table whose `rows` are HTML already."""
    titles = "".join(tag("th", title) for title in head)
    body = f"<thead><tr>{titles}</tr></thead><tbody>{''.join(rows)}</tbody>"
    return f'<table class="{kind}">{body}</table>'
