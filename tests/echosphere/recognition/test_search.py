"""The compiled search against a slow and obvious one."""

import numpy as np
import pytest
from sklearn.svm import OneClassSVM

from echosphere import Recognizer
from echosphere.recognition.matching import shift_distances
from echosphere.recognition.queries import prepare
from echosphere.recognition.search import search_all, search_shortlist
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


@pytest.mark.parametrize("snr_db", [30.0, 10.0])
def test_the_exhaustive_search_follows_its_equations(snr_db):
    bank = trained(400)._model.bank
    queries = prepare(bank, np.abs(echoes(5, 2, snr_db=snr_db).profiles))
    matches, log_cosines = search_all(bank.packed, queries, 0.6)
    for row, floor in enumerate(queries.floors):
        query, gamma = unit(queries.features[row], floor), bank.space.gamma
        narrowed, cosines = gamma * (1 + 12 * floor ** (1 / 0.3)), {}
        for key, frame in bank.frames():
            plain = unit(frame.features)
            norm = np.sqrt(frame.alpha @ np.exp(gamma * (2 * plain @ plain.T - 2)) @ frame.alpha)
            kernels = np.exp(-narrowed * aligned(query, unit(frame.features, floor))[1])
            cosines[key] = np.log(frame.alpha @ kernels / norm)
        np.testing.assert_allclose(log_cosines[row], list(cosines.values()), atol=1e-3)
        for member, fit in zip(matches.classes[row], matches.fits[row], strict=True):
            frames = bank.frames_of(bank.labels[member])
            own = np.concatenate([frame.features for frame in frames.values()])
            samples, distances = aligned(query, unit(own, floor))
            nearest = distances.argsort()[:8]
            template = unit(distances[nearest] ** -3 @ samples[nearest])
            sphere = (max(-max(cosines[key] for key in frames), 0) + 0.05) / narrowed
            # Templates are built in the query's frame turned by the longest shift.
            error, slope = (np.roll(v, 3) for v in (template - query, template + query))
            stretches = np.split(np.arange(1, 127), [32, 64, 96])
            slides = [np.linalg.lstsq(np.gradient(slope)[c, None], error[c]) for c in stretches]
            removed = sum(
                error[c] @ error[c] - s[1][0] for c, s in zip(stretches, slides, strict=True)
            )
            expected = -0.4 * np.log(sphere) - 0.6 * np.log(error @ error - 0.9 * removed)
            assert fit == pytest.approx(expected, abs=1e-3)


def test_the_shortlist_finds_the_nearest_sample_and_class():
    bank = trained()._model.bank
    queries = prepare(bank, np.abs(echoes(300, 2).profiles))
    quick = search_shortlist(bank.packed, queries, 0.6, 3)
    exact = search_all(bank.packed, queries, 0.6)[0]
    assert np.mean(quick.places[:, 0] == exact.places[:, 0]) > 0.6
    assert np.mean(quick.classes[:, 0] == exact.classes[:, 0]) > 0.98
    assert (quick.distances.min(axis=1) >= exact.distances.min(axis=1)).all()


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
