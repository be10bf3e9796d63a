"""Training needs the `deep` extra. The rest is tried with random weights, and without it."""

import subprocess
import sys
from dataclasses import replace
from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
from scipy.signal import correlate

from echosphere import Recognizer
from echosphere.errors import InputError
from echosphere.recognition.learning.update import Update
from echosphere.recognition.rejection.trials import trials_of
from echosphere.recognition.spaces.encoded.network import STRIDES, Encoder, forward, layer_shapes
from tests.support.aircraft import KNOWN, STRANGER, echoes, trained

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="the deep extra is not installed")


def random_layers(inputs, channels):
    rng = np.random.default_rng(0)
    shapes = layer_shapes(inputs, channels)
    return tuple(rng.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for shape in shapes)


@cache
def _with_random_encoder():
    model = trained()
    basis, ids = model._model.bank.basis, np.sort(model.samples().ids)
    cells = np.arange(0, basis.geometry.form.length, 3)[:, None]
    encoder = Encoder(cells, random_layers(len(cells), 1), ids[ids % 5 > 0])
    made = basis._replace(geometry=replace(basis.geometry, encoder=encoder))
    return model.apply(Update.from_bytes(model.plan_encoder(made).to_bytes()))


def encoded():
    return _with_random_encoder().copy()


def test_the_network_is_the_convolutions_that_it_claims():
    layers, given = random_layers(21, 2), np.random.default_rng(1).normal(size=(21, 2))
    values = given
    for layer, stride in zip(layers, STRIDES, strict=False):
        padded, kernels = np.pad(values, ((2, 2), (0, 0))), layer[:-1].T
        sums = [correlate(padded, each.reshape(5, -1), "valid")[::stride, 0] for each in kernels]
        values = np.maximum(np.transpose(sums) + layer[-1], 0)
    wanted = np.r_[np.maximum(np.r_[values.ravel(), 1] @ layers[4], 0), 1] @ layers[5]
    np.testing.assert_allclose(forward(layers, np.float32([given]))[0], wanted, atol=1e-5)


def test_an_encoder_counts_and_outlasts_files_learning_and_rebuilds():
    model, test, new = encoded(), echoes(200, 2), echoes(1500, 3, STRANGER)
    found = model.predict_proba(test.profiles)
    assert not np.allclose(np.log(found), np.log(trained().predict_proba(test.profiles)), atol=0.01)
    again = Recognizer.from_bytes(model.to_bytes())
    np.testing.assert_allclose(again.predict_proba(test.profiles), found, atol=1e-6)
    again.partial_fit(new.profiles, new.labels, new.aspects).unlearn(label=KNOWN[0])
    asked = echoes(100, 4, STRANGER).profiles
    assert again.describe()["encoder"] and again.score(asked, STRANGER) > 0.95
    assert again.explain(asked[0], 30)["nearest"] == STRANGER
    assert not again.restore(trained()).describe()["encoder"]


def test_the_threshold_is_set_only_by_samples_that_the_network_has_not_seen():
    model = encoded()
    held = model.samples()
    unseen = {row.tobytes() for row in held.magnitudes[held.ids % 5 == 0]}
    trials = trials_of(model._model.bank, None, np.random.default_rng(0))
    assert {row.tobytes() for trial in trials for row in trial.magnitudes} == unseen


def test_a_setting_that_changes_the_shapes_drops_the_encoder_and_says_so():
    model = encoded()
    assert model.configure(frame_degrees=20).describe()["encoder"]
    update = model.plan_configure(power=0.5)
    assert update.summary["changed"]["encoder"] == [True, False]
    with pytest.raises(InputError, match="changed while its encoder was trained"):
        model.apply(update).plan_encoder(encoded()._model.bank.basis)


def test_what_cannot_have_an_encoder_is_told_why(monkeypatch):
    few = echoes(100, 1)
    with pytest.raises(InputError, match="two classes and 300 samples"):
        Recognizer().fit(few.profiles, few.labels).learn_encoder()
    with pytest.raises(InputError, match="template fit"):
        Recognizer(features="vector").learn_encoder()
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"echosphere\[deep\]"):
        trained().learn_encoder()


@needs_torch
def test_a_trained_encoder_tells_the_classes_apart_and_serves_without_torch(tmp_path):
    shares, test = [], echoes(300, 2)
    model = trained().learn_encoder(steps=150, progress=shares.append)
    assert model.version == trained().version + 1 and shares[-1] == 1
    basis, held = model._model.bank.basis, model.samples()
    stored, asked = (
        basis.geometry.encoder.embed(basis.space.coordinates(basis.points(np.abs(rows))))
        for rows in (held.magnitudes, test.profiles)
    )
    assert np.mean(held.labels[(asked @ stored.T).argmax(axis=1)] == test.labels) > 0.9
    assert model.recognize(test.profiles).rejected.mean() < 0.1
    model.save(tmp_path / "model")
    program = (
        "import sys, echosphere; model = echosphere.Recognizer.load(sys.argv[1]);"
        "model.recognize(model.samples().magnitudes[0]); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "model"], check=True)
