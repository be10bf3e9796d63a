"""What scikit-learn asks of a classifier, without importing it until it asks."""

from typing import Any, Self

from echosphere.recognition.learner import Learner
from echosphere.recognition.model.state import Model
from echosphere.recognition.settings import Settings

# What each method takes besides profiles and labels. With metadata routing switched on, `fit` is
# handed whichever of these the caller gives. Aspects at test time are hints, and are asked for.
_METADATA: dict[str, dict[str, bool | None]] = {
    "fit": {"aspects": True, "tracks": True, "cell_metres": True},
    "partial_fit": {"aspects": True, "tracks": True, "cell_metres": True},
    "predict": {"aspects": False, "cell_metres": True},
    "score": {"aspects": False, "cell_metres": True, "sample_weight": None},
}


class Estimator(Learner):
    _requests: dict[str, Any] = _METADATA

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings."""
        return self.settings.model_dump()

    def set_params(self, **settings: Any) -> Self:
        """`configure`, except that a recognizer at version 0 stays there."""
        with self._writing:
            if self.version:
                return self.configure(**settings) if settings else self
            return self._adopt(Model(Settings.checked(self.get_params() | settings)))

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Choose the metadata that scikit-learn routes to `fit`: by default all of it."""
        return self._request("fit", requests)

    def set_predict_request(self, **requests: bool | str | None) -> Self:
        """With `aspects=True`, scikit-learn routes aspects to `predict` as hints."""
        return self._request("predict", requests)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """With `aspects=True`, scikit-learn routes aspects to `score` as hints."""
        return self._request("score", requests)

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        for method, requests in self._requests.items():
            for name, alias in requests.items():
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def __sklearn_clone__(self) -> Self:
        twin = type(self)(**self.get_params())
        twin._requests = self._requests
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self._model.classes)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def _request(self, method: str, requests: dict[str, Any]) -> Self:
        if strange := requests.keys() - _METADATA[method].keys():
            raise TypeError(f"{method} takes no metadata called {min(strange)}")
        self._requests = self._requests | {method: self._requests[method] | requests}
        return self
