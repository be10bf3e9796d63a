"""Decision rules: the ways to turn distances to spheres into a ranking of classes."""

from dataclasses import dataclass
from typing import Protocol

from echosphere.arrays import Array
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.calibration import Learned
from echosphere.recognition.rules.extended_space import Cloud, Membership, Mixture
from echosphere.recognition.rules.textbook import DualSpace, Fuzzy, RelativeDistance
from echosphere.recognition.search.class_score import Matches
from echosphere.recognition.search.queries import Queries
from echosphere.recognition.search.ranking import search_all, search_shortlist
from echosphere.recognition.search.recentring import search_around
from echosphere.recognition.settings import RuleName


class Rule(Protocol):
    @property
    def margin(self) -> float:
        """The share of the runner-up's fit that is taken off the score."""

    def train(self, bank: Bank, queries: Queries, classes: Array) -> Learned:
        """Whatever the rule learns from echoes that the spheres have not seen."""

    def rank(self, bank: Bank, queries: Queries, learned: Learned, ranks: int) -> Matches:
        """At least the best `ranks` classes for each echo, or all if there are fewer."""


@dataclass(frozen=True)
class Cosine:
    """The cosine to a sphere's centre, blended with the distance to a local template."""

    blend: float
    margin: float

    def train(self, bank: Bank, queries: Queries, classes: Array) -> Learned:
        return {}

    def rank(self, bank: Bank, queries: Queries, learned: Learned, ranks: int) -> Matches:
        def search(some: Queries) -> Matches:
            if bank.space.settings.exhaustive:
                return search_all(bank.packed, some, self.blend)[0]
            return search_shortlist(bank.packed, some, self.blend, ranks)

        return search_around(bank.packed, queries, search)


RULES: dict[RuleName, Rule] = {
    "blend": Cosine(blend=0.6, margin=0.6),
    "cosine": Cosine(blend=0.0, margin=0.0),
    "relative_distance": RelativeDistance(),
    "fuzzy": Fuzzy(),
    "dual_membership": DualSpace(Membership()),
    "dual_cloud": DualSpace(Cloud()),
    "dual_mixture": DualSpace(Mixture()),
}
