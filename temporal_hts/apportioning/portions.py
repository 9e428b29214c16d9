"""The history of portions within their wholes, as share models see it."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.errors import InputError, listed
from temporal_hts.io.grouping import group_rows
from temporal_hts.io.table import Sheet, as_given, as_list, find_column
from temporal_hts.metrics import ratio
from temporal_hts.models.changes.cleaning import find_changes
from temporal_hts.models.intermittent.classes import Demands
from temporal_hts.notes import noted
from temporal_hts.panel.batch import Batch
from temporal_hts.panel.launch import implausible_wait
from temporal_hts.panel.panel import Panel, PanelOptions, as_panel
from temporal_hts.reconciliation.shares import shares_of, to_children
from temporal_hts.typing import Columns, Table

_LEAST_SILENCE = 4
_LEAST_NEW_SALES, _BRISK = 2, 10.0  # periods in a row, and units in each, that show a launch
_LEAST_STEP = 1.3
_MOST_ROUNDS = 200


def read_portions(
    data: Table | Panel | Sheet,
    by: Hashable,
    keys: Sequence[Hashable],
    covariates: Columns,
    options: PanelOptions,
) -> Panel:
    """A portion without a row, in a period in which the others have one, sold nothing."""
    if "regressors" in options:
        raise InputError("Share models take covariates=, not regressors=")
    if isinstance(data, Panel):
        wanted = [*keys, by]
        if set(data.keys.columns) != set(wanted) or not set(as_list(covariates)) <= set(
            data.regressors
        ):
            raise InputError(
                f"As a Panel, history must have keys {listed(wanted)}, and its covariates as "
                "regressors"
            )
        return as_panel(data, **options)
    sheet = as_given(data)
    time = find_column(sheet.frame, options.get("time", "ds"))
    if (
        time is not None
        and sheet.frame[time].nunique() == 1
        and sheet.frame[time].dtype.kind not in "iu"
    ):
        options = {"freq": "D", **options}
    return as_panel(sheet, **{"absent": "zero", **options}, keys=[*keys, by], regressors=covariates)


class Portions:
    """Each of a panel's series is a portion. Those that agree in all keys but `by` make a whole.

    Attributes:
        keys: A row for each whole.
        whole_of: Each portion's row in `keys`.
        wholes: The sparse matrix of wholes by portions.
        values: Portions by periods. NaN is one that was not on sale, or a period without sales.
    """

    def __init__(self, panel: Panel, by: Hashable, covariates: Columns) -> None:
        self.panel, self.by, self.covariates = panel, by, as_list(covariates)
        self.whole_of, self.keys = group_rows(panel.keys, [key for key in panel.keys if key != by])
        count = len(panel)
        self.wholes = sparse.csr_array(
            (np.ones(count), (self.whole_of, np.arange(count))), (len(self.keys), count)
        )
        values = np.maximum(panel.values, 0)
        self.totals = to_children(self.wholes, (self.wholes @ np.nan_to_num(values))[None])[0]
        self.values = np.where(self.totals > 0, values, np.nan)
        launches = _launches(self.values)
        self.values[np.arange(values.shape[1]) < launches[:, None]] = np.nan
        self.notes = [note for note in panel.remarks if note.kind != "returns"]
        self.notes += noted(
            "negative",
            "periods left negative by returns, counted as zero",
            (panel.values < 0).sum(axis=1),
        )
        dates = np.asarray(panel.grid.labels(launches).astype(str))
        detail = "first sold on {date}, so its share is judged on the time since"
        self.notes += noted("launch", detail, launches > 0, dates)
        self.notes += noted("obsolete", "no longer sold, so it gets no forecast share", self.ended)

    @cached_property
    def ended(self) -> Mask:
        """Portions that never sold, or that have been silent for too long to be chance."""
        demands = Demands(self.values)
        silent = (demands.trailing >= _LEAST_SILENCE) & (demands.trailing > 2 * demands.longest)
        ended = silent & implausible_wait(
            demands.trailing, demands.count, np.maximum(demands.active, demands.count)
        )
        ended |= demands.count == 0
        return np.asarray(ended & (self.wholes @ ~ended > 0)[self.whole_of])

    def like_for_like(self, counted: Mask) -> Floats:
        """Each portion's share of the `counted` periods, against those that were then on sale.

        Sales are taken for a portion's weight times its whole's volume in the period, and fitted by
        iterative proportional fitting. With no cell missing, they are the shares of the sums.
        """
        seen = counted & ~np.isnan(self.values) & ~self.ended[:, None]
        values = np.where(seen, self.values, 0.0)
        sums, totals = values.sum(axis=1, keepdims=True), self.wholes @ values
        shares = shares_of(self.wholes, sums[None])[0]
        for _ in range(_MOST_ROUNDS):
            volumes = np.nan_to_num(ratio(totals, self.wholes @ (shares * seen)))[self.whole_of]
            weights = np.nan_to_num(ratio(sums, (volumes * seen).sum(axis=1, keepdims=True)))
            before, shares = shares, shares_of(self.wholes, weights[None])[0]
            if np.abs(shares - before).max() < 1e-9:
                break
        return np.asarray(shares)

    def since_last_step(self) -> Mask:
        """Portions by periods: those since the share of any portion of the whole last stepped."""
        panel, shares = self.panel, ratio(self.values, self.totals)
        batch = Batch(shares, panel.season_length, panel.keys, np.arange(len(panel)))
        steps = find_changes(batch, ~self.ended & (batch.observed > 0), _LEAST_STEP)[1]
        since = np.zeros(len(self.keys), np.int64)
        np.maximum.at(since, self.whole_of[steps.rows], steps.stops)
        return np.asarray(np.arange(shares.shape[1]) >= since[self.whole_of, None])

    def regressors(self) -> Floats:
        """Portions by periods by covariates."""
        arrays = [self.panel.regressors[name] for name in self.covariates]
        return np.stack(arrays, axis=2) if arrays else np.empty((*self.values.shape, 0))


def _launches(values: Floats) -> Ints:
    """The first sale of each portion whose zeros before it are too many to be chance, or else 0."""
    demands = Demands(values)
    since = np.maximum(demands.periods - demands.leading - 1, 0)
    late = implausible_wait(demands.leading, np.maximum(demands.count - 1, 0), since)
    unfailing = (demands.count > since) & (demands.count >= _LEAST_NEW_SALES)
    late |= unfailing & (demands.total >= _BRISK * demands.count)
    return np.asarray((values > 0).argmax(axis=1) * (late & (demands.leading > 0)))
