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


def test_a_tracks_score_is_a_fading_mean_of_independent_looks():
    model, spread_out = trained(), echoes(400, 2, KNOWN[0]).profiles
    single = model.recognize(spread_out)
    calibration = model._model.calibration
    plain = np.abs(single.score - calibration.threshold) < 3 * calibration.spread
    rows = np.flatnonzero(plain & (single.nearest == KNOWN[0]))
    rows = rows[np.argsort(np.abs(np.cos(np.radians(single.aspect[rows]))))][
        [0, len(rows) // 2, -1]
    ]
    found = model.recognize(spread_out[rows], tracks="t").track_score
    np.testing.assert_allclose(found[0], single.score[rows[0]], atol=1e-5)
    expected = np.average(single.score[rows], weights=[0.85**2, 0.85, 1])
    np.testing.assert_allclose(found[2], expected, atol=1e-5)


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
