import threading

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere_client.errors import BadInput
from tests.echosphere.recognition.spaces.test_encoder import encoded, needs_torch
from tests.support.aircraft import echoes, trained
from tests.support.commands import run
from tests.support.decisions import assert_same
from tests.support.fixtures import only_on


def test_a_model_with_an_encoder_is_served_as_it_is(client, name):
    client.import_model(name, encoded().to_bytes())
    asked = echoes(50, 2).profiles
    assert_same(client.predict(name, asked).rows(), encoded().recognize(asked))
    with pytest.raises(BadInput, match="steps must be from 10"):
        client.learn_encoder(name, steps=1)


@needs_torch
@only_on("sqlite")
def test_a_model_decides_and_learns_while_its_encoder_is_trained(client, name, monkeypatch):
    began, go_on, train = threading.Event(), threading.Event(), Recognizer.train_encoder

    def paused(self, steps):
        return train(self, steps=steps, progress=lambda _: (began.set(), go_on.wait(60)))

    monkeypatch.setattr(Recognizer, "train_encoder", paused)
    client.import_model(name, trained().to_bytes())
    training = threading.Thread(target=client.learn_encoder, args=[name], kwargs={"steps": 20})
    training.start()
    assert began.wait(60)
    version = client.learn(name, np.ones((1, trained().cells)), "flat")["version"]
    assert client.predict(name, echoes(3, 2).profiles).version == version
    go_on.set()
    training.join()
    described = client.describe(name)
    assert described["encoder"] and described["version"] == version + 1
    assert "flat" in [each["label"] for each in described["classes"]]


@needs_torch
def test_the_train_command(tmp_path, monkeypatch):
    monkeypatch.setattr("echosphere.recognition.learning.encoding._STEPS", (20, 20))
    run("simulate", "--out", tmp_path / "a.npz", "--echoes", 600, "--cells", 64)
    run("train", tmp_path / "a.npz", "--learn-encoder", "--out", tmp_path / "model")
    assert Recognizer.load(tmp_path / "model").describe()["encoder"]
