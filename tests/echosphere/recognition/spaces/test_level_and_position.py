import numpy as np
import pytest

from echosphere import Recognizer
from echosphere.errors import InputError
from tests.support.aircraft import echoes, trained


def bumps(count, seed, gains=(1, 1), places=(24, 24)):
    """Two classes of one shape, which differ only as asked."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    cells = np.arange(64) - np.take(places, labels)[:, None]
    shape = np.exp(-((cells / 3) ** 2)) + 0.5 * np.exp(-(((cells - 9) / 2) ** 2))
    speckled = shape * rng.lognormal(0, 0.1, shape.shape) + rng.rayleigh(0.004, shape.shape)
    return speckled * np.take(gains, labels)[:, None], labels


@pytest.mark.parametrize(
    ("setting", "difference"),
    [({"level": "calibrated"}, {"gains": (1, 1.5)}), ({"position": "fixed"}, {"places": (24, 25)})],
)
@pytest.mark.parametrize("exhaustive", [False, True])
def test_what_is_free_by_default_can_be_made_to_count(setting, difference, exhaustive):
    model = Recognizer(exhaustive=exhaustive).fit(*bumps(300, 0, **difference))
    test = bumps(200, 1, **difference)
    assert model.score(*test) < 0.65
    model.configure(**setting)
    assert model.score(*test) > 0.98 and model.recognize(test[0]).rejected.mean() < 0.15
    again = Recognizer.from_bytes(model.to_bytes())
    np.testing.assert_array_equal(again.recognize(test[0]).score, model.recognize(test[0]).score)


@pytest.mark.parametrize("level", ["free", "calibrated"])
@pytest.mark.parametrize("position", ["free", "fixed"])
def test_each_setting_gives_up_its_own_freedom_and_keeps_the_other(level, position):
    model, asked = Recognizer(level=level, position=position).fit(*bumps(200, 0)), bumps(50, 1)[0]
    for counts, changed in {"calibrated": 10 * asked, "fixed": np.roll(asked, 7, axis=1)}.items():
        found = model.recognize(changed)
        if counts in (level, position):
            assert found.rejected.all()
        else:
            np.testing.assert_allclose(found.score, model.recognize(asked).score, atol=0.02)


def test_a_strength_that_says_nothing_costs_little():
    test = echoes(600, 2)
    assert trained().configure(level="calibrated").score(test.profiles, test.labels) > 0.97


def test_an_explanation_shows_the_strength_and_the_range_that_differ():
    model = Recognizer(level="calibrated", position="fixed").fit(*bumps(200, 0))
    found = model.explain(4 * np.roll(bumps(1, 1)[0][0], 20))
    assert abs(np.argmax(found["profile"]) - np.argmax(found["stored"]) - 20) <= 2
    assert 0.2 < max(found["stored"]) < 0.32


def test_a_fixed_window_is_resampled_but_never_cut_or_padded():
    profiles, labels = bumps(200, 0, places=(24, 30))
    model = Recognizer(position="fixed", cell_metres=1).fit(profiles, labels)
    finer = np.array([np.interp(np.arange(128) / 2, np.arange(64), row) for row in profiles])
    assert model.score(finer, labels, cell_metres=0.5) > 0.98
    with pytest.raises(InputError, match="position is fixed, but the window spans 128"):
        model.partial_fit(finer, labels, cell_metres=1)
    with pytest.raises(InputError, match="cannot detect"):
        model.detect(finer)
    windows = np.pad(profiles, ((0, 0), (0, 960)), "constant", constant_values=0.004)
    assert Recognizer(position="fixed").fit(windows, labels).profile_cells == 1024
    with pytest.raises(InputError, match="cut out or padded"):
        Recognizer().fit(windows, labels).configure(position="fixed")
