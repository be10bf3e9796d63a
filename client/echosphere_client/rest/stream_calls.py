"""The calls on a model's streams."""

from urllib.parse import quote

from numpy.typing import ArrayLike

from echosphere_client.echoes import Names, gather
from echosphere_client.keys import checked_name
from echosphere_client.rest.call import Call, Document, member, model_path, operation


def acknowledgement(
    name: str, reader: str, cursor: str | None, expire_seconds: float | None
) -> Call[Document]:
    path = model_path(name, f"/readers/{quote(checked_name(reader, 'reader'))}")
    return Call[Document]("PUT", path).json({"cursor": cursor, "expire_seconds": expire_seconds})


class StreamCalls:
    @operation
    def send(
        self,
        name: str,
        profiles: ArrayLike,
        aspects: ArrayLike | None = None,
        tracks: Names | None = None,
        *,
        sensors: Names | None = None,
        ids: Names | None = None,
        labels: Names | None = None,
        snr_db: ArrayLike | None = None,
        times: ArrayLike | None = None,
        cell_metres: ArrayLike | None = None,
        detect: bool = False,
        negative: bool = False,
        top: int = 0,
        key: str | None = None,
    ) -> Call[list[str]]:
        """Put all of these echoes on the stream, or none, and return their ids.

        Each gets one decision or, with `detect`, one for each target in it. Labelled and negative
        echoes are then learned. A column may be one value for every row, and None or NaN in it
        means not given.

        Parameters
        ----------
        name : str
            The model.
        profiles : array of shape (rows, cells), (cells,) or (rows, channels, cells)
            Magnitudes or complex values, or signed values for a model of vectors.
        aspects, snr_db : arrays of shape (rows,), optional
            Hints, in degrees and decibels.
        tracks, sensors, labels : arrays of shape (rows,), optional
            Text or integers.
        ids, times : arrays of shape (rows,), optional
            They come back with the decisions. By default the service makes them. Times are seconds.
        cell_metres : float or array of shape (rows,), optional
            The length of a range cell, if it is not the model's.
        detect : bool
            Whether the rows are long windows, to be searched for targets.
        negative : bool
            Learn these as none of the classes.
        top : int
            How many of the best classes to list.
        key : str, optional
            Makes the call safe to repeat for an hour, even from another process.
        """
        given: Document = {"aspects": aspects, "tracks": tracks, "ids": ids, "labels": labels}
        call = Call("POST", model_path(name, "/echoes"), member("ids"), keyed=key is None)
        call.echoes(
            gather(
                profiles,
                sensors=sensors,
                snr_db=snr_db,
                times=times,
                cell_metres=cell_metres,
                detect=detect,
                negative=negative,
                top=top,
                **given,
            )
        )
        return call if key is None else call.once(key)

    @operation
    def cursor(self, name: str) -> Call[str]:
        """The end of the decision stream. Take it before sending, and read on from it."""
        return Call("GET", model_path(name, "/cursor"), member("cursor"))

    @operation
    def readers(self, name: str) -> Call[list[Document]]:
        """Each named reader's `name`, `cursor`, `lag_bytes` and `expire_seconds`."""
        return Call("GET", model_path(name, "/readers"), member("readers"))

    @operation
    def acknowledge(
        self,
        name: str,
        reader: str,
        cursor: str | None = None,
        *,
        expire_seconds: float | None = None,
    ) -> Call[Document]:
        """Move a named reader forward to a cursor, or to "now". Makes the reader if need be.

        Without a cursor, a new reader starts at the oldest decision that is kept. With
        `expire_seconds`, it is removed once it has neither read nor acknowledged for so long.
        """
        return acknowledgement(name, reader, cursor, expire_seconds)

    @operation
    def remove_reader(self, name: str, reader: str) -> Call[None]:
        """Stop keeping decisions for a named reader."""
        return Call("DELETE", model_path(name, f"/readers/{quote(reader, '')}"), lambda _: None)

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
    def discard_dead_letters(self, name: str, cursors: list[str] | None = None) -> Call[int]:
        """Drop dead letters, by default all, for good, and return how many."""
        path = model_path(name, "/dead-letters/discard")
        return Call("POST", path, member("discarded")).json({"cursors": cursors})

    @operation
    def readiness(self) -> Call[Document]:
        """Raises `Unavailable`, with the reason, unless the service is ready."""
        return Call("GET", "/readyz", retried=False)
