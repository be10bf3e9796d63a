import numpy as np

from echosphere import Settings
from echosphere_service.review.drawing import brightness, levels


def test_channels_are_centred_together_and_keep_their_ratio():
    echo = np.zeros((1, 2, 32))
    echo[0, 0, 31], echo[0, 1, 1] = 10, 1
    [drawn] = levels(echo, 32, Settings())
    assert drawn.argmax(axis=1).tolist() == [16, 18]
    assert drawn.max(axis=1).tolist() == [0, -20]


def test_a_match_keeps_its_level_and_a_fixed_position_its_cell():
    pair = np.zeros((2, 32))
    pair[:, 3] = 1, 0.1
    drawn = levels(pair, 32, Settings(position="fixed"), together=True)
    assert drawn[:, 3].tolist() == [0, -20]


def test_signed_features_keep_their_places_and_signs():
    settings = Settings(features="vector")
    drawn = levels(np.array([[1.0, -4, 2, 0, 0, 0, -1, 4]]), 4, settings)
    assert drawn.tolist() == [[-1, 0.5, 0, 1]]
    assert brightness(drawn, settings).tolist() == [[0, 191, 128, 255]]
