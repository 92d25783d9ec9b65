"""Which subsets of the players to fit, and the Shapley values that their scores imply.

Shapley values are the additive fit to the subsets' scores that is exact for no players and for
all, and least in squared error under the Shapley kernel (Charnes et al., 1988). So any weighted
collection of subsets gives estimates that are linear in the scores, and sum to the total.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import comb

import numpy as np

from superlearner.engine import Array


@dataclass(frozen=True)
class Subsets:
    """A row of ``members`` for each subset, the empty one first and the full one last.

    ``pairs`` holds the positions of each sampled subset and its complement, and ``probability`` how
    likely that pair was to be drawn.
    """

    members: Array  # (subsets, players)
    weight: Array
    pairs: Array  # (sampled pairs, 2)
    probability: Array

    @cached_property
    def _centred(self) -> Array:
        """Departures from equal shares of the total, which is all that the constraints leave."""
        return self.members - self.members.mean(axis=1, keepdims=True)

    @cached_property
    def _pull(self) -> Array:
        """How far each value moves with each subset's residual, of shape (players, subsets)."""
        weighted = self._centred.T * (self.weight / (self.weight.sum() or 1))
        # Equal shifts are already ruled out, so adding their direction only makes it invertible.
        return np.linalg.solve(weighted @ self._centred + 1 / len(weighted), weighted)

    @cached_property
    def coefficients(self) -> Array:
        """Each player's value as a combination of the scores, of shape (players, subsets)."""
        coefficients = self._pull.copy()
        total = 1 / len(coefficients) - self._pull @ self.members.mean(axis=1)
        coefficients[:, -1] = total
        coefficients[:, 0] = -total - self._pull.sum(axis=1)
        return coefficients

    def influence(self, scores: Array) -> Array:
        """How far each value would move if each subset's weight were doubled, to first order."""
        return self._pull * (scores - scores[0] - self.members @ (self.coefficients @ scores))

    def sampling(self, scores: Array) -> Array:
        """Each sampled pair's contribution to each value's error, of shape (players, pairs).

        It is the change from leaving the pair out. Plain influence values would understate that,
        since the fit bends towards each pair when they are few.
        """
        first = self.pairs[:, 0]
        leverage = 2 * np.einsum("ji,ij->i", self._pull[:, first], self._centred[first])
        change = self.influence(scores)[:, self.pairs].sum(axis=2) / (1 - leverage)
        return change * np.sqrt(1 - self.probability)


def fewest_subsets(players: int) -> int:
    """None, all, each player alone and left out, and as many sampled pairs as players."""
    return min(2**players, 4 * players + 2)


def choose_subsets(players: int, budget: int, rng: np.random.Generator) -> Subsets:
    """At most ``budget`` distinct subsets, each with its complement.

    The kernel favours the smallest and largest subsets. Sizes are enumerated from the outside in
    while their share of the budget covers them, and the rest are sampled without replacement.
    """
    sizes = list(range(1, players // 2 + 1))
    mass = {s: (1 if 2 * s == players else 2) / (s * (players - s)) for s in sizes}
    count = {s: comb(players, s) // (2 if 2 * s == players else 1) for s in sizes}
    left = min(budget, 2**players) // 2 - 1
    chosen: list[tuple[int, ...]] = []
    weight: list[float] = []
    while sizes:
        size, rest = sizes[0], sum(mass[s] for s in sizes)
        affordable = left * mass[size] / rest >= count[size] and left - count[size] >= players
        if not (size == 1 or affordable or budget >= 2**players):
            break
        chosen += [c for c in combinations(range(players), size) if _leads(c, players)]
        weight += [mass[size] / count[size]] * count[size]
        left -= count[sizes.pop(0)]

    enumerated, probability = len(chosen), []
    if sizes:
        masses = np.array([mass[s] for s in sizes])
        expected = left * masses / masses.sum()
        # Systematic sampling gives each size its expected number of pairs, to within one.
        ends = np.floor(np.r_[0, expected.cumsum()[:-1], left] + rng.random()).astype(int)
        for size, mean, drawn in zip(sizes, expected, np.diff(ends).tolist(), strict=True):
            drawn, mean = min(drawn, count[size]), min(float(mean), count[size])
            chosen += _draw(players, size, drawn, rng)
            weight += [mass[size] / mean] * drawn
            probability += [mean / min(count[size], 10**18)] * drawn

    members = np.zeros((2 * len(chosen) + 2, players), bool)
    for number, subset in enumerate(chosen):
        members[2 * number + 1, subset] = True
    members[2:-1:2], members[-1] = ~members[1:-1:2], True
    pairs = np.arange(1, len(members) - 1).reshape(-1, 2)[enumerated:]
    return Subsets(members, np.r_[0, np.repeat(weight, 2), 0], pairs, np.array(probability))


def _leads(subset: tuple[int, ...], players: int) -> bool:
    """Whether a subset stands for its pair: the smaller of the two, or the one with player 0."""
    return 2 * len(subset) < players or subset[0] == 0


def _draw(players: int, size: int, count: int, rng: np.random.Generator) -> list[tuple[int, ...]]:
    drawn: dict[tuple[int, ...], None] = {}
    while len(drawn) < count:
        subset = tuple(sorted(rng.choice(players, size, replace=False).tolist()))
        if _leads(subset, players):
            drawn[subset] = None
    return list(drawn)
