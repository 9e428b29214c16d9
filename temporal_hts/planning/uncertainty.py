"""The joint distribution of a plan's bottom cells, as data."""

from dataclasses import dataclass, field, replace

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.distributions.errors import Errors
from temporal_hts.distributions.forecast import product
from temporal_hts.distributions.marginals import Marginals
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.metrics import ratio
from temporal_hts.planning.bottom import BaseBlock
from temporal_hts.planning.calibration import Calibration
from temporal_hts.planning.earlier import EarlierErrors, bands_of
from temporal_hts.planning.options import QuantileSource, ReconcileOptions
from temporal_hts.planning.specification import Specification
from temporal_hts.reconciliation.custom import OwnMethod

_LINKING_PERIODS = 120
_DISAGREEMENT = 0.7  # of two equally good forecasts, each bears half of their squared difference
_FEW_SHOCKS = 32  # up to which the errors in full take less memory than the models that give them

# A range grows with its forecast up to this factor, and beyond it is only shifted. Otherwise an
# order of 100 for a part that sells 0.1 a month would get a range of thousands.
_MOST_GROWTH = 2.0


@dataclass(frozen=True, eq=False)
class CellErrors(Errors):
    """The bottom cells' errors, from shocks that have a row for every series.

    Attributes:
        reconciled: The base errors of all levels and series, once they are reconciled.
        steps, factors: The step of those that each period takes, and what it is multiplied by.
        lasting: The size of the reconciliation adjustment, as an error shared by all steps. The
            base models disagreed by that much.
    """

    reconciled: Errors
    steps: Ints
    factors: Floats
    lasting: Floats

    def __call__(self, shocks: Floats) -> Floats:
        errors = self.reconciled(shocks)
        if not np.array_equal(self.steps, np.arange(errors.shape[1])):
            errors = errors.take(self.steps, axis=1)
        if (self.factors != 1).any():
            errors *= self.factors[..., None]
        errors += self.lasting[:, :, None] * shocks[-len(errors) :, :1]
        return errors

    @property
    def shocks(self) -> int:
        return self.reconciled.shocks

    def prepared(self, columns: int) -> Errors:
        return replace(self, reconciled=self.reconciled.prepared(columns))


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """What paths and quantiles are drawn from.

    Attributes:
        mean: The cells that the errors belong to, before any pin or override.
        cells: The marginal distributions of the bottom cells.
        rows: Those of every series' rows, for quantiles that are read from moments.
        links: In a structure, each series' latest residuals, scaled to unit length. Their products
            are the correlations between the series' shocks.
        earlier: The errors of every series at earlier origins, unless calibration is off.
        calibrations: Those that have been needed so far, by what they were measured on.
    """

    mean: Floats
    errors: Errors
    cells: Marginals
    rows: Marginals
    links: Floats | None
    earlier: EarlierErrors | None
    calibrations: dict[QuantileSource, Calibration] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        spec: Specification,
        block: BaseBlock,
        options: ReconcileOptions,
        reconciled: Errors,
        cleaned: Floats,
        mean: Floats,
    ) -> "Uncertainty":
        """`cleaned` are the reconciled cells, and `mean` the same times their multipliers."""
        timeline, constraints, finest = spec.timeline, block.constraints, block.levels.finest
        base = timeline.to_come(finest.mean[spec.uppers :])
        multiplier = np.broadcast_to(product(constraints.multipliers), base.shape)
        shape = finest.shape.take(slice(spec.uppers, None), timeline.steps)
        factors = timeline.lengths * np.sqrt(timeline.shares)
        if constraints.multipliers:
            factors, shape = factors * shape.stretch(multiplier), shape.exposed(multiplier)
        if shape.sparse.any():  # sparse demand that is moved comes in other sizes, and errs as much
            moved = shape.sparse[:, None] & (base > 0)
            factors = factors * np.where(moved, np.clip(ratio(cleaned, base), 0.2, 5), 1.0)
        lasting = np.abs((cleaned - base) * multiplier)
        errors: Errors = CellErrors(reconciled, timeline.steps, factors, lasting)
        links = None
        if spec.structure is not None:
            links = _residual_links(timeline.hierarchy, block.levels.residuals)
        elif errors.shocks <= _FEW_SHOCKS and not isinstance(spec.method(options), OwnMethod):
            errors = errors.in_full()
        nonnegative, whole = constraints.nonnegative, constraints.whole
        return cls(
            mean,
            errors,
            Marginals(nonnegative, whole, shape),
            Marginals(spec.nonnegative(nonnegative), spec.whole(whole), finest.shape.of_totals()),
            links,
            _earlier(spec, block, cleaned, mean) if options.calibrate else None,
        )


def growth(old: Floats, new: Floats, nonnegative: Mask) -> Floats:
    """The factor by which a forecast's errors grow when a pin or an override moves it."""
    factor = np.clip(np.nan_to_num(ratio(new, old), nan=1.0), 0, _MOST_GROWTH)
    return np.where(nonnegative[:, None], factor, 1.0)


def _earlier(spec: Specification, block: BaseBlock, cleaned: Floats, mean: Floats) -> EarlierErrors:
    """The cleaned series' earlier errors, as they bear on this plan.

    The further the plan is from the stand-in's own forecast, the more it is likely to err.
    Some series keep their model's ranges. A model of sparse demand has learned its own from the
    whole panel, a settled series has none to learn, and an outside model's quantiles are its own.
    """
    timeline, earlier, finest = spec.timeline, block.levels.earlier, block.levels.finest
    kept = finest.sparse | np.pad(block.constraints.settled, (spec.uppers, 0))
    if finest.shape.table is not None:
        kept = kept | ~np.isnan(finest.shape.table.values[:, 0, 0])
    size, means = np.where(kept[:, None], np.nan, earlier.size), bands_of(timeline).means

    def by_band(rows: Floats) -> Floats:
        return np.asarray(means @ np.abs(rows).T).T

    def rows(cells: Floats) -> Floats:
        return spec.rows(cells[:, :, None])[:, :, 0]

    moved = rows(cleaned) - (timeline.ahead @ timeline.to_come(finest.mean).T).T
    size = np.hypot(size, _DISAGREEMENT * by_band(earlier.gaps - moved))
    if block.constraints.multipliers:
        size = size * ratio(by_band(rows(mean)), by_band(rows(cleaned)))
    with np.errstate(over="ignore"):
        return replace(earlier, size=size.astype(np.float32), gaps=np.empty((0, 0)))


def _residual_links(time: Hierarchy, residuals: Floats) -> Floats:
    recent = time.bottom(residuals).mT.reshape(len(residuals), -1)[:, -_LINKING_PERIODS:]
    recent = np.nan_to_num(recent)
    lengths = np.sqrt(np.einsum("sp,sp->s", recent, recent))
    return np.asarray(recent / np.where(lengths > 0, lengths, 1.0)[:, None])
