"""What is stocked: the data's series after their life cycles, or the nodes of a structure."""

from collections.abc import Hashable, Mapping
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from temporal_hts.arrays import Floats, Ints
from temporal_hts.errors import InputError, listed
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.hierarchy.history import Sums, leaf_rows
from temporal_hts.hierarchy.subtotals import refuse_subtotals
from temporal_hts.inventory.options import StockOptions
from temporal_hts.io.keys import check_key_names
from temporal_hts.panel.lifecycle import Lifecycle
from temporal_hts.panel.panel import Panel


class Stockroom:
    """The parts that get a reorder point. With a structure, a part is a node, and upper ones lead.

    Attributes:
        panel: The bottom series.
        keys: A row for each part.
        series: The row of `panel` of each part, or -1 for an upper node.
        sums: The upper nodes by the rows of `panel`.
        groups: Each part's level of the structure, if there is one.
    """

    def __init__(self, data: Panel, options: StockOptions) -> None:
        self.data, self.options, self.life = data, options, None
        if options.lifecycle is not None:
            self.life = Lifecycle.read(options.lifecycle, data, every_series=options.whole_panel)
        self.panel = panel = data if self.life is None else self.life.panel
        self.keys, self.series, self.groups = panel.keys, np.arange(len(panel)), None
        self.sums = sparse.csr_array((0, len(panel)))
        if (structure := options.structure) is not None:
            if not isinstance(structure, Hierarchy):
                structure = Hierarchy.structural(panel.keys, structure)
                refuse_subtotals(data)
            check_key_names(panel.keys, ["group"])
            nodes, uppers = pd.DataFrame(structure.columns), structure.uppers
            rows, kept = leaf_rows(nodes.iloc[uppers:], panel.keys), np.arange(len(nodes))
            if options.at is not None:
                kept = kept[structure.spans[_level(options.at, structure.names)]]
            self.keys = nodes.iloc[kept].reset_index(drop=True)
            self.series = np.append(np.full(uppers, -1), rows)[kept]
            self.groups = np.array(structure.names, object)[structure.groups[kept]]
            self.sums = structure.aggregation[kept[kept < uppers]][:, np.argsort(rows)]

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def bottom(self) -> Ints:
        """The rows of `panel` that are parts themselves."""
        return np.asarray(self.series[self.series >= 0])

    @property
    def levels(self) -> list[Ints]:
        """The parts of each level of the structure. Each level is a way to hold the same stock."""
        if self.groups is None:
            return [np.arange(len(self))]
        return [np.flatnonzero(self.groups == name) for name in dict.fromkeys(self.groups)]

    def labelled(self, columns: Mapping[str, object]) -> pd.DataFrame:
        """The columns, between the parts' keys and any `group`."""
        table = self.keys.assign(**columns)
        return table if self.groups is None else table.assign(group=self.groups)

    @cached_property
    def remaining(self) -> Floats:
        """The periods until each part ends, if its life cycle says."""
        if self.life is None:
            return np.full(len(self), np.inf)
        left = np.maximum(self.life.ends - self.panel.grid.length, 0)
        above = np.maximum.reduceat(left[self.sums.indices], self.sums.indptr[:-1])
        return np.append(above, left[self.bottom])

    @cached_property
    def recorded(self) -> Floats:
        """Each part's demand by period, with that of the parts that it has replaced."""
        values = self.panel.values if self.life is None else self.life.handed_over()
        if self.groups is None:
            return values
        sums = Sums.of(self.sums, values, values)
        return np.vstack(
            [np.where(sums.gaps < sums.children, sums.totals, np.nan), values[self.bottom]]
        )


def _level(name: Hashable, names: list[str]) -> int:
    """A level by its name, whose keys may come in any order."""
    wanted = (
        set(map(str, name))
        if isinstance(name, list | tuple)
        else set(str(name).replace("*", "/").split("/"))
    )
    for i, own in enumerate(names):
        if set(own.split("/")) == wanted:
            return i
    raise InputError(
        f"at={name!r} is no level of the structure. The levels are {listed(names, 30)}"
    )
