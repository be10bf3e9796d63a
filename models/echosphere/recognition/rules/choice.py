"""Decision rules: the ways to give each class a cost."""

from typing import NamedTuple, Protocol

from echosphere.arrays import Array, Float32s
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.calibration import Learned
from echosphere.recognition.rules.extended_space import Cloud, Membership, Mixture
from echosphere.recognition.rules.textbook import DualSpace, Fuzzy, RelativeDistance
from echosphere.recognition.settings import RuleName
from echosphere.recognition.spaces.space import Features


class Rule(Protocol):
    @property
    def uses_lead(self) -> bool:
        """Whether a score may hold the lead over the second class."""

    def train(self, bank: Bank, features: Features, classes: Array) -> Learned:
        """Whatever the rule learns from echoes that the spheres have not seen."""

    def match(
        self, bank: Bank, features: Features, hints: Float32s | None, learned: Learned
    ) -> Array:
        """As `Space.match`."""


class Nearby(NamedTuple):
    """By the space's own match to each class's nearest templates."""

    uses_lead: bool

    def train(self, bank: Bank, features: Features, classes: Array) -> Learned:
        return {}

    def match(
        self, bank: Bank, features: Features, hints: Float32s | None, learned: Learned
    ) -> Array:
        return bank.space.match(bank.index, features, hints)


RULES: dict[RuleName, Rule] = {
    "blend": Nearby(uses_lead=True),
    "cosine": Nearby(uses_lead=False),
    "relative_distance": RelativeDistance(),
    "fuzzy": Fuzzy(),
    "dual_membership": DualSpace(Membership()),
    "dual_cloud": DualSpace(Cloud()),
    "dual_mixture": DualSpace(Mixture()),
}
