"""The first stage of a plan: forecasts of every series at every level, each made on its own."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats
from temporal_hts.compute.threads import each
from temporal_hts.errors import InputError
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.models.model import Model
from temporal_hts.notes import Note, notes_frame, warn_once
from temporal_hts.panel.layout import Data
from temporal_hts.panel.panel import PanelOptions
from temporal_hts.planning.bottom import BaseBlock, BottomSeries
from temporal_hts.planning.known import Closed, Holidays, Ignored
from temporal_hts.planning.options import (
    FitOptions,
    Levels,
    Models,
    Nonnegative,
    QuantileSource,
    ReconcileOptions,
    Structure,
    UpperRules,
)
from temporal_hts.planning.plan import Plan
from temporal_hts.planning.planner import Planner
from temporal_hts.planning.reconciling import engine_arrays, floored, unreconciled_rows
from temporal_hts.planning.specification import Specification
from temporal_hts.planning.upper import Partition, UpperFits, whole_structure
from temporal_hts.planning.weights import PlanMethodName
from temporal_hts.reconciliation.custom import CovarianceFunction, Matrix, MethodFunction, OwnMethod
from temporal_hts.reconciliation.engine import Method, estimate
from temporal_hts.reconciliation.estimates import ErrorCovariance
from temporal_hts.typing import Proportions, Table


def base_forecasts(
    data: Data,
    horizon: int | str,
    *,
    levels: Levels | None = None,
    structure: Structure | None = None,
    model: Models | None = None,
    future: Table | None = None,
    holidays: Holidays | None = None,
    events: Table | None = None,
    closed: Closed | None = None,
    ignore: Ignored | None = None,
    lifecycle: Table | None = None,
    calendar: Table | None = None,
    upper_regressors: UpperRules = "mean",
    season_length: int | None = None,
    **reading: Unpack[PanelOptions],
) -> "BaseForecasts":
    """Forecast each level and node on its own, so that they can be reconciled in many ways.

    This is the first stage of `th.forecast`, which explains the options.

    Examples:
        >>> base = th.base_forecasts("examples/synthetic_sales.csv", 6, levels=["M", "Q"])
        >>> [base.reconcile(method=name).method for name in ("ols", "mint_shrink")]
        ['ols', 'mint_shrink']
    """
    options = FitOptions(
        levels=levels,
        structure=structure,
        model=model,
        future=future,
        holidays=holidays,
        events=events,
        closed=closed,
        ignore=ignore,
        lifecycle=lifecycle,
        calendar=calendar,
        upper_regressors=upper_regressors,
        season_length=season_length,
        how=reading.pop("how", None),
    )
    base = BaseForecasts.fit(Specification(options.panel(data, reading), horizon, options))
    warn_once(base.remarks)
    return base


@dataclass(frozen=True, eq=False, repr=False)
class BaseForecasts:
    """What `th.base_forecasts` returns. It is data: it pickles, and reconciles without a refit.

    `forecasts`, `residuals` and `hierarchy` are what the reconciliation method is given, in the
    shapes that `th.reconcile` takes. They are of the cleaned series: effects and closed days are
    put back afterwards. A level that was too short to fit has NaN.

    Attributes:
        model: The bottom series' model, with what it learned from the panel.

    Examples:
        >>> sales = th.read("examples/synthetic_sales.csv")
        >>> base = th.base_forecasts(sales, 6, levels="M", structure="state/store/item")
        >>> made = th.reconcile(
        ...     base.forecasts, base.hierarchy, method="mint_shrink", residuals=base.residuals
        ... )
        >>> made.shape == (len(base.hierarchy), 6)
        True
    """

    spec: Specification
    blocks: Sequence[BaseBlock]
    model: Model
    input_notes: list[Note]

    @classmethod
    def fit(cls, spec: Specification, *, history: bool = True) -> "BaseForecasts":
        """Without `history`, top-down proportions cannot be taken from it."""
        series = BottomSeries(spec, spec.panel, spec.nodes)
        if spec.structure is not None:
            return cls.of_partitions(spec, [Partition.fit(series, spec.structure, history=history)])
        runs = series.blocks(2 * spec.timeline.reach)  # quantiles will follow each step's shock
        blocks = each(lambda rows: BaseBlock.fit(series, rows, history=history), runs, "fitting")
        return cls(spec, blocks, series.models.bottom, series.notes)

    @classmethod
    def of_partitions(
        cls, spec: Specification, partitions: Sequence[Partition], uppers: UpperFits | None = None
    ) -> "BaseForecasts":
        """Those of a structure whose bottom series have been fitted."""
        notes = [note for partition in partitions for note in partition.notes]
        block = whole_structure(spec, partitions, uppers)
        return cls(spec, [block], partitions[0].models.bottom, notes)

    def reconcile(
        self,
        method: PlanMethodName | MethodFunction | None = None,
        *,
        covariance: CovarianceFunction | Matrix | None = None,
        quantiles: Sequence[float] = (),
        fixed: Table | None = None,
        nonnegative: Nonnegative | None = None,
        distribution: QuantileSource | None = None,
        calibrate: bool = True,
        paths: int = 1000,
        seed: int = 0,
        proportions: Proportions | None = None,
        middle: Hashable = None,
        path: Sequence[Hashable] | None = None,
    ) -> Plan:
        """Make a plan of them. This is the second stage of `th.forecast`, which has the options."""
        options = ReconcileOptions(
            method=method,
            covariance=covariance,
            quantiles=quantiles,
            fixed=fixed,
            nonnegative=nonnegative,
            distribution=distribution,
            calibrate=calibrate,
            paths=paths,
            seed=seed,
            proportions=proportions,
            middle=middle,
            path=path,
        )
        options.refuse_unused()
        return self.planned(Planner(self.spec, options))

    def covariance(self, method: PlanMethodName | None = None) -> ErrorCovariance:
        """The W that a method, or the default, estimates from these residuals."""
        spec, chosen = self.spec, self.spec.method(ReconcileOptions(method=method))
        _, residuals = self._engine_arrays(chosen)
        estimated = estimate(spec.hierarchy, spec.solvable(chosen), residuals)
        if isinstance(estimated, OwnMethod):
            raise InputError("A method that is a function has no covariance. Give a method's name")
        return ErrorCovariance(spec.hierarchy, estimated, residuals)

    def planned(self, planner: Planner) -> Plan:
        return planner.plan(lambda block: block, self.blocks, self.model, self.input_notes)

    def to_frame(self) -> pd.DataFrame:
        """The rows of a plan, with the base forecasts as `forecast`."""
        rows = [unreconciled_rows(self.spec, block) for block in self._floored()]
        actual = [self.spec.summed(block.constraints.actual) for block in self.blocks]
        return self.spec.frame([("forecast", np.vstack(rows)), ("actual", np.vstack(actual))])

    @property
    def keys(self) -> pd.DataFrame:
        """A row for each series, upper ones first."""
        return self.spec.keys

    @property
    def hierarchy(self) -> Hierarchy:
        """One cycle of the levels of time, the structure, or the two crossed."""
        return self.spec.hierarchy

    @property
    def forecasts(self) -> Floats:
        """Nodes by periods for a structure at one level, and else series by nodes by cycles."""
        forecasts, _ = self._engine_arrays()
        return forecasts[0] if self.spec.by_period else forecasts

    @property
    def residuals(self) -> Floats:
        """The latest one-step errors, laid out as `forecasts` is, with NaN for a gap."""
        _, residuals = self._engine_arrays()
        return residuals[0] if self.spec.by_period else residuals

    @property
    def remarks(self) -> list[Note]:
        own = (
            note.moved(block.first + np.arange(len(block.levels.residuals)))
            for block in self.blocks
            for note in block.levels.notes
        )
        return [*self.input_notes, *own]

    @property
    def notes(self) -> pd.DataFrame:
        """What was assumed or changed, by series."""
        return notes_frame(self.remarks, self.keys)

    def _floored(self) -> list[BaseBlock]:
        return [floored(self.spec, block, None) for block in self.blocks]

    def _engine_arrays(self, method: Method | None = None) -> tuple[Floats, Floats]:
        pairs = [engine_arrays(self.spec, block, method) for block in self._floored()]
        forecasts, residuals = map(np.concatenate, zip(*pairs, strict=True))
        return forecasts, residuals

    def __repr__(self) -> str:
        return f"<BaseForecasts: {self.spec.describe()}>"
