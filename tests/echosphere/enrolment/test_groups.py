from collections import Counter

import numpy as np
import pytest

from echosphere import InputError, Recognizer
from echosphere.enrolment import group_unknowns
from echosphere.enrolment.groups import MAX_TRACKS
from echosphere.profiles.simulator import Simulator

RADAR = Simulator(classes=6, seed=11)
KNOWN, STRANGERS = RADAR.names[:3], RADAR.names[3:]


@pytest.fixture(scope="module")
def recognizer():
    known = RADAR.echoes(2400, labels=KNOWN * 800)
    return Recognizer().fit(known.profiles, known.labels, known.aspects)


def purity(groups, labels):
    return sum(max(Counter(labels[rows]).values()) for rows in groups) / sum(map(len, groups))


def turn(label, start, end, seed=0):
    aspects = np.arange(start, end, 0.5)
    return RADAR.echoes(len(aspects), labels=label, aspects=aspects, seed=seed).profiles


def as_tracks(*parts):
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def test_groups_are_pure_fewer_than_the_tracks_and_free_of_known_aircraft(recognizer):
    seen = RADAR.tracks(60, 60)
    groups = group_unknowns(recognizer, seen.profiles, seen.tracks)
    rows = np.concatenate(groups)
    assert len(set(rows.tolist())) == len(rows) > 0.9 * np.isin(seen.labels, STRANGERS).sum()
    assert set(seen.labels[rows]) == set(STRANGERS)
    assert purity(groups, seen.labels) > 0.9
    assert len(groups) <= 15
    assert [len(rows) for rows in groups] == sorted(map(len, groups), reverse=True)


def test_noise_does_not_make_strangers_alike(recognizer):
    seen = RADAR.tracks(18, 100, labels=STRANGERS * 6, snr_db=12)
    groups = group_unknowns(recognizer, seen.profiles, seen.tracks)
    assert len(groups) >= 3
    assert purity(groups, seen.labels) > 0.9


def test_a_shared_aspect_links_tracks_and_a_track_links_unlike_aspects(recognizer):
    first, second = STRANGERS[:2]
    chain = turn(first, 0, 30), turn(first, 15, 50, seed=1), turn(first, 35, 65, seed=2)
    profiles, tracks = as_tracks(*chain, turn(second, 0, 30))
    groups = group_unknowns(recognizer, profiles, tracks)
    assert [set(tracks[rows].tolist()) for rows in groups] == [{0, 1, 2}, {3}]
    groups = group_unknowns(recognizer, profiles[tracks != 1], tracks[tracks != 1])
    assert len(groups) == 3


def test_a_track_that_jumps_to_a_stranger_leaves_its_known_part_behind(recognizer):
    profiles = np.concatenate([turn(KNOWN[0], 0, 20), turn(STRANGERS[0], 0, 40)])
    [rows] = group_unknowns(recognizer, profiles, "one")
    assert (rows < 40).sum() <= 4
    assert (rows >= 40).sum() >= 70


def test_echoes_without_tracks_are_grouped_and_their_number_is_bounded(recognizer):
    seen = RADAR.echoes(2000, labels=STRANGERS[:2] * 1000, seed=3)
    groups = group_unknowns(recognizer, seen.profiles)
    assert sum(map(len, groups)) == MAX_TRACKS
    assert len(groups[0]) >= 10
    assert purity(groups[:12], seen.labels) > 0.85


def test_an_empty_model_groups_everything():
    profiles, tracks = as_tracks(*(turn(STRANGERS[at // 2], 0, 20, seed=at) for at in range(4)))
    groups = group_unknowns(Recognizer(), profiles, tracks)
    assert [set(tracks[rows].tolist()) for rows in groups] == [{0, 1}, {2, 3}]


def test_no_echoes_known_echoes_and_copies_of_one(recognizer):
    assert group_unknowns(recognizer, np.empty((0, 256))) == []
    assert group_unknowns(recognizer, turn(KNOWN[0], 0, 30), "one") == []
    [rows] = group_unknowns(recognizer, np.repeat(turn(STRANGERS[0], 10, 10.5), 5, axis=0))
    assert rows.tolist() == [0, 1, 2, 3, 4]


def test_bad_input_names_its_row(recognizer):
    profiles = np.abs(turn(STRANGERS[0], 0, 5))
    profiles[3, 7] = np.nan
    with pytest.raises(InputError, match="row 3"):
        group_unknowns(recognizer, profiles)
