"""Methods that trust one level: bottom-up, top-down and middle-out."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.products import times_each
from temporal_hts.errors import InputError, check_choice, check_count, listed
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.reconciliation.shares import (
    FROM_HISTORY,
    RECENT_PERIODS,
    shares_from_history,
    shares_of,
    to_children,
)
from temporal_hts.typing import Proportions

SINGLE_LEVEL = ("bottom_up", "top_down", "middle_out")


@dataclass(frozen=True, kw_only=True)
class Splitting:
    """How a trusted level's forecasts reach the bottom. `th.reconcile` explains the options."""

    proportions: Proportions | None = None
    middle: Hashable = None
    path: Sequence[Hashable] | None = None
    recent: int = RECENT_PERIODS

    def __post_init__(self) -> None:
        check_choice("proportions", self.proportions, (None, "forecast", *FROM_HISTORY))
        check_count("recent", self.recent)

    def refuse_unused(self, method: object) -> None:
        """Refuse any of these options with a method that shares nothing out."""
        if isinstance(method, str) and method in ("top_down", "middle_out"):
            return
        for field in fields(self):
            if getattr(self, field.name) not in (None, field.default):
                raise InputError(f"{field.name}= is for method='top_down' or 'middle_out'")


class Split:
    """The forecasts of one level shared out among the bottom nodes, and summed up again."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        method: str,
        base: Floats,
        history: Floats | None,
        how: Splitting,
    ) -> None:
        self.hierarchy = hierarchy
        level = _trusted_level(hierarchy, method, how)
        self.span, self.wholes = hierarchy.spans[level], _wholes(hierarchy, level)
        self.outside = _holders(self.wholes) == 0  # bottom nodes above the trusted level
        bottom = hierarchy.bottom(base)
        kind = how.proportions or ("forecast" if history is None else "historical")
        if self.span.start >= hierarchy.uppers:
            self.shares = np.ones_like(bottom)
        elif kind == "forecast":
            for step in reversed(_path(hierarchy, level, how.path)):
                wholes = _wholes(hierarchy, step)
                shared = shares_of(wholes, bottom) * to_children(
                    wholes, base[:, hierarchy.spans[step]]
                )
                bottom = np.where(_holders(wholes)[:, None] > 0, shared, bottom)
            self.shares = shares_of(self.wholes, bottom)
        elif history is None:
            raise InputError(f"proportions={kind!r} needs history= of the bottom nodes")
        else:
            self.shares = shares_from_history(self.wholes, history, kind, how.recent)

    def apply(self, base: Floats) -> Floats:
        shared = self.shares * to_children(self.wholes, base[:, self.span])
        return self.hierarchy.spread(
            np.where(self.outside[:, None], self.hierarchy.bottom(base), shared)
        )

    def errors(self, errors: Floats) -> Floats:
        """Bottom nodes keep their own errors, and share what the trusted level's differ by."""
        bottom = self.hierarchy.bottom(errors)
        gaps = to_children(self.wholes, errors[:, self.span] - times_each(self.wholes, bottom))
        return self.hierarchy.spread(bottom + self.shares.mean(axis=2, keepdims=True) * gaps)


def _trusted_level(hierarchy: Hierarchy, method: str, how: Splitting) -> int:
    last = len(hierarchy.names) - 1
    if method == "bottom_up" or last == 0:
        return last
    if method == "top_down":
        if not hierarchy.timed and _holders(hierarchy.summing[hierarchy.spans[0]]).min() == 0:
            raise InputError("top_down needs a top level that covers every bottom node")
        return 0
    if how.middle is not None:
        return _level(hierarchy, how.middle)
    if last > 2:
        crossed = (
            "" if _nested(hierarchy, range(last)) else ", and as its keys are crossed, a path="
        )
        raise InputError(
            f"middle_out needs middle= as one of {listed(hierarchy.names, 20)}{crossed}"
        )
    return 1


def _level(hierarchy: Hierarchy, name: Hashable) -> int:
    """A level by its name or, failing that, as the first to have that key last."""
    names = hierarchy.names
    matches = [i for i, own in enumerate(names) if set(own.split("/")) == set(str(name).split("/"))]
    matches += [i for i, own in enumerate(names) if own.split("/")[-1] == name]
    if not matches:
        raise InputError(f"There is no level {name!r}. The levels are {listed(names, 20)}")
    return matches[0]


def _wholes(hierarchy: Hierarchy, level: int) -> sparse.csr_array:
    wholes = hierarchy.summing[hierarchy.spans[level]]
    if _holders(wholes).max() > 1 or (wholes.data < 0).any():
        raise InputError(
            f"Level {hierarchy.names[level]!r} cannot be shared out, as its nodes overlap or have "
            "negative weights. Use bottom_up, or a method such as wls_struct"
        )
    return wholes


def _holders(wholes: sparse.csr_array) -> Ints:
    """How many of a level's nodes hold each bottom node."""
    return np.asarray((wholes != 0).sum(axis=0))


def _nested(hierarchy: Hierarchy, levels: Sequence[int]) -> bool:
    """Whether each node of each level lies inside one node of the level before."""
    members = [abs(hierarchy.summing[hierarchy.spans[level]]) for level in levels]
    return all(((b @ a.T) != 0).sum(axis=1).max() <= 1 for a, b in pairwise(members))


def _path(hierarchy: Hierarchy, level: int, named: Sequence[Hashable] | None) -> list[int]:
    """The levels between the trusted one and the bottom, through which forecasts are shared."""
    last = len(hierarchy.names) - 1
    if named is None:
        if _nested(hierarchy, range(last)):
            return list(range(level + 1, last))
        if hierarchy.timed:
            return []
        raise InputError(
            "Forecast proportions follow one way down, but these keys are crossed. Name the levels "
            f"to pass through with path=, from {listed(hierarchy.names, 20)}, or use "
            "proportions from history"
        )
    steps = sorted({_level(hierarchy, name) for name in named} - set(range(level + 1)) - {last})
    if not _nested(hierarchy, [level, *steps]):
        raise InputError(f"Each level of path={list(named)} must lie inside the one before it")
    return steps
