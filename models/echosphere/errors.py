"""The library's exceptions."""


class InputError(ValueError):
    """Input that cannot be used. Nothing was changed. `row` counts from zero."""

    def __init__(self, cause: str, row: int | None = None) -> None:
        super().__init__(cause if row is None else f"row {row}: {cause}")
        self.cause = cause
        self.row = row


class LimitError(InputError):
    """Input past a stated limit."""


class SimilarLabelError(InputError):
    """A new class whose name differs from another's only in case or spacing."""

    def __init__(self, cause: str, row: int | None = None, known: str | None = None) -> None:
        super().__init__(cause, row)
        self.known = known  # the other's name


class ModelFileError(InputError):
    """A model file, snapshot or log entry that is damaged or of a newer format."""
