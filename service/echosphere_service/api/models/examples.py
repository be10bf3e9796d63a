"""The bodies that /docs fills in. Run from the top down, they tell one story.

A model is made and tuned (version 1), learns three aircraft (2) and gets its threshold (3). One
class is unlearned (4) and comes back by a rollback. The model then names the jet's echoes.
"""

from typing import Any, cast

import numpy as np

from echosphere_service.api.schemas import UNLABELLED

_JET = cast(list[list[float]], UNLABELLED["profiles"])[0]
_SHAPES = {
    "drone": [0.1, 0.1, 0.2, 2.5, 0.2, 0.1, 0.1, 0.1],
    "jet": _JET,
    "prop": [0.1, 2.0, 0.2, 0.1, 0.2, 2.1, 0.2, 0.1],
}


def _recording(looks: int, seed: int) -> dict[str, Any]:
    """So many looks at each aircraft, which differ as speckle would make them."""
    labels = [label for label in _SHAPES for _ in range(looks)]
    shapes = np.array([_SHAPES[label] for label in labels])
    # The legacy generator, whose numbers NumPy never changes.
    speckle = np.random.RandomState(seed).uniform(0.8, 1.2, shapes.shape)
    return {"profiles": (shapes * speckle).round(2).tolist(), "labels": labels}


CREATE = {"false_reject_rate": 0.05}
CONFIGURE = {"false_reject_rate": 0.1}
LEARN = _recording(3, seed=0) | {"aspects": [10, 15, 20] * len(_SHAPES)}
CALIBRATE = _recording(7, seed=1)
EXPLAIN = {"profile": _JET}
UNLEARN = {"label": "prop"}
ROLL_BACK = {"version": 3}
DETECT = {"profiles": [[0.1] * 20 + _JET + [0.1] * 20]}
LABEL = {"ids": UNLABELLED["ids"], "labels": ["jet"]}
