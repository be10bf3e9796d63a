import numpy as np
import pytest

from echosphere.errors import InputError
from echosphere.evaluation.splits import split
from echosphere.files.batch import Batch

ROWS = 1200
PROFILES = np.ones((ROWS, 8), np.float32)
LABELS = np.repeat(["a", "b", "c"], ROWS // 3)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("unit", "size"), [("tracks", 10), ("recordings", 100), ("tracks", 70)])
def test_no_group_is_divided_and_every_class_is_on_both_sides(unit, size, seed):
    groups = np.arange(ROWS) // size
    sides = split(Batch(PROFILES, LABELS, **{unit: groups}), seed=seed)
    assert sides.kept_whole == unit
    assert not set(groups[sides.train]) & set(groups[sides.test])
    assert set(LABELS[sides.train]) == set(LABELS[sides.test]) == {"a", "b", "c"}
    assert len(sides.train) + len(sides.test) == ROWS
    assert len(sides.test) / ROWS == pytest.approx(0.3, abs=0.1)


def test_without_groups_no_test_echo_is_next_to_a_training_echo_of_its_class():
    sides = split(Batch(PROFILES, LABELS))
    gaps = np.abs(sides.test[:, None] - sides.train)
    assert gaps[LABELS[sides.test, None] == LABELS[sides.train]].min() > 2
    assert len(sides.test) > 0.2 * ROWS


def test_a_class_with_one_track_is_cut_into_runs_and_the_split_says_so():
    tracks = np.where(LABELS == "a", 0, np.arange(ROWS) // 10)
    sides = split(Batch(PROFILES, LABELS, tracks=tracks))
    assert sides.kept_whole == "runs of consecutive echoes or tracks"
    assert "a" in LABELS[sides.train] and "a" in LABELS[sides.test]


def test_one_echo_of_each_class_cannot_be_split():
    with pytest.raises(InputError, match="too few"):
        split(Batch(PROFILES[:2], np.array(["a", "b"])))
