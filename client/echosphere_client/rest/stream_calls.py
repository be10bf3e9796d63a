"""The calls on a model's streams."""

from numpy.typing import ArrayLike

from echosphere_client.echoes import Names, gather
from echosphere_client.rest.call import Call, Document, member, model_path, operation


class StreamCalls:
    @operation
    def send(
        self,
        name: str,
        profiles: ArrayLike,
        aspects: ArrayLike | None = None,
        tracks: Names | None = None,
        *,
        ids: Names | None = None,
        labels: Names | None = None,
        snr_db: ArrayLike | None = None,
        negative: bool = False,
        top: int = 0,
        key: str | None = None,
    ) -> Call[list[str]]:
        """Put all of these echoes on the stream, or none, and return their ids.

        Each gets one decision. Labelled and negative echoes are then learned.
        """
        given: Document = {"aspects": aspects, "tracks": tracks, "ids": ids, "labels": labels}
        call = Call("POST", model_path(name, "/echoes"), member("ids"), keyed=key is None)
        call.echoes(gather(profiles, snr_db=snr_db, negative=negative, top=top, **given))
        return call if key is None else call.once(key)

    @operation
    def cursor(self, name: str) -> Call[str]:
        """The end of the decision stream. Take it before sending, and read on from it."""
        return Call("GET", model_path(name, "/cursor"), member("cursor"))

    @operation
    def dead_letters(
        self, name: str, *, after: str | None = None, limit: int | None = None
    ) -> Call[list[Document]]:
        """What was set aside, oldest first. Each letter's `cursor` can be given as `after`."""
        query = {"after": after, "limit": limit}
        return Call("GET", model_path(name, "/dead-letters"), member("dead_letters"), query)

    @operation
    def replay_dead_letters(self, name: str, cursors: list[str] | None = None) -> Call[int]:
        """Put dead letters, by default all, back on the stream, and return how many."""
        path = model_path(name, "/dead-letters/replay")
        return Call("POST", path, member("replayed")).json({"cursors": cursors})

    @operation
    def readiness(self) -> Call[Document]:
        """Raises `Unavailable`, with the reason, unless the service is ready."""
        return Call("GET", "/readyz", retried=False)
