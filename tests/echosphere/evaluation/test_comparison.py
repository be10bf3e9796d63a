import numpy as np
import pytest

from echosphere import InputError, Recognizer
from echosphere.evaluation import compare
from echosphere.profiles.simulator import Simulator

RADAR = Simulator(classes=4, cells=128)


@pytest.fixture(scope="module")
def models():
    """One of two aircraft, and the same after learning a third. None knows the fourth."""
    two, third = (
        RADAR.echoes(1000, labels=RADAR.names[:2] * 500),
        RADAR.echoes(500, labels=RADAR.names[2]),
    )
    before = Recognizer().fit(two.profiles, two.labels, two.aspects)
    return before, before.copy().partial_fit(third.profiles, third.labels, third.aspects)


def test_the_figures_are_those_of_predict(models):
    flight = RADAR.tracks(80, 4, seed=1)
    found = compare(*models, flight.profiles, flight.labels, tracks=flight.tracks)
    wanted = np.where(flight.labels == RADAR.names[3], "unknown", flight.labels)
    decisions = (model.recognize(flight.profiles, tracks=flight.tracks) for model in models)
    a, b = (np.where(each.rejected, "unknown", each.nearest) == wanted for each in decisions)
    whole = found.decided
    assert (whole.a, whole.b) == (a.mean(), b.mean())
    assert (whole.gained, whole.lost) == ((b & ~a).sum(), (a & ~b).sum())
    assert (found.only_a, found.only_b, found.neither) == ([], ["aircraft-02"], ["aircraft-03"])
    assert (whole.verdict, found.classes[2].verdict, found.groups) == ("better", "better", 80)
    assert [part.total for part in found.parts] == [160, 160, 80, 40]
    swapped = compare(*models[::-1], flight.profiles, flight.labels, tracks=flight.tracks)
    assert (swapped.decided.verdict, swapped.decided.p_value) == ("worse", whole.p_value)


def test_a_few_long_tracks_prove_nothing(models):
    flight = RADAR.tracks(3, 100, labels=RADAR.names[2], seed=1)
    whole = compare(*models, flight.profiles, flight.labels, tracks=flight.tracks).decided
    assert whole.gained > 150 and (whole.p_value, whole.verdict) == (0.25, "unclear")


def test_labels_may_be_numbers_or_missing():
    known, test = RADAR.echoes(400), RADAR.echoes(40, seed=1)
    model = Recognizer().fit(known.profiles, np.arange(400) % 4 * 5)
    labels = np.r_[np.arange(36) % 4 * 5.0, [np.nan] * 4]
    found = compare(model, model, test.profiles, labels)
    assert [each.name for each in found.classes] == ["0", "5", "10", "15"] and not found.neither
    assert (found.decided.total, found.decided.verdict) == (36, "same")
    assert compare(Recognizer(), model, test.profiles, labels).decided.a == 0
    with pytest.raises(InputError, match="no echo has a label"):
        compare(model, model, test.profiles, None)
    with pytest.raises(InputError, match="expected 40 labels"):
        compare(model, model, test.profiles, labels[:5])
