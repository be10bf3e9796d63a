import numpy as np

from echosphere import Recognizer
from tests.support.aircraft import KNOWN, RADAR, STRANGER, echoes, trained


def looks(label, count, seed=0):
    return RADAR.tracks(1, count, labels=label, seed=seed).profiles


def test_known_tracks_are_recognized_and_a_stranger_is_unknown():
    flights = RADAR.tracks(40, 12, seed=3)
    decisions = trained().recognize(flights.profiles, tracks=flights.tracks)
    labels, states = flights.labels[-40:], decisions.track_state[-40:]
    known = labels != STRANGER
    assert (states[known] == "recognized").all()
    assert (decisions.track_nearest[-40:][known] == labels[known]).all()
    assert np.mean(states[~known] == "unknown") >= 0.5


def test_a_track_of_one_look_has_that_looks_verdict():
    asked = echoes(200, 2).profiles
    found = trained().recognize(asked, tracks=np.arange(200))
    usual = np.abs(found.score) < 2
    np.testing.assert_allclose(found.track_score[usual], found.score[usual], atol=0.01)
    assert (found.track_nearest == found.nearest).all()


def test_a_track_gives_its_aspect():
    flights = RADAR.tracks(20, 30, labels=KNOWN * 5, seed=3)
    found = trained().recognize(flights.profiles, tracks=flights.tracks).track_aspect[-20:]
    # The aircraft are nearly symmetric, so θ and −θ count alike.
    folded = np.degrees(np.arccos(np.cos(np.radians([found, flights.aspects[-20:]]))))
    assert np.median(np.abs(folded[0] - folded[1])) < 5
    plain = Recognizer().fit(echoes(400, 1).profiles, echoes(400, 1).labels)
    assert np.isnan(plain.recognize(flights.profiles, tracks=flights.tracks).track_aspect).all()


def test_the_tracks_of_an_unlearned_class_are_not_given_to_another():
    model, memory = trained(), {}
    flights = RADAR.tracks(20, 30, labels=KNOWN[2], seed=3)
    model.recognize(flights.profiles[:-20], tracks=flights.tracks[:-20], track_memory=memory)
    model.unlearn(label=KNOWN[2])
    last = {"profiles": flights.profiles[-20:], "tracks": flights.tracks[-20:]}
    after = model.recognize(**last, track_memory=memory)
    assert after.rejected.mean() > 0.8
    assert not (after.track_state[after.rejected] == "recognized").any()


def test_repeating_an_echo_decides_nothing_new():
    model, rng = trained(), np.random.default_rng(0)
    mixed = np.concatenate([echoes(200, 2).profiles, echoes(100, 2, STRANGER).profiles])
    undecided = mixed[model.recognize(mixed, tracks=np.arange(300)).track_state == "undecided"]
    assert len(undecided) > 20
    repeated = np.repeat(undecided, 100, axis=0)
    repeated = np.roll(repeated, 5, axis=1) * rng.uniform(0.1, 10, (len(repeated), 1))
    decisions = model.recognize(repeated, tracks=np.arange(len(repeated)) // 100)
    assert (decisions.track_state == "undecided").all()


def test_a_track_follows_a_change_of_target():
    flown = np.concatenate([looks(KNOWN[0], 300), looks(KNOWN[1], 30), looks(STRANGER, 30)])
    decisions = trained().recognize(flown, tracks=7)
    assert (decisions.track_nearest[299], decisions.track_state[299]) == (KNOWN[0], "recognized")
    assert (decisions.track_nearest[315], decisions.track_state[315]) == (KNOWN[1], "recognized")
    assert decisions.track_state[-1] != "recognized"


def test_memory_makes_any_batching_equal_one_call():
    model, flights, memory = trained(), RADAR.tracks(5, 20, seed=3), {}
    whole = model.recognize(flights.profiles, tracks=flights.tracks)
    parts = [
        model.recognize(flights.profiles[rows], tracks=flights.tracks[rows], track_memory=memory)
        for rows in np.array_split(np.arange(100), 37)
    ]
    assert (
        np.concatenate([part.track_score for part in parts]).tolist() == whole.track_score.tolist()
    )
    assert np.concatenate([part.track_code for part in parts]).tolist() == whole.track_code.tolist()


def test_an_idle_track_starts_afresh():
    model, flown = trained(), np.concatenate([looks(KNOWN[0], 10), looks(KNOWN[1], 1)])
    steady = model.recognize(flown, tracks="t", times=np.arange(11) * 59)
    paused = model.recognize(flown, tracks="t", times=[*range(10), 70])
    assert (steady.track_nearest[-1], paused.track_nearest[-1]) == (KNOWN[0], KNOWN[1])


def test_a_track_keeps_its_class_when_other_classes_come_and_go():
    model, memory = trained(), {}
    model.recognize(looks(KNOWN[2], 10), tracks="t", track_memory=memory)
    model.unlearn(label=KNOWN[0])
    after = model.recognize(looks(KNOWN[1], 1), tracks="t", track_memory=memory)
    assert (after.nearest[0], after.track_nearest[0]) == (KNOWN[1], KNOWN[2])


def test_echoes_without_a_track_and_uncalibrated_models_decide_no_track():
    few = Recognizer().fit(echoes(8, 1).profiles, echoes(8, 1).labels)
    decisions = few.recognize(echoes(8, 1).profiles[:3], tracks=["t", None, ""])
    assert decisions.track_state.tolist() == ["undecided", None, None]
    assert decisions.track_nearest.tolist() == [KNOWN[0], None, None]
