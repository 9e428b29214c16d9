"""One option for each part, so that one sum is least while another stays under a limit.

That is a multiple-choice knapsack. With fractions allowed, it is solved by taking the steps along
all the parts' lower convex hulls in order of their rates (Sinha and Zoltners, 1979). Only the step
that meets the limit is then fractional, which in a large problem costs nothing. In a small one it
does, so the options that are nearly as good at that rate are searched by dynamic programming.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.jit import kernel

_CLOSE_ENOUGH = 1e-4  # of the bound
_MOST_STATES, _MOST_SEARCHED = 2_000, 300


@dataclass(frozen=True, eq=False)
class Knapsack:
    """Each part's options run from row `lightest` to row `heaviest`, which may be downward.

    Attributes:
        cost: Of each row. Their sum is to be least.
        load: Of each row. Their sum is limited.
    """

    cost: Floats
    load: Floats
    lightest: Ints
    heaviest: Ints

    @cached_property
    def steps(self) -> tuple[Ints, Ints, Ints, Floats]:
        """Each step's part, the rows that it goes from and to, and its saving per unit of load."""
        moves, rates = np.empty((3, len(self.cost)), np.int64), np.empty(len(self.cost))
        count = _hulls(self.cost, self.load, self.lightest, self.heaviest, moves, rates)
        order = np.argsort(-rates[:count], kind="stable")
        return moves[0, order], moves[1, order], moves[2, order], rates[order]

    def path(self, values: Floats) -> Floats:
        """The sum of a value of each row, before the first step and after each."""
        _, before, after, _ = self.steps
        return np.cumsum(np.append(values[self.lightest].sum(), values[after] - values[before]))

    @cached_property
    def loads(self) -> Floats:
        return self.path(self.load)

    def taken(self, limit: float) -> int:
        """The number of steps that fit."""
        return max(int(np.searchsorted(self.loads, _eased(limit), "right")) - 1, 0)

    def rate(self, limit: float) -> float:
        """What one more unit of the limit would save."""
        taken, rates = self.taken(limit), self.steps[3]
        return float(rates[taken]) if taken < len(rates) else 0.0

    def solve(self, limit: float) -> Ints:
        """The row of each part. If nothing fits, they are the lightest."""
        (parts, _, after, _), taken, rows = self.steps, self.taken(limit), self.lightest.copy()
        last = np.full(len(rows), -1)
        np.maximum.at(last, parts[:taken], np.arange(taken))
        rows[last >= 0] = after[last[last >= 0]]
        room, rate = _eased(limit) - self.load[rows].sum(), self.rate(limit)
        tolerance = _CLOSE_ENOUGH * (self.cost[rows].sum() - rate * room)
        if room > 0 and tolerance < rate * room < np.inf:
            self._search(rows, room, rate, tolerance)
        return rows

    def _search(self, rows: Ints, room: float, rate: float, tolerance: float) -> None:
        """Use the `room` that is left, by changing some of `rows` in place.

        A choice costs the bound, plus its options' regrets at this rate, plus its unused room at
        that rate. So no change whose regret exceeds the gap to the best so far can help.
        """
        low = np.minimum(self.lightest, self.heaviest)
        counts = np.abs(self.heaviest - self.lightest) + 1
        starts, part = counts.cumsum() - counts, np.repeat(np.arange(len(rows)), counts)
        options = (low - starts)[part] + np.arange(len(part))
        costs, loads = (x[options] - x[rows][part] for x in (self.cost, self.load))
        regrets = costs + rate * loads
        nearest = np.minimum.reduceat(np.where(options == rows[part], np.inf, regrets), starts)
        cost, load, gap = np.zeros(1), np.zeros(1), rate * room
        trail, best = [], (0, 0)
        for i in np.argsort(nearest, kind="stable")[:_MOST_SEARCHED]:
            if nearest[i] > gap or gap <= tolerance:
                break
            own = starts[i] + np.flatnonzero(regrets[starts[i] : starts[i] + counts[i]] <= gap)
            cost, load = (
                np.add.outer(x, y[own]).ravel() for x, y in ((cost, costs), (load, loads))
            )
            kept = np.flatnonzero(cost + rate * load <= gap)
            kept = kept[np.lexsort((cost[kept], load[kept]))]
            kept = kept[cost[kept] < np.minimum.accumulate(np.append(np.inf, cost[kept]))[:-1]]
            if len(kept) > _MOST_STATES:
                regret = cost[kept] + rate * load[kept]
                kept = kept[np.sort(np.argpartition(regret, _MOST_STATES)[:_MOST_STATES])]
            cost, load = cost[kept], load[kept]
            trail.append((i, kept // len(own), options[own][kept % len(own)]))
            state = int(np.searchsorted(load, room, "right")) - 1
            if state >= 0 and cost[state] + rate * room < gap:
                gap, best = cost[state] + rate * room, (len(trail), state)
        depth, state = best
        for i, earlier, option in reversed(trail[:depth]):
            rows[i], state = option[state], earlier[state]


def _eased(limit: float) -> float:
    """A limit that is met exactly is met, however the sum rounds."""
    return limit * (1 + 1e-13)


@kernel
def _hulls(
    cost: Floats, load: Floats, lightest: Ints, heaviest: Ints, moves: Ints, rates: Floats
) -> int:
    count = 0
    for part in range(len(lightest)):
        first, last = count, lightest[part]
        direction = 1 if heaviest[part] >= lightest[part] else -1
        for row in range(last + direction, heaviest[part] + direction, direction):
            if cost[row] >= cost[last]:
                continue
            while True:
                rate = (cost[last] - cost[row]) / max(load[row] - load[last], 0.0)
                if count == first or rate < rates[count - 1]:
                    break
                count -= 1
                last = moves[1, count]
            moves[0, count], moves[1, count], moves[2, count], rates[count] = part, last, row, rate
            count, last = count + 1, row
    return count
