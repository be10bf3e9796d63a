import numpy as np
from sklearn.svm import OneClassSVM

from echosphere.evaluation.frame_svms import FrameSVMs
from echosphere.profiles.preprocess import preprocess
from echosphere.profiles.simulator import Simulator

RADAR = Simulator(2, 128)
TRAIN, TEST = RADAR.echoes(400), RADAR.echoes(60, seed=1)
FEATURES, FRESH = preprocess(TRAIN.profiles), preprocess(TEST.profiles)


def test_scores_equal_those_of_each_svm_asked_in_turn():
    peer = FrameSVMs(frame_degrees=90).fit(FEATURES, TRAIN.labels, TRAIN.aspects)
    scores = []
    for name in RADAR.names:
        for quarter in range(4):
            rows = (TRAIN.labels == name) & (TRAIN.aspects // 90 == quarter)
            svm = OneClassSVM(gamma=peer.gamma_, nu=0.1).fit(FEATURES[rows])
            scale = svm.offset_ if peer.scale_ == "offset" else svm.dual_coef_.sum()
            scores.append(svm.score_samples(FRESH) / scale)
    nearest, score = peer.answer(FRESH)
    np.testing.assert_allclose(score, np.log(np.max(scores, axis=0)), atol=1e-2)
    assert nearest.tolist() == [RADAR.names[best // 4] for best in np.argmax(scores, axis=0)]


def test_frames_come_from_the_data_without_aspects():
    nearest, _ = FrameSVMs().fit(FEATURES, TRAIN.labels).answer(FRESH)
    assert np.mean(nearest == TEST.labels) > 0.85
