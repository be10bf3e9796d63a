"""What scikit-learn asks of a classifier, without importing it until it asks."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])
Requests = dict[str, dict[str, bool | str | None]]

# What each method takes besides profiles and labels. With metadata routing switched on, `fit` is
# handed whichever of these the caller gives. Aspects at test time are hints, and are asked for.
_LEARNING: dict[str, bool | str | None] = {"aspects": True, "tracks": True, "cell_metres": True}
_ASKING: dict[str, bool | str | None] = {"aspects": False, "cell_metres": True}
REQUESTS: Requests = {
    "fit": _LEARNING,
    "partial_fit": _LEARNING | {"classes": True},
    **dict.fromkeys(("predict", "predict_proba", "decision_function"), _ASKING),
    "score": _ASKING | {"sample_weight": None},
}
_KEYWORDS = {"X": "profiles", "y": "labels"}


def takes_x_and_y(method: Method) -> Method:
    """scikit-learn passes the profiles and labels by these names too."""

    @wraps(method)
    def renaming(*arguments: Any, **options: Any) -> Any:
        return method(*arguments, **{_KEYWORDS.get(name, name): options[name] for name in options})

    return cast(Method, renaming)


def request_setter(method: str) -> Callable[..., Any]:
    def set_request(self: Any, **requests: bool | str | None) -> Any:
        """Choose the metadata that scikit-learn routes to this method."""
        if strange := requests.keys() - REQUESTS[method].keys():
            raise TypeError(f"{method} takes no metadata called {min(strange)}")
        self._requests = self._requests | {method: self._requests[method] | requests}
        return self

    return set_request


def routing_of(owner: str, requests: Requests) -> Any:
    from sklearn.utils.metadata_routing import MetadataRequest

    routing = MetadataRequest(owner=owner)
    for method, own in requests.items():
        for name, alias in own.items():
            getattr(routing, method).add_request(param=name, alias=alias)
    return routing


def classifier_tags() -> Any:
    from sklearn.utils import ClassifierTags, Tags, TargetTags

    return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())
