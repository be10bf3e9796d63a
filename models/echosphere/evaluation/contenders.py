"""The recognizer, its peers and the toolbox's methods behind one way of being tried."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.evaluation.features import features_of
from echosphere.evaluation.frame_svms import FrameSVMs
from echosphere.evaluation.methods import METHODS, Method
from echosphere.files.batch import Batch
from echosphere.recognition.decisions import Decisions
from echosphere.recognition.recognizer import Recognizer
from echosphere.recognition.settings import Settings

RECOGNIZER = "recognizer"
FRAME_SVMS = "frame-ocsvm"


@dataclass(frozen=True)
class Answers:
    """A higher `familiarity` is more like a known class. Only the recognizer has the rest."""

    nearest: Array
    familiarity: Array | None = None
    decisions: Decisions | None = None
    model: Recognizer | None = None


# Takes echoes, and whether their familiarity is wanted even at a cost.
Answerer = Callable[[Batch, bool], Answers]


@dataclass(frozen=True)
class Contender:
    """A method in a trial. `train` takes labelled echoes and returns what answers for others."""

    name: str
    title: str
    train: Callable[[Batch], Answerer]
    can_reject: bool = True


def contenders(
    names: Sequence[str], settings: Settings, peers: bool = True, insist: bool = False
) -> list[Contender]:
    """The recognizer, then the methods named ("all" for every one), then the peers.

    Parameters
    ----------
    names : sequence of str
        Keys of `methods.METHODS`.
    settings : Settings
        The recognizer's. The others get the level and the position if it does.
    peers : bool
        Whether to add scikit-learn's methods.
    insist : bool
        Whether classes may differ only in case or spacing.

    Examples
    --------
    >>> [each.name for each in contenders(["kca"], Settings(), peers=False)]
    ['recognizer', 'kca']
    """
    known = {
        RECOGNIZER: _recognizer(settings, insist),
        FRAME_SVMS: _frame_svms(settings),
        **{name: _method(method, settings) for name, method in METHODS.items()},
    }
    names = [name.strip().casefold() for name in names]
    if strangers := [name for name in names if name not in (*known, "all")]:
        raise InputError(f"no method is called {strangers[0]!r}. Choose all, or {', '.join(known)}")
    if "all" in names:
        return list(known.values())
    beside = [FRAME_SVMS, *(name for name, method in METHODS.items() if method.peer)]
    return [known[name] for name in dict.fromkeys([RECOGNIZER, *names, *(beside * peers)])]


def recognized(model: Recognizer, echoes: Batch, along_tracks: bool = False) -> Decisions:
    """Aspects are withheld, and tracks unless asked for, as no other method can use them."""
    tracks = echoes.tracks if along_tracks else None
    return model.recognize(
        echoes.profiles, tracks=tracks, sensors=echoes.sensors, snr_db=echoes.snr
    )


def _recognizer(settings: Settings, insist: bool) -> Contender:
    def train(echoes: Batch) -> Answerer:
        assert echoes.labels is not None
        model = Recognizer(**settings.model_dump())
        model.fit(echoes.profiles, echoes.labels, echoes.aspects, echoes.tracks, insist=insist)

        def answer(echoes: Batch, _: bool) -> Answers:
            decisions = recognized(model, echoes)
            return Answers(np.asarray(decisions.nearest), decisions.score, decisions, model)

        return answer

    return Contender(RECOGNIZER, "Recognizer", train)


def _frame_svms(settings: Settings) -> Contender:
    def train(echoes: Batch) -> Answerer:
        assert echoes.labels is not None
        model = FrameSVMs(settings.frame_degrees, settings.seed)
        model.fit(features_of(echoes.profiles, settings), echoes.labels, echoes.aspects)
        return lambda echoes, _: Answers(*model.answer(features_of(echoes.profiles, settings)))

    return Contender(FRAME_SVMS, "OneClassSVM per frame, tuned", train)


def _method(method: Method, settings: Settings) -> Contender:
    def train(echoes: Batch) -> Answerer:
        model = method.build().fit(features_of(echoes.profiles, settings), echoes.labels)

        def answer(echoes: Batch, familiarity: bool) -> Answers:
            features = features_of(echoes.profiles, settings)
            score = method.familiarity if familiarity else None
            return Answers(model.predict(features), score(model, features) if score else None)

        return answer

    return Contender(method.name, method.title, train, method.familiarity is not None)
