"""How a measured table gets into the docs. The words around it are written by hand."""

import re
from pathlib import Path

from benchmarks.figures import TARGET, markdown

DOCS = Path(__file__).parents[1] / "docs" / "measurements"


def publish(name: str, printed: str, docs: Path = DOCS) -> None:
    """Put the tables in `printed` between `<!-- name -->` and `<!-- end -->`, on whichever page
    has them. Targets, empty columns and any line that is not a table's stay in the terminal."""
    tables = re.findall(r"(?:^\|.*\|$\n?)+", printed, re.MULTILINE)
    if not tables:
        raise ValueError(f"{name} printed no table")
    block = "\n" + "\n\n".join(map(_for_readers, tables)) + "\n\n"
    place = re.compile(rf"(?<=<!-- {re.escape(name)} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    for page in sorted(docs.glob("*.md")):
        text, found = place.subn(lambda _: block, page.read_text("utf-8"), count=1)
        if found:
            page.write_text(text, "utf-8")
            return
    raise ValueError(f"no page in {docs} has <!-- {name} --> and <!-- end -->")


def _for_readers(table: str) -> str:
    head, _, *rows = (
        [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in table.splitlines()
    )
    kept = [n for n, title in enumerate(head) if title != TARGET and any(row[n] for row in rows)]
    return markdown([head[n] for n in kept], ([row[n] for n in kept] for row in rows))
