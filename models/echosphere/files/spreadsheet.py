"""Text in a CSV file that a spreadsheet must not run as a formula."""

import re

# Text that already starts with apostrophes before a sign gets one more, so that it reads back.
_FORMULA = re.compile(r"(?!-\d+\Z)'*\s*[=+\-@]|'*[\t\r]")
# At the start of a line, the last three would make it a remark.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^ *[#%!]')


def csv_field(text: str) -> str:
    """`text` as one field: behind an apostrophe if it looks like a formula, quoted if need be."""
    if _FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def are_safe(texts: list[str]) -> bool:
    """A quick sign that `csv_field` would change none of them."""
    return "".join([text[:1] for text in texts]).isalnum() and not _NEEDS_QUOTES.search(
        "".join(texts)
    )


def unguard(text: str) -> str:
    """Undo the apostrophe that `csv_field` adds."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text
