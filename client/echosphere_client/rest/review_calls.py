"""The calls on recent echoes: late labels, unknown targets, and how the model is doing."""

from typing import Any

import numpy as np

from echosphere_client.echoes import Name, Names
from echosphere_client.errors import BadInput
from echosphere_client.rest.call import Call, Document, model_path, operation


def _labels(
    name: str, kind: str, given: Any, labels: Any, insist: bool, key: str | None
) -> Call[Document]:
    names = np.asarray(given, object).ravel().tolist()
    each = np.asarray(labels, object).ravel().tolist()
    body = {kind: names, "labels": each if np.ndim(labels) else each * len(names), "insist": insist}
    return Call[Document]("POST", model_path(name, "/labels")).once(key).json(body)


class ReviewCalls:
    @operation
    def status(self, name: str) -> Call[Document]:
        """Rate, latency, backlog, drift and running accuracy, over all of the workers."""
        return Call("GET", model_path(name, "/status"))

    @operation
    def label(
        self,
        name: str,
        labels: Names | Name,
        *,
        ids: Names | Name | None = None,
        tracks: Names | Name | None = None,
        insist: bool = False,
        key: str | None = None,
    ) -> Call[Document]:
        """Score recent echoes and then learn them. `missing` lists what is no longer kept.

        Echoes that had another label are corrected. A new class that differs from another only in
        case or spacing needs `insist`.
        """
        if (ids is None) == (tracks is None):
            raise BadInput("give either ids or tracks")
        kind, given = ("ids", ids) if tracks is None else ("tracks", tracks)
        return _labels(name, kind, given, labels, insist, key)

    @operation
    def unknowns(self, name: str) -> Call[Document]:
        """Recent rejected echoes, in `groups` that seem to be one kind of target each."""
        return Call("GET", model_path(name, "/unknowns"))

    @operation
    def enrol(
        self,
        name: str,
        groups: list[str] | str,
        labels: Names | Name,
        *,
        insist: bool = False,
        key: str | None = None,
    ) -> Call[Document]:
        """Name groups, each given by its `group` member. A label may be new or known."""
        return _labels(name, "groups", groups, labels, insist, key)

    @operation
    def undo(
        self, name: str, version: int | None = None, *, key: str | None = None
    ) -> Call[Document]:
        """Take back the `label` or `enrol` call that made this version.

        Without a version it is the call that was made or redone last, so a repeat does nothing.
        """
        call = Call[Document]("POST", model_path(name, "/labels/undo"))
        return call.once(key).json({"version": version})

    @operation
    def redo(
        self, name: str, version: int | None = None, *, key: str | None = None
    ) -> Call[Document]:
        """Make the undone call that made this version stand again, or else the one undone last."""
        call = Call[Document]("POST", model_path(name, "/labels/redo"))
        return call.once(key).json({"version": version})
