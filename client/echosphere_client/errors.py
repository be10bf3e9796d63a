"""What can go wrong in a call. The service raises these too, and sends them by `code`."""

from typing import Any, ClassVar


class ServiceError(Exception):
    """The root of every error. `row` counts from zero, and is None unless one row is at fault."""

    code: ClassVar[str] = "internal"
    status: ClassVar[int] = 500
    passes: ClassVar[bool] = False  # whether the same call may succeed a moment later

    def __init__(self, cause: str, row: int | None = None) -> None:
        super().__init__(cause if row is None else f"row {row}: {cause}")
        self.cause = cause
        self.row = row

    def body(self) -> dict[str, Any]:
        return {"error": self.code, "detail": str(self), "cause": self.cause, "row": self.row}


class BadInput(ServiceError):
    """Input that cannot be used. Nothing was changed."""

    code, status = "bad_input", 422


class LimitExceeded(BadInput):
    """Input past a stated limit."""

    code, status = "limit_exceeded", 413


class SimilarLabel(BadInput):
    """A new class whose name differs from that of the class `known` only in case or spacing."""

    code = "similar_label"

    def __init__(self, detail: str, row: int | None = None, known: str | None = None) -> None:
        super().__init__(detail, row)
        self.known = known

    def body(self) -> dict[str, Any]:
        return super().body() | {"known": self.known}


class Unauthorized(ServiceError):
    """The API key is missing or wrong."""

    code, status = "unauthorized", 401


class Forbidden(ServiceError):
    """The key may only read, or the Host or Origin is not allowed."""

    code, status = "forbidden", 403


class ModelNotFound(ServiceError):
    """No model has this name, or it was deleted meanwhile."""

    code, status = "model_not_found", 404

    @classmethod
    def named(cls, name: str) -> "ModelNotFound":
        return cls(f"there is no model named {name!r}")


class ReaderNotFound(ServiceError):
    """The model has no reader of this name."""

    code, status = "reader_not_found", 404


class UploadStalled(ServiceError):
    """The body of the call stopped arriving. Nothing was changed."""

    code, status, passes = "upload_stalled", 408, True


class Conflict(ServiceError):
    """The call contradicts what is stored."""

    code, status = "conflict", 409


class CursorExpired(ServiceError):
    """Decisions after the cursor are no longer kept."""

    code, status = "cursor_expired", 410


class BacklogFull(ServiceError):
    """Too many echoes are waiting, or a reader is too far behind. Nothing was accepted."""

    code, status, passes = "backlog_full", 429, True


class Unavailable(ServiceError):
    """The service or its storage cannot be reached. A write may or may not have happened."""

    code, status, passes = "unavailable", 503, True


class Misconfigured(Unavailable):
    """Storage that stays unusable until someone acts: a wrong password, or a newer format."""

    code, passes = "misconfigured", False


class StorageFull(Unavailable):
    """The disk or Redis is full. What was accepted before is kept."""

    code, status, passes = "storage_full", 507, False


def from_body(body: dict[str, Any]) -> ServiceError:
    """The inverse of `ServiceError.body`."""
    if body["error"] == SimilarLabel.code:
        return SimilarLabel(body["cause"], body["row"], body["known"])
    kinds = [ServiceError]
    for kind in kinds:
        if kind.code == body["error"]:
            return kind(body["cause"], body["row"])
        kinds.extend(kind.__subclasses__())
    return ServiceError(body["detail"])
