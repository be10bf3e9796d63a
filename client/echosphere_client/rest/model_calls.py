"""The calls that ask a model or change it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echosphere_client.decisions import Decisions, Detections
from echosphere_client.echoes import Name, Names, gather
from echosphere_client.errors import BadInput
from echosphere_client.rest.call import Call, Document, member, model_path, operation


def _update(name: str, tail: str, key: str | None) -> Call[Document]:
    return Call[Document]("POST", model_path(name, tail)).once(key)


class ModelCalls:
    """Profiles have shape (rows, cells), (cells,) or (rows, channels, cells), and may be complex.

    `cell_metres` declares their cell size. With `detect`, those that are learned from are long
    windows with one target each.

    A `key` makes a write safe to repeat from another process or after a restart. The client's
    own retries are safe without one.
    """

    @operation
    def models(self) -> Call[list[Document]]:
        """The name, version and backlog of each model."""
        return Call("GET", "/v1/models", member("models"))

    @operation
    def create(
        self, /, name: str, *, partitions: int | None = None, **settings: Any
    ) -> Call[Document]:
        """Make an empty model, unless one with these settings exists."""
        query = {"partitions": partitions}
        return Call[Document]("PUT", model_path(name), query=query).json(settings)

    @operation
    def describe(self, name: str) -> Call[Document]:
        """Version, settings, backlog, and each class's samples, frames and aspect gaps."""
        return Call("GET", model_path(name))

    @operation
    def delete(self, name: str) -> Call[None]:
        """Remove a model with its echoes, decisions and dead letters."""
        return Call("DELETE", model_path(name), lambda _: None)

    @operation
    def predict(
        self,
        name: str,
        profiles: ArrayLike,
        aspects: ArrayLike | None = None,
        tracks: Names | None = None,
        *,
        sensors: Names | None = None,
        ids: Names | None = None,
        snr_db: ArrayLike | None = None,
        times: ArrayLike | None = None,
        cell_metres: ArrayLike | None = None,
        top: int = 0,
        min_version: int | None = None,
    ) -> Call[Decisions]:
        """Decide now. Tracks last for this call. `min_version` gives read-your-writes."""
        query = {"layout": "columns", "min_version": min_version}
        echoes = gather(
            profiles,
            aspects=aspects,
            tracks=tracks,
            sensors=sensors,
            ids=ids,
            snr_db=snr_db,
            times=times,
            cell_metres=cell_metres,
            top=top,
        )
        return Call("POST", model_path(name, "/predict"), Decisions, query).echoes(echoes)

    @operation
    def detect(
        self,
        name: str,
        windows: ArrayLike,
        aspects: ArrayLike | None = None,
        tracks: Names | None = None,
        *,
        sensors: Names | None = None,
        ids: Names | None = None,
        times: ArrayLike | None = None,
        cell_metres: ArrayLike | None = None,
        top: int = 0,
        min_version: int | None = None,
    ) -> Call[Detections]:
        """Find each target in long range windows, and decide on it."""
        query = {"layout": "columns", "min_version": min_version}
        echoes = gather(
            windows,
            aspects=aspects,
            tracks=tracks,
            sensors=sensors,
            ids=ids,
            times=times,
            cell_metres=cell_metres,
            top=top,
        )
        return Call("POST", model_path(name, "/detect"), Detections, query).echoes(echoes)

    @operation
    def learn(
        self,
        name: str,
        profiles: ArrayLike,
        labels: Names | Name,
        aspects: ArrayLike | None = None,
        tracks: Names | None = None,
        *,
        cell_metres: ArrayLike | None = None,
        detect: bool = False,
        insist: bool = False,
        key: str | None = None,
    ) -> Call[Document]:
        """Learn labelled echoes as one update. The answer holds its `version`, and `created`.

        A new class that differs from another only in case or spacing needs `insist`.
        """
        echoes = gather(
            profiles,
            labels=labels,
            aspects=aspects,
            tracks=tracks,
            cell_metres=cell_metres,
            detect=detect,
        )
        call = _update(name, "/learn", key)
        call.query["insist"] = insist or None
        return call.echoes(echoes)

    @operation
    def learn_negatives(
        self,
        name: str,
        profiles: ArrayLike,
        *,
        cell_metres: ArrayLike | None = None,
        detect: bool = False,
        key: str | None = None,
    ) -> Call[Document]:
        """Learn echoes that belong to none of the classes, such as clutter."""
        echoes = gather(profiles, cell_metres=cell_metres, detect=detect, negative=True)
        return _update(name, "/learn", key).echoes(echoes)

    @operation
    def calibrate(
        self,
        name: str,
        profiles: ArrayLike,
        labels: Names | Name,
        aspects: ArrayLike | None = None,
        tracks: Names | None = None,
        *,
        cell_metres: ArrayLike | None = None,
        detect: bool = False,
        key: str | None = None,
    ) -> Call[Document]:
        """Measure the rejection threshold on a recording that the model has not learned."""
        echoes = gather(
            profiles,
            labels=labels,
            aspects=aspects,
            tracks=tracks,
            cell_metres=cell_metres,
            detect=detect,
        )
        return _update(name, "/calibrate", key).echoes(echoes)

    @operation
    def unlearn(
        self,
        name: str,
        *,
        version: int | None = None,
        label: Name | None = None,
        key: str | None = None,
    ) -> Call[Document]:
        """Remove the samples of one update, or a whole class."""
        return _update(name, "/unlearn", key).json({"version": version, "label": label})

    @operation
    def trade(self, name: str, rates: Sequence[float] | None = None) -> Call[Document]:
        """The share of unknown echoes that each false-reject rate would reject, as `trade`."""
        query = {"rate": None if rates is None else [float(rate) for rate in rates]}
        return Call("GET", model_path(name, "/trade"), query=query)

    @operation
    def configure(self, /, name: str, *, key: str | None = None, **settings: Any) -> Call[Document]:
        """Change settings as one update, such as `false_reject_rate=0.01`."""
        return Call[Document]("PATCH", model_path(name)).once(key).json(settings)

    @operation
    def learn_encoder(
        self, name: str, *, steps: int | None = None, key: str | None = None
    ) -> Call[Document]:
        """Train an encoder in the service, and wait for it. Other calls go on meanwhile."""
        path = model_path(name, "/learn-encoder")
        return Call[Document]("POST", path, query={"steps": steps}, slow=True).once(key)

    @operation
    def history(
        self, name: str, *, limit: int | None = None, before: int | None = None
    ) -> Call[Document]:
        """The latest `updates`, newest first, and the `oldest` version that a rollback reaches."""
        return Call("GET", model_path(name, "/history"), query={"limit": limit, "before": before})

    @operation
    def rollback(self, name: str, version: int, *, key: str | None = None) -> Call[Document]:
        """Make the model exactly what it was at `version`, as a new version."""
        return _update(name, "/rollback", key).json({"version": version})

    @operation
    def explain(
        self,
        name: str,
        profile: ArrayLike | None = None,
        aspect: float | None = None,
        *,
        id: Name | None = None,
        cell_metres: float | None = None,
    ) -> Call[Document]:
        """Why one profile, or the recent echo with this `id`, gets its decision.

        A profile is (cells,) or (channels, cells).
        """
        body: Document = {"id": id, "aspect": None if aspect is None else float(aspect)}
        if cell_metres is not None:
            body["cell_metres"] = float(cell_metres)
        if profile is not None:
            rows = gather(profile).profiles
            if rows.ndim == 2 and len(rows) > 1:
                rows = rows[None]
            if len(rows) != 1:
                raise BadInput(f"give one profile to explain, not {len(rows)}")
            if not np.isfinite(rows).all():
                raise BadInput("the profile holds NaN or infinity")
            body["profile"] = rows[0].real.tolist()
            body["imaginary"] = rows[0].imag.tolist() if np.iscomplexobj(rows) else None
        return Call[Document]("POST", model_path(name, "/explain")).json(body)

    @operation
    def export_model(self, name: str, version: int | None = None) -> Call[bytes]:
        """The model file, as `Recognizer.save` writes it, of the latest or an earlier version."""
        return Call("GET", model_path(name, "/export"), bytes, {"version": version})

    @operation
    def import_model(self, name: str, data: bytes, *, key: str | None = None) -> Call[Document]:
        """Make or replace a model from a model file."""
        return _update(name, "/import", key).binary(data)
