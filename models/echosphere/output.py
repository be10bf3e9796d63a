"""Writing a file so that a failure, a full disk or a crash leaves the old one as it was."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from echosphere.errors import InputError


def check_output(path: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work is done, a place that cannot be written or that holds the input."""
    if path is None:
        return
    if path.is_dir():
        raise InputError(f"{path}: this is a folder, and a file name is needed")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: no such folder")
    if path.is_file() and any(
        given and given.exists() and path.samefile(given) for given in inputs
    ):
        raise InputError(f"{path}: this is also an input, and would be overwritten")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if all goes well."""
    check_output(path)
    if path.exists() and not path.is_file():
        yield path  # a pipe or a device, such as /dev/stdout
        return
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)) and error.strerror:
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
