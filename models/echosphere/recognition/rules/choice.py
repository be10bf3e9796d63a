"""Decision rules: the ways to turn distances to spheres into a ranking of classes."""

from typing import NamedTuple, Protocol

from echosphere.arrays import Array, Float32s
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.calibration import Learned
from echosphere.recognition.rules.extended_space import Cloud, Membership, Mixture
from echosphere.recognition.rules.textbook import DualSpace, Fuzzy, RelativeDistance
from echosphere.recognition.search.ranking import Queries, rank_classes
from echosphere.recognition.settings import RuleName


class Rule(Protocol):
    @property
    def uses_lead(self) -> bool:
        """Whether a score may hold the lead over the second class."""

    def train(self, bank: Bank, queries: Queries, classes: Array) -> Learned:
        """Whatever the rule learns from echoes that the spheres have not seen."""

    def rank(
        self, bank: Bank, queries: Queries, learned: Learned, ranks: int, sectors: bool = False
    ) -> Float32s:
        """As `rank_classes`."""


class Nearby(NamedTuple):
    """By each class's nearest templates. The bank knows the sphere's share in their cost."""

    uses_lead: bool

    def train(self, bank: Bank, queries: Queries, classes: Array) -> Learned:
        return {}

    def rank(
        self, bank: Bank, queries: Queries, learned: Learned, ranks: int, sectors: bool = False
    ) -> Float32s:
        return rank_classes(bank.packed, queries, ranks, sectors)


RULES: dict[RuleName, Rule] = {
    "blend": Nearby(uses_lead=True),
    "cosine": Nearby(uses_lead=False),
    "relative_distance": RelativeDistance(),
    "fuzzy": Fuzzy(),
    "dual_membership": DualSpace(Membership()),
    "dual_cloud": DualSpace(Cloud()),
    "dual_mixture": DualSpace(Mixture()),
}
