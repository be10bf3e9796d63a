"""The compiled search against a slow and obvious one."""

import numpy as np
import pytest
from sklearn.svm import OneClassSVM

from echosphere import Recognizer
from echosphere.recognition.model.frame import gamma_of
from echosphere.recognition.search.distance import shift_distances
from echosphere.recognition.search.ranking import CLASS, COST, DISTANCE, USED_LEVEL, rank_classes
from echosphere.recognition.search.templates import FLOOR, shapes_in, templates_of
from tests.support.aircraft import KNOWN, RADAR, echoes, queries_of, stored, trained


def moved(shape, shift, part):
    around = [np.roll(shape, -shift - step) for step in (-1, 0, 1)]
    return np.polyval(np.polyfit([-1, 0, 1], around, 2), part)


def best_shift(shape, template):
    """The least distance on the parabola through the best of five shifts and its neighbours."""
    distances = np.array([((np.roll(template, -by) - shape) ** 2).sum() for by in range(-3, 4)])
    best = distances[1:-1].argmin() + 1
    curve = np.polyfit([-1, 0, 1], distances[best - 1 : best + 2], 2)
    part = -curve[1] / curve[0] / 2
    return np.polyval(curve, part) if curve[0] > 0 and abs(part) < 1 else np.nan, best - 3, part


def templates(bank, queries, level):
    return templates_of(queries.features, bank.space.shaping, range(level, level + 1))[0]


@pytest.mark.parametrize("level", [0, 3])
def test_a_template_is_the_floored_features_about_their_centroid(level):
    bank = trained(400)._model.bank
    queries, shaping = queries_of(bank, echoes(20, 2).profiles), bank.space.shaping
    found, circle = shapes_in(templates(bank, queries, level)), np.arange(128) / 128 * 2j * np.pi
    for features, shape in zip(queries.features, found, strict=True):
        weights = np.maximum(features - shaping.levels[level, 1], 0) ** 2
        centre = np.angle(weights @ np.exp(circle)) / (2 * np.pi) * 128
        floored = np.maximum(features, shaping.levels[level, FLOOR])
        expected = moved(floored, round(centre) - 64, centre - round(centre))
        np.testing.assert_allclose(shape, expected - expected.mean(), atol=np.ptp(expected) / 255)


@pytest.mark.parametrize("cells", [128, 75, 9])
def test_shift_distances(cells):
    profiles = echoes(24, 1).profiles[:, 64 - cells // 2 :][:, :cells]
    bank = Recognizer().fit(profiles, "a")._model.bank
    rows = templates(bank, queries_of(bank, profiles), 0)
    shapes = shapes_in(rows).astype(float)
    expected = np.array([[best_shift(one, other)[0] for other in shapes] for one in shapes])
    inside = np.isfinite(expected)
    assert inside.mean() > 0.3
    found = shift_distances(rows, rows)
    np.testing.assert_allclose(found[inside], expected[inside].clip(0), rtol=1e-3, atol=0.01)


@pytest.mark.parametrize("spoil", [np.float64, np.asfortranarray, lambda rows: rows[:, :21].copy()])
def test_arrays_that_a_pointer_would_misread_are_refused(spoil):
    good = np.ones((4, 40), np.float32)
    assert shift_distances(good, good).shape == (4, 4)
    for pair in ((spoil(good), good), (good, spoil(good))):
        with pytest.raises(TypeError, match="templates"):
            shift_distances(*pair)


def test_a_class_fit_is_the_ridge_solution_of_its_templates():
    # One slowly turning aircraft, so that every best shift is well inside the search.
    aspects = 30 + 0.9 * np.arange(8)
    known = RADAR.echoes(8, labels=KNOWN[0], aspects=aspects)
    bank = Recognizer(duplicate_radius=0).fit(known.profiles, "a", aspects)._model.bank
    constants = bank.packed.constants._replace(warp=0.0, contrast=0.0, offset_cells=0.0)
    asked = RADAR.echoes(10, labels=KNOWN[0], aspects=33.0, seed=1).profiles
    queries, frame = queries_of(bank, asked), next(bank.frames())[1].packed
    found = rank_classes(bank.packed._replace(constants=constants), queries, 1)[:, 0]
    assert (found[:, USED_LEVEL] == 0).all()
    errors = []
    for shape, entry in zip(shapes_in(templates(bank, queries, 0)), found, strict=True):
        own = shapes_in(frame.templates[0])
        residuals = np.array([moved(row, *best_shift(shape, row)[1:]) for row in own]) - shape
        distances = (residuals**2).sum(axis=1)
        system = residuals @ residuals.T + np.diag(constants.ridge * distances**2 / distances.min())
        fitted = 1 / np.linalg.solve(system, np.ones(len(own))).sum()
        sphere = (frame.weights @ distances**-4) ** -0.25
        cost = np.log(fitted) + constants.sphere_share * np.log(sphere / fitted)
        errors.append([entry[COST] - cost, np.log(entry[DISTANCE] / distances.min())])
    assert np.median(np.abs(errors), axis=0).max() < 0.005


@pytest.mark.parametrize("snr_db", [30.0, 10.0])
def test_the_shortlist_finds_the_best_class_and_a_template_about_as_near_as_the_nearest(snr_db):
    bank = trained()._model.bank
    queries = queries_of(bank, echoes(300, 2, snr_db=snr_db).profiles)
    quick, exact = (
        rank_classes(bank.packed._replace(exhaustive=on), queries, 2)[:, 0] for on in (False, True)
    )
    excess = quick[:, DISTANCE] / exact[:, DISTANCE]
    assert np.mean(excess < 1.01) >= 0.75
    assert np.mean(excess < 1.5) >= 0.9
    assert np.mean(quick[:, CLASS] == exact[:, CLASS]) > 0.98


def test_the_shortlist_is_as_accurate_as_the_exhaustive_mode():
    fresh = echoes(1000, 2)
    quick, exact = (
        trained(exhaustive=on).recognize(fresh.profiles).nearest for on in (False, True)
    )
    assert np.mean(quick == fresh.labels) >= np.mean(exact == fresh.labels) - 0.005


def test_nearest_distances_are_the_least_of_all():
    model, asked = trained(400, exhaustive=True, noise="off"), echoes(20, 2).profiles
    expected = model.distances(asked, stored(model).magnitudes).min(axis=1)
    # The search also tries a few more shifts than `distances` does.
    assert 0.9 < np.median(model.nearest_distances(asked) / expected) <= 1
    assert np.isinf(Recognizer().nearest_distances(asked)).all()


def test_a_frames_sphere_is_the_batch_solution_after_adds_and_evictions():
    model, stream = trained(400, frame_capacity=6, frame_degrees=90), echoes(15, 5)
    for row in zip(stream.profiles, stream.labels, stream.aspects, strict=True):
        model.partial_fit(*row)
    bank = model._model.bank
    for key, frame in bank.frames():
        rows = shapes_in(frame.packed.templates[bank.space.geometry.scale.level]).astype(float)
        svm = OneClassSVM(gamma=gamma_of(bank.space, key.label), nu=1 / len(rows), tol=1e-9).fit(
            rows
        )
        expected = np.zeros(len(rows))
        expected[svm.support_] = svm.dual_coef_[0]
        np.testing.assert_allclose(frame.sphere.alpha, expected, atol=1e-5)


def test_samples_inside_a_wide_sphere_still_fit_it():
    rng = np.random.default_rng(0)
    shapes = np.array([np.hanning(64) ** 8, np.hanning(64) ** 0.5]) + 0.01
    labels = np.arange(400) % 2
    profiles = shapes[labels] * (1 + 0.1 * rng.random((400, 1)) * np.linspace(0, 1, 64))
    model = Recognizer(duplicate_radius=0, frame_degrees=360)
    model.fit(profiles, labels, np.arange(400))
    assert any((frame.sphere.alpha == 0).any() for _, frame in model._model.bank.frames())
    assert (model.predict(profiles) == labels).all()
