"""The compiled search against a slow and obvious one."""

import numpy as np
import pytest
from sklearn.svm import OneClassSVM

from echosphere import Recognizer
from echosphere.recognition.model.bank import prepare
from echosphere.recognition.search.distance import shift_distances
from echosphere.recognition.search.ranking import search_all, search_shortlist
from tests.support.aircraft import echoes, stored, trained


def unit(rows, floor=0.0):
    floored = np.maximum(rows.astype(float), floor)
    return floored / np.linalg.norm(floored, axis=-1, keepdims=True)


def aligned(query, samples, stride=1):
    """Each sample at its best shift, and its distance there."""
    shifted = np.stack([np.roll(samples, step * stride, axis=1) for step in range(-3, 4)], 1)
    distances = ((shifted - query) ** 2).sum(axis=2)
    return shifted[np.arange(len(samples)), distances.argmin(axis=1)], distances.min(axis=1)


@pytest.mark.parametrize(("cells", "stride"), [(64, 1), (75, 1), (300, 2), (40, 0)])
@pytest.mark.parametrize("contrast", [1, 1e-3])
def test_shift_distances(cells, stride, contrast):
    features = np.zeros((40, -(-cells // 16) * 16), np.float32)
    features[:, :cells] = 1 + contrast * np.random.default_rng(0).random((40, cells))
    features[20:, :cells] = np.roll(features[:20, :cells], 2 * stride, axis=1) + 0.1 * contrast
    rows = unit(features[:, :cells])
    expected = np.array([aligned(row, rows, stride)[1] for row in rows])
    # At low contrast rounding can pick another shift, which is wrong by that rounding at most.
    found = shift_distances(features, features, cells, stride)
    np.testing.assert_allclose(found, expected, atol=6e-7)


@pytest.mark.parametrize("spoil", [np.float64, np.asfortranarray, lambda rows: rows[:, :20].copy()])
def test_arrays_that_a_pointer_would_misread_are_refused(spoil):
    good = np.ones((4, 32), np.float32)
    for pair in ((spoil(good), good), (good, spoil(good))):
        with pytest.raises(TypeError, match="C-ordered float32"):
            shift_distances(*pair, 20, 1)


def test_the_exhaustive_search_finds_the_cosine_to_each_centre():
    bank = trained(400, noise="off")._model.bank
    queries, gamma = prepare(bank, np.abs(echoes(5, 2).profiles)), bank.space.gamma
    log_cosines = search_all(bank.packed, queries, 0.6)[1]
    for at, (_, frame) in enumerate(bank.frames()):
        rows = unit(frame.features)
        norm = np.sqrt(frame.alpha @ np.exp(gamma * (2 * rows @ rows.T - 2)) @ frame.alpha)
        kernels = np.exp([-gamma * aligned(query, rows)[1] for query in unit(queries.features)])
        expected = np.log(kernels @ frame.alpha / norm)
        np.testing.assert_allclose(log_cosines[:, at], expected, atol=1e-3)


@pytest.mark.parametrize("snr_db", [30.0, 10.0])
def test_the_exhaustive_search_finds_the_nearest_sample_of_each_class(snr_db):
    bank = trained(400)._model.bank
    queries = prepare(bank, np.abs(echoes(5, 2, snr_db=snr_db).profiles))
    matches = search_all(bank.packed, queries, 0.6)[0]
    for row, floor in enumerate(queries.floors):
        for member, distance in zip(matches.classes[row], matches.distances[row], strict=True):
            frames = bank.frames_of(bank.labels[member]).values()
            own = unit(np.concatenate([frame.features for frame in frames]), floor)
            least = aligned(unit(queries.features[row], floor), own)[1].min()
            assert distance == pytest.approx(least, abs=1e-6)


def test_the_shortlist_finds_the_best_class_and_a_sample_about_as_near_as_the_nearest():
    bank = trained()._model.bank
    queries = prepare(bank, np.abs(echoes(300, 2).profiles))
    quick = search_shortlist(bank.packed, queries, 0.6, 3)
    exact = search_all(bank.packed, queries, 0.6)[0]
    excess = quick.distances.min(axis=1) / exact.distances.min(axis=1)
    assert excess.min() == 1
    assert np.mean(excess == 1) >= 2 / 3
    assert np.mean(excess < 1.5) >= 0.9
    assert np.mean(quick.classes[:, 0] == exact.classes[:, 0]) > 0.98


def test_the_shortlist_is_as_accurate_as_the_exhaustive_mode():
    fresh = echoes(1000, 2)
    quick, exact = (
        trained(exhaustive=on).recognize(fresh.profiles).nearest for on in (False, True)
    )
    assert np.mean(quick == fresh.labels) >= np.mean(exact == fresh.labels) - 0.005


def test_nearest_distances_are_the_least_of_all():
    model, asked = trained(400, exhaustive=True, noise="off"), echoes(20, 2).profiles
    expected = model.distances(asked, stored(model).magnitudes).min(axis=1)
    assert np.median(model.nearest_distances(asked) / expected) == pytest.approx(1)
    assert np.isinf(Recognizer().nearest_distances(asked)).all()


def test_a_frames_sphere_is_the_batch_solution_after_adds_and_evictions():
    model, stream = trained(400, frame_capacity=6, frame_degrees=90), echoes(15, 5)
    for row in zip(stream.profiles, stream.labels, stream.aspects, strict=True):
        model.partial_fit(*row)
    bank = model._model.bank
    for _, frame in bank.frames():
        rows = unit(frame.features)
        svm = OneClassSVM(gamma=bank.space.gamma, nu=1 / len(rows), tol=1e-9).fit(rows)
        expected = np.zeros(len(rows))
        expected[svm.support_] = svm.dual_coef_[0]
        np.testing.assert_allclose(frame.alpha, expected, atol=1e-5)


def test_samples_inside_a_wide_sphere_still_fit_it():
    rng = np.random.default_rng(0)
    shapes = np.array([np.hanning(64) ** 8, np.hanning(64) ** 0.5]) + 0.01
    labels = np.arange(400) % 2
    profiles = shapes[labels] * (1 + 0.1 * rng.random((400, 1)) * np.linspace(0, 1, 64))
    model = Recognizer(duplicate_radius=0).fit(profiles, labels, np.zeros(400))
    assert any((frame.alpha == 0).any() for _, frame in model._model.bank.frames())
    assert (model.predict(profiles) == labels).all()
