import json

import numpy as np

from echosphere import Recognizer


def test_a_reading_travels_with_the_model_and_changes_no_decision():
    profiles = np.random.default_rng(0).random((40, 32))
    model = Recognizer().fit(profiles, np.arange(40) % 2)
    before = model.recognize(profiles).score
    assert model.describe()["settings"]["reading"] is None
    reading = {"values": "frequency", "taper": "hamming", "axis": "falling", "reverse": True}
    loaded = Recognizer.from_bytes(model.configure(reading=reading).to_bytes())
    assert json.loads(json.dumps(loaded.describe()))["settings"]["reading"] == reading
    np.testing.assert_array_equal(model.recognize(profiles).score, before)
