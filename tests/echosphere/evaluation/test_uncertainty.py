from itertools import product

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from echosphere.evaluation.uncertainty import auroc_gap, groups_of, paired_p_value, share_of


@pytest.mark.parametrize(("count", "total"), [(9, 9), (0, 5), (30, 200)])
def test_separate_echoes_get_wilsons_interval(count, total):
    share = share_of(np.arange(total) < count)
    expected = stats.binomtest(count, total).proportion_ci(method="wilson")
    assert (share.low, share.high) == pytest.approx(expected, abs=1e-9)


def test_intervals_cover_the_truth_when_the_looks_of_a_track_go_together():
    rng, groups, covered = np.random.default_rng(0), np.repeat(np.arange(20), 25), []
    for _ in range(400):
        hits = rng.random(len(groups)) < rng.beta(0.8, 0.2, 20)[groups]
        covered.append([s.low <= 0.8 <= s.high for s in (share_of(hits, groups), share_of(hits))])
    by_track, by_echo = np.mean(covered, axis=0)
    assert 0.92 < by_track < 0.99 and by_echo < 0.5


def test_a_few_scattered_hits_get_no_narrower_an_interval_than_none():
    groups = np.arange(91) * 20 // 91
    shares = [share_of(np.isin(np.arange(91), np.arange(n) * 9), groups) for n in range(6)]
    for ends in ([each.high for each in shares], [each.high - each.low for each in shares]):
        assert ends == sorted(ends)


def test_the_interval_of_a_gap_in_auroc_covers_the_truth_when_looks_go_together():
    rng, groups, covered = np.random.default_rng(0), np.repeat(np.arange(40), 10), []
    is_known, apart = groups < 25, np.array([[1.0], [1.5]])
    truth = np.diff(stats.norm.cdf(apart[:, 0] / 2))[0]
    for _ in range(300):
        scores = apart * is_known + rng.normal(size=(2, 40))[:, groups] + rng.normal(size=(2, 400))
        found = [auroc_gap(*scores, is_known, each) for each in (groups, np.arange(400))]
        covered.append([abs(gap - truth) <= reach for gap, reach in found])
    by_track, by_echo = np.mean(covered, axis=0)
    assert 0.92 < by_track < 0.99 and by_echo < 0.8
    tied = scores.round()
    expected = roc_auc_score(is_known, tied[1]) - roc_auc_score(is_known, tied[0])
    assert auroc_gap(*tied, is_known, groups)[0] == pytest.approx(expected)


def test_the_paired_test_equals_trying_every_swap_and_mcnemars():
    rng = np.random.default_rng(0)
    for _ in range(20):
        first, second, groups = rng.random(60) < 0.4, rng.random(60) < 0.6, rng.integers(9, size=60)
        gains = np.bincount(groups, 1 * second - first, 9)
        sums = np.array(list(product((-1, 1), repeat=9))) @ gains
        expected = np.mean(np.abs(sums) >= abs(gains.sum()))
        assert paired_p_value(first, second, groups) == pytest.approx(expected)
        mcnemar = stats.binomtest((second & ~first).sum(), (second != first).sum()).pvalue
        assert paired_p_value(first, second, np.arange(60)) == pytest.approx(mcnemar)


def test_echoes_without_tracks_are_grouped_by_recording_or_else_in_runs():
    labels, files = np.repeat(["a", "b"], 100), np.repeat(["1", "2", "3"], [50, 50, 100])
    assert np.bincount(groups_of(labels, None, files)).tolist() == [50, 50, *[5] * 20]
