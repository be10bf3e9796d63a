"""Which files of a folder are recordings, and the class that each one's place gives it."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from echosphere.errors import InputError
from echosphere.files.formats import is_known
from echosphere.files.options import OptionError, ReadOptions

# Folders that divide a data set, and must not be taken for its classes.
_SIDES = {"train", "training", "test", "testing", "val", "valid", "validation"}
_ASIDE = re.compile("doc|fig|image|img|photo|pic|plot|script|code|src|result", re.IGNORECASE)
_MOST_FILES_NAMED = 5
_NEVER_DATA = re.compile(
    r"(readme|licen[cs]e|notes)(\..*)?|thumbs\.db|.*\.(png|jpe?g|gif|bmp|tiff?|svg|fig|pdf|docx?|"
    r"pptx?|md|rst|html?|py|ipynb|m|mlx|ini|cfg|toml|ya?ml|model)",
    re.IGNORECASE,
)


def recordings(
    folder: Path, options: ReadOptions, second_files: Collection[Path]
) -> tuple[list[Path], dict[str, str]]:
    """The files to read, relative to the folder and in natural order, and notes on them."""
    pattern = options.files
    read: list[Path] = []
    passed: list[Path] = []
    for place in sorted(_files(folder), key=_natural):
        if any((folder / place).resolve() == other.resolve() for other in second_files):
            continue
        wanted = place.match(pattern) if pattern else not _NEVER_DATA.fullmatch(place.name)
        if wanted and not pattern and not is_known(place):
            cause = f"{place.as_posix()} is of no known format"
            raise OptionError(cause, "files PATTERN; such as '*.csv', or '*' to read it as text")
        (read if wanted else passed).append(place)
    if not read:
        raise InputError("it holds no data files" + f" that match {pattern}" * bool(pattern))
    tops = sorted({place.parts[0] for place in read})
    # Pictures may have a folder of their own, but a class must not vanish for want of a reader.
    for place in [] if pattern else passed:
        if place.parent.name and (top := place.parts[0]) not in tops and not _ASIDE.search(top):
            cause = f"{top} holds no data files, only such as {place.as_posix()}"
            raise OptionError(cause, "files PATTERN; if it is no class")
    if _SIDES.issuperset(map(str.casefold, tops)) and options.class_per != "folder":
        cause = f"give one of its folders, such as {folder / tops[-1]}, or read them together"
        raise OptionError(cause, "class-per folder; for the folder that each file is in")
    named = ", ".join(place.as_posix() for place in passed[:_MOST_FILES_NAMED])
    named += f" and {more:,} more" if (more := len(passed[_MOST_FILES_NAMED:])) else ""
    notes = {"files": f"{len(read):,}, such as {read[-1]}"}
    return read, notes | ({"passed over": named} if passed else {})


def _files(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        here = Path(parent)
        # A link back to a folder above would never end.
        above = {each.resolve() for each in (here, *here.parents)} if folders else set()
        folders[:] = [n for n in folders if not _is_hidden(n) and (here / n).resolve() not in above]
        yield from ((here / n).relative_to(folder) for n in names if not _is_hidden(n))


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__", "~$"))


def _natural(path: Path) -> list[str]:
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def class_of(path: Path, class_per: str | None) -> str | None:
    """The class that a file's path gives: `cart_03` for "file", and `cart` for "prefix"."""
    prefix = re.sub(r"[-_ .(]*\d+\)?$", "", path.stem) or path.stem
    names = {"file": path.stem, "prefix": prefix, "folder": path.absolute().parent.name}
    return names.get(class_per or "")
