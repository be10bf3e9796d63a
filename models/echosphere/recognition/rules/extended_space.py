"""Three models of how far outside its sphere a true echo falls, for the dual-space rule."""

from typing import Protocol

import numpy as np

from echosphere.arrays import Float64s

_LEAST_SPREAD = 1e-3
_COMPONENTS = 2
_QUADRATURE_POINTS = 20


class ExcessModel(Protocol):
    def fit(self, excess: Float64s) -> list[float]: ...

    def log_membership(self, excess: Float64s, parameters: list[float]) -> Float64s:
        """At most zero, and never rising with the excess."""


class Membership:
    """μ = exp(−e / mean excess)."""

    def fit(self, excess: Float64s) -> list[float]:
        return [max(float(excess.mean()), _LEAST_SPREAD)]

    def log_membership(self, excess: Float64s, parameters: list[float]) -> Float64s:
        return -excess / parameters[0]


class Cloud:
    """The far half of a normal cloud (Ex, En, He), found by the backward generator."""

    def fit(self, excess: Float64s) -> list[float]:
        expectation = float(excess.mean())
        entropy = float(np.sqrt(np.pi / 2) * np.abs(excess - expectation).mean())
        hyper_entropy = float(np.sqrt(max(excess.var(ddof=1) - entropy**2, 0)))
        return [expectation, max(entropy, _LEAST_SPREAD), hyper_entropy]

    def log_membership(self, excess: Float64s, parameters: list[float]) -> Float64s:
        """The certainty expected over En′ ~ N(En, He²), by quadrature, so that results repeat."""
        expectation, entropy, hyper_entropy = parameters
        nodes, weights = np.polynomial.hermite_e.hermegauss(_QUADRATURE_POINTS)
        spreads = np.maximum(np.abs(entropy + hyper_entropy * nodes), _LEAST_SPREAD)
        beyond = np.maximum(excess - expectation, 0)[:, None]
        terms = np.log(weights / weights.sum()) - 0.5 * (beyond / spreads) ** 2
        return np.asarray(np.logaddexp.reduce(terms, axis=1))


class Mixture:
    """μ is the share of a Gaussian mixture that lies farther out."""

    def fit(self, excess: Float64s) -> list[float]:
        # Imported here because it takes a second, and a server rarely has this rule.
        from sklearn.mixture import GaussianMixture

        mixture = GaussianMixture(
            _COMPONENTS,
            reg_covar=_LEAST_SPREAD**2,
            init_params="random_from_data",
            max_iter=500,
            random_state=0,
        ).fit(excess[:, None])
        parts = mixture.weights_, mixture.means_.ravel(), np.sqrt(mixture.covariances_.ravel())
        return [float(value) for part in parts for value in part]

    def log_membership(self, excess: Float64s, parameters: list[float]) -> Float64s:
        from scipy.special import log_ndtr

        weights, means, spreads = np.reshape(parameters, (3, _COMPONENTS))
        terms = np.log(weights) + log_ndtr((means - excess[:, None]) / spreads)
        return np.asarray(np.logaddexp.reduce(terms, axis=1))
