"""Labelled nodes, and the sparse matrix that makes the upper ones from the bottom ones."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, lru_cache
from numbers import Integral
from typing import TypeAlias, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from temporal_hts.arrays import Array, Floats, Ints, Mask
from temporal_hts.calendar.levels import Moment, periods_between, read_levels, span_grid
from temporal_hts.compute.products import times_each
from temporal_hts.errors import MAX_HORIZON, InputError, check_choice, check_count, listed
from temporal_hts.hierarchy.history import Sums, leaf_rows
from temporal_hts.hierarchy.lookup import nodes_by_labels, nodes_by_names
from temporal_hts.hierarchy.periods import divisors, overlap, read_factors
from temporal_hts.hierarchy.structure import (
    ALL,
    Nodes,
    from_keys,
    from_parents,
    from_summing,
    from_weights,
)
from temporal_hts.io.calendars import CalendarTable
from temporal_hts.io.sheet import Sheet
from temporal_hts.io.table import DEFAULT_KEY
from temporal_hts.panel.buckets import HOWS
from temporal_hts.panel.panel import Panel, PanelOptions, as_panel, long_frame
from temporal_hts.typing import How, Table

# A node by its position, its name, or a tuple or mapping of its labels.
Node: TypeAlias = Hashable | Mapping[Hashable, Hashable]


class Hierarchy:
    """Nodes that must agree, upper ones first and bottom ones last.

    Build one with `temporal`, `calendar`, `structural`, `from_parents`, `from_matrix` or `cross`.

    Attributes:
        aggregation: The sparse matrix of upper nodes by bottom nodes.
        nodes: A frame with the labels of each node.
        names: The levels, from the top down.
        groups: Each node's place in `names`.
        timed: Whether nodes are periods, so that those of a level follow one another in time.

    Examples:
        >>> keys = pd.DataFrame({"state": ["N", "N", "S"], "store": ["a", "b", "c"]})
        >>> th.Hierarchy.structural(keys, "state/store")
        <Hierarchy: 6 nodes over 3, in levels 'total', 'state', 'state/store'>
        >>> th.Hierarchy.temporal(4).aggregation.toarray().tolist()
        [[1.0, 1.0, 1.0, 1.0], [1.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 1.0]]
    """

    def __init__(self, nodes: Nodes, *, timed: bool = False) -> None:
        self.aggregation, self.columns, self.groups, self.names = nodes
        self.uppers, self.bottoms = self.aggregation.shape
        self.timed = timed

    @classmethod
    def temporal(
        cls,
        season_length: int | None = None,
        *,
        factors: Sequence[int] | None = None,
        how: How = "sum",
    ) -> "Hierarchy":
        """One cycle at each of `factors`, by default every divisor of `season_length`.

        Nodes run from the coarsest factor to the finest, then in time. They are labelled by
        `level` (the factor) and `step` (from 1).
        """
        check_choice("how", how, HOWS)
        if season_length is None and factors is not None:
            season_length = math.lcm(*read_factors(factors))
        cycle = check_count("season_length", season_length, most=MAX_HORIZON)
        sizes = read_factors(divisors(cycle) if factors is None else factors)
        if odd := [k for k in sizes if cycle % k]:
            raise InputError(f"Factor {listed(odd)} does not divide season_length {cycle}")
        return _temporal(cycle, sizes, how)

    @classmethod
    def from_edges(
        cls, edges: Mapping[str, Array] | Mapping[int, Array], how: str = "sum"
    ) -> "Hierarchy":
        """Levels of time from the coarsest to the bottom, each given by its periods' edges."""
        *upper, bottom = edges.values()
        starts = np.concatenate([[], *(e[:-1] for e in upper)])
        stops = np.concatenate([[], *(e[1:] for e in upper)])
        counts = [len(e) - 1 for e in edges.values()]
        columns: dict[Hashable, Array] = {
            "level": np.repeat(np.array(list(edges)), counts),
            "step": np.concatenate([np.arange(1, count + 1) for count in counts]),
        }
        groups = np.repeat(np.arange(len(edges)), counts)
        matrix = overlap(starts, stops, len(bottom) - 1, how)
        return cls(Nodes(matrix, columns, groups, [str(name) for name in edges]), timed=True)

    @classmethod
    def calendar(
        cls,
        start: Moment,
        end: Moment,
        levels: str | Sequence[str | int],
        *,
        how: How = "sum",
        calendar: Table | None = None,
    ) -> "Hierarchy":
        """The whole periods of each level from `start` to `end`, labelled by `level` and `ds`.

        The finest level is the bottom. A week that straddles two months is split by days.
        `calendar` is a table that defines further levels.
        """
        check_choice("how", how, HOWS)
        table = None if calendar is None else CalendarTable(calendar)
        grid = span_grid(start, end, levels, table)
        length = int(grid.length)
        edges, dates = {}, []
        for level in reversed(read_levels(levels, grid, table)):
            periods = periods_between(level, grid, 0, length)
            whole = periods.starts >= 0
            if whole.any():
                edges[level.name] = np.append(periods.starts[whole], periods.stops[-1])
                dates.append(periods.first[whole])
        hierarchy = cls.from_edges(edges, how)
        hierarchy.columns = {"level": hierarchy.columns["level"], "ds": dates[0].append(dates[1:])}
        return hierarchy

    @classmethod
    def structural(cls, keys: Table, structure: str) -> "Hierarchy":
        """Sums over key columns, as in "(state/region)*purpose": "/" nests and "*" crosses.

        Bottom nodes are the distinct rows of `keys`, sorted. A key summed over reads "<all>".
        """
        return cls(from_keys(keys, structure))

    @classmethod
    def from_parents(
        cls,
        table: Table | Sheet,
        *,
        child: Hashable = "child",
        parent: Hashable = "parent",
        weight: Hashable | None = None,
    ) -> "Hierarchy":
        """A tree from a row for each child. `weight` is how much of it counts in its parent."""
        return cls(from_parents(table, child, parent, weight))

    @classmethod
    def from_matrix(
        cls,
        matrix: ArrayLike | sparse.sparray | pd.DataFrame,
        *,
        labels: Sequence[Hashable] | None = None,
    ) -> "Hierarchy":
        """Any real weights, upper nodes by bottom nodes. A frame's axes give the labels."""
        if labels is None and isinstance(matrix, pd.DataFrame):
            if DEFAULT_KEY in matrix:
                return cls.from_summing(matrix)
            labels = [*matrix.index, *matrix.columns]
            labels = labels if len(set(labels)) == len(labels) else None
        try:
            dense = None if sparse.issparse(matrix) else np.array(matrix, np.float64, ndmin=2)
            weights = sparse.csr_array(
                matrix if dense is None else dense, dtype=np.float64, copy=True
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"The matrix must be a table of numbers: {error}") from error
        if not np.isfinite(weights.data).all() or weights.shape[1] == 0:
            raise InputError(
                "The matrix must have finite weights, and a column for each bottom node"
            )
        size = sum(weights.shape)
        names = pd.Index(range(size) if labels is None else labels).astype(str)
        if len(names) != size or names.has_duplicates:
            raise InputError(f"labels must be {size} distinct names, upper nodes first")
        return cls(from_weights(weights, names))

    @classmethod
    def from_summing(
        cls, table: Table | Sheet, *, tags: Mapping[str, Sequence[str]] | None = None
    ) -> "Hierarchy":
        """From a summing matrix with labels, such as hierarchicalforecast's `S_df` and `tags`.

        It has a row for every node, named by its index or a column `unique_id`, and a column for
        each bottom node. `tags` gives the nodes of each level, from the top down.

        Examples:
            >>> summing = pd.DataFrame({"a": [1, 1, 0], "b": [1, 0, 1]}, ["all", "a", "b"])
            >>> th.Hierarchy.from_summing(summing, tags={"top": ["all"], "shop": ["a", "b"]})
            <Hierarchy: 3 nodes over 2, in levels 'top', 'shop'>
        """
        return cls(from_summing(table, tags))

    def cross(self, temporal: "Hierarchy") -> "CrossHierarchy":
        """Every node of this structure at every node of a temporal or calendar hierarchy."""
        return CrossHierarchy(self, temporal)

    @cached_property
    def nodes(self) -> pd.DataFrame:
        frame = pd.DataFrame(self.columns)
        return frame if self.timed else frame.assign(group=np.array(self.names)[self.groups])

    @cached_property
    def labels(self) -> pd.Index:
        """One name for each node: its labels joined by "/", which is doubled inside a label."""
        texts = [pd.Series(c).astype(str).str.replace("/", "//") for c in self.columns.values()]
        return pd.Index(
            texts[0].str.cat(texts[1:], sep="/") if texts[1:] else pd.Series(*self.columns.values())
        )

    @cached_property
    def constraints(self) -> sparse.csr_array:
        """`[I, -A]`, whose product with coherent values is zero."""
        return sparse.hstack([sparse.eye_array(self.uppers), -self.aggregation], format="csr")

    @cached_property
    def transposed(self) -> sparse.csr_array:
        return self.constraints.T.tocsr()

    @cached_property
    def summing(self) -> sparse.csr_array:
        """`[A; I]`, which makes every node from the bottom ones."""
        return sparse.vstack([self.aggregation, sparse.eye_array(self.bottoms)], format="csr")

    @cached_property
    def sizes(self) -> Floats:
        """Each node's sum of squared weights: for plain sums, its number of bottom nodes."""
        return np.append(self.aggregation.power(2).sum(axis=1), np.ones(self.bottoms))

    @cached_property
    def spans(self) -> list[slice]:
        """The nodes of each level."""
        edges = np.searchsorted(self.groups, np.arange(len(self.names) + 1)).tolist()
        return [slice(*edges[i : i + 2]) for i in range(len(self.names))]

    @cached_property
    def crossings(self) -> int:
        """How many lists of keys are crossed: as many as there are levels that sum over one key."""
        firsts = [span.start for span in self.spans if span.start < span.stop]
        summed = np.sum([np.asarray(c, object)[firsts] == ALL for c in self.columns.values()], 0)
        return int((summed == 1).sum())

    @cached_property
    def twins(self) -> Ints:
        """For each upper node, the first one that is the same sum of the same bottom nodes.

        Under many crossed keys most nodes are such repeats, and one fit can serve them all.
        """
        probes = np.random.default_rng(0).random((self.bottoms, 2))
        signatures = np.ascontiguousarray(self.aggregation.sorted_indices() @ probes)
        _, first, kind = np.unique(
            signatures.view(np.complex128)[:, 0], return_index=True, return_inverse=True
        )
        return first[kind]

    def spread(self, bottom: Floats) -> Floats:
        """Every node's values from the bottom ones, for a stack of nodes-by-columns matrices."""
        return np.concatenate([times_each(self.aggregation, bottom), bottom], axis=1)

    def all_of(self, bottoms: Mask, weights: Mask) -> Mask:
        """For each node: whether its bottom nodes are all marked, and its entries in `summing`."""
        summing = self.summing
        faults = 1.0 * ~(bottoms[summing.indices] & weights)
        return np.asarray(
            sparse.csr_array((faults, summing.indices, summing.indptr), summing.shape).sum(axis=1)
            == 0
        )

    def bottom(self, stack: Array) -> Array:
        """A view of a stack's bottom nodes."""
        return stack[:, self.uppers :]

    def by_node(self, stack: Array) -> Array:
        """A stack with a row for each node."""
        return stack.swapaxes(0, 1).reshape(len(self), -1)

    def cell(self, position: int) -> tuple[slice | int, int]:
        """Where a node is in a stack."""
        return slice(None), position

    def aggregate(self, data: Panel | Table, **reading: Unpack[PanelOptions]) -> pd.DataFrame:
        """The history of every node of a structure, as `unique_id`, `ds` and `y`.

        `data` holds the bottom nodes, and `reading` has the options of `Panel`. A late starter
        adds nothing before it starts, and a missing value adds the one before it.
        """
        if self.timed:
            raise InputError("Only a structure aggregates series. For time, use th.aggregate")
        keys = {} if isinstance(data, Panel) else {"keys": list(self.columns)}
        panel = as_panel(data, **(keys | reading))
        values = panel.values[leaf_rows(self.nodes.iloc[self.uppers :, :-1], panel.keys)]
        estimates = pd.DataFrame(values.T).ffill().to_numpy().T
        history = np.vstack([Sums.of(self.aggregation, values, estimates).history(), values])
        frame = long_frame(
            self.labels.to_frame(False, "unique_id"), {"ds": panel.index}, {"y": history}
        )
        started = np.logical_or.accumulate(~np.isnan(history), axis=1).ravel()
        return frame if started.all() else frame[started].reset_index(drop=True)

    def position(self, node: Node) -> int:
        """Find a node by position, by name, or by a tuple or mapping of its labels."""
        if isinstance(node, Integral) and -len(self) <= int(node) < len(self):
            return int(node) % len(self)
        if isinstance(node, tuple) and len(node) <= len(self.columns):
            node = dict(zip(self.columns, node, strict=False))
        if isinstance(node, Mapping) and set(node) <= set(self.columns):
            return int(self.find(pd.DataFrame([{c: node.get(c, ALL) for c in self.columns}]))[0])
        if isinstance(node, str):
            return int(self.named(pd.Series([node]))[0])
        raise InputError(f"{node!r} is not one of the {len(self):,} nodes")

    def find(self, frame: pd.DataFrame) -> Ints:
        """The node of each row, from its label columns. An empty label or "Total" is "<all>"."""
        return nodes_by_labels(self.columns, frame)

    def named(self, names: pd.Series) -> Ints:
        """The node of each name. Where it is clear, a name may leave out each "<all>".

        All the names may also begin with one for the total, as hierarchicalforecast's do.
        """
        return nodes_by_names(self.columns, self.labels, names)

    def name(self, position: int) -> str:
        """A node, for a message."""
        return f"node {position} ({self.labels[position]})"

    def __len__(self) -> int:
        return int(self.uppers + self.bottoms)

    def __repr__(self) -> str:
        return (
            f"<Hierarchy: {len(self):,} nodes over {self.bottoms:,}, in levels "
            f"{listed(self.names)}>"
        )


class CrossHierarchy(Hierarchy):
    """A structure crossed with time. Its own matrix is built only if it is asked for.

    Nodes go series by series, except that the bottom periods of the bottom series come last.
    """

    def __init__(self, structure: Hierarchy, time: Hierarchy) -> None:
        if structure.timed or not time.timed or CrossHierarchy in (type(structure), type(time)):
            raise InputError("cross takes a structure first, then a temporal or calendar hierarchy")
        if clash := set(structure.columns) & set(time.columns):
            raise InputError(f"Key column {listed(clash)} has the name of a time label. Rename it")
        self.structure, self.time, self.timed = structure, time, False
        self.bottoms = structure.bottoms * time.bottoms
        self.uppers = len(structure) * len(time) - self.bottoms
        self.names = [f"{a} by {b}" for a in structure.names for b in time.names]
        self.shape = len(structure), len(time)

    # A stack is series by temporal nodes by columns.

    def spread(self, bottom: Floats) -> Floats:
        series = self.structure.spread(bottom.reshape(1, len(bottom), -1))
        return self.time.spread(series.reshape(-1, *bottom.shape[1:]))

    def bottom(self, stack: Array) -> Array:
        return stack[self.structure.uppers :, self.time.uppers :]

    def by_node(self, stack: Array) -> Array:
        return stack.reshape(len(self), -1)[self.order]

    def cell(self, position: int) -> tuple[slice | int, int]:
        return divmod(int(self.order[position]), len(self.time))

    @cached_property
    def order(self) -> Ints:
        """Each node's place in the flattened table of series by temporal nodes."""
        bottom = np.zeros(self.shape, bool)
        self.bottom(bottom)[:] = True
        return np.argsort(bottom.ravel(), kind="stable")

    @cached_property
    def aggregation(self) -> sparse.csr_array:
        every = sparse.kron(self.structure.summing, self.time.summing, format="csr")
        return sparse.csr_array(every[self.order[: self.uppers]])

    @cached_property
    def columns(self) -> dict[Hashable, Array]:  # type: ignore[override]
        series, period = np.divmod(self.order, len(self.time))
        columns = {name: column[series] for name, column in self.structure.columns.items()}
        return columns | {name: column[period] for name, column in self.time.columns.items()}

    @cached_property
    def groups(self) -> Ints:  # type: ignore[override]
        pairs = self.structure.groups[:, None] * len(self.time.names) + self.time.groups
        return pairs.ravel()[self.order]


@lru_cache(64)
def _temporal(cycle: int, factors: tuple[int, ...], how: str) -> Hierarchy:
    sizes = sorted({1, *factors}, reverse=True)
    return Hierarchy.from_edges({k: np.arange(0, cycle + 1, k) for k in sizes}, how)
