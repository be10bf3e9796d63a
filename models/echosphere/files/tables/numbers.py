"""One cell of a table as a number or as text, however a person or a spreadsheet spelled it."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from echosphere.files.options import OptionError

_REAL = r"((\d+(\.\d*)?|\.\d+)(e[-+]?\d+|d[-+]\d+)?|inf(inity)?|nan)"
_COMPLEX = rf"(?P<complex>\(?[-+]?({_REAL} *(\+ *)?[-+] *)?{_REAL} ?[ij]\)?)"
_NUMBER = re.compile(rf"[-+]? *{_REAL}|{_COMPLEX}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '’])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_DOUBTFUL = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_CELLS_EXAMINED = 32


@dataclass(frozen=True)
class Spelling:
    """Only a number such as 1,234 needs the decimal mark. It is 1234 only if that is certain."""

    mark: str = "."
    is_certain: bool = False

    def number(self, cell: Any) -> complex | None:
        """The value of such as `1.5`, `1D+03`, `-Inf`, `1 234,5`, `1+2i` or `(1+2j)`."""
        if type(cell) is not str:
            return cell if type(cell) in (float, int) else None
        if "_" not in cell and (self.mark == "." or "." not in cell):
            try:
                return float(cell if self.mark == "." else cell.replace(",", "."))
            except ValueError:
                pass
        text = unicodedata.normalize("NFKC", cell).lower().replace("−", "-").strip()
        if grouped := _GROUPED.fullmatch(text):
            is_doubtful = _DOUBTFUL.fullmatch(text)
            if is_doubtful and grouped[1] != self.mark and not self.is_certain:
                return None
            text = text if is_doubtful and grouped[1] == self.mark else text.replace(grouped[1], "")
        if not (found := _NUMBER.fullmatch(text := text.replace(",", "."))):
            return None
        text = text.replace(" ", "").replace("+-", "-").replace("++", "+").replace("d", "e")
        return complex(text.strip("()")[:-1] + "j") if found["complex"] else float(text)


def spelling_of(cells: Iterable[Any], decimal: str | None, commas_separate: bool) -> Spelling:
    """As the user says, or else as the numbers that can be read in only one way show."""
    if decimal:
        return Spelling("," if decimal == "comma" else ".", is_certain=True)
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    marked = (t for t in texts if ("." in t or "," in t) and not _DOUBTFUL.fullmatch(t))
    numbers = (text for text in marked if Spelling().number(text) is not None)
    if marks := [_decimal_mark(text) for text in islice(numbers, _CELLS_EXAMINED)]:
        return Spelling(max(".,", key=marks.count))
    doubtful = next(filter(_DOUBTFUL.fullmatch, texts), "0.000")
    are_counts = sum(t.isdigit() and t[0] != "0" and len(t) < 4 for t in texts) > len(texts) / 8
    if are_counts and doubtful != "0.000" and not (commas_separate and "." in doubtful):
        cause = f"{doubtful} may have a decimal mark or a thousands separator"
        raise OptionError(cause, "decimal point", "decimal comma; to name the decimal mark")
    return Spelling(doubtful[-4])


def _decimal_mark(text: str) -> str:
    last, grouped = max(".,", key=text.rfind), _GROUPED.fullmatch(text)
    return ".,".replace(last, "") if grouped and not grouped[3] else last


def text_of(cell: Any) -> str:
    """A workbook has no integers, and class 3 must not become "3.0"."""
    if type(cell) is float and cell.is_integer():
        return str(int(cell))
    return str(cell).strip().replace("\n", " ")
