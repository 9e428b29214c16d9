"""The base of every model: an immutable specification that can be fitted."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import ClassVar, NamedTuple

from numpy.typing import ArrayLike

from temporal_hts.arrays import Ints
from temporal_hts.errors import MAX_HORIZON, InputError, check_count, listed
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.fit import Fit
from temporal_hts.models.fitted import Fitted
from temporal_hts.models.routing import in_blocks
from temporal_hts.notes import warn_once
from temporal_hts.panel.batch import Batch, in_even_time
from temporal_hts.panel.layout import Data, Layout, as_batch
from temporal_hts.panel.regressors import read_regressors

LEAST_BUCKETS = 3  # that are worth fitting at a coarser level


class PlanNeeds(NamedTuple):
    """What a plan over several levels of time must know of a model.

    Attributes:
        long_season: Whether the plan takes the yearly pattern out of days and weeks for it.
            Without one, the fine levels would drag the months down.
        least_sparse_buckets: The fewest buckets of sparse demand that are worth fitting.
        level_notes: Whether the plan reports that a coarser level was short or had gaps.
        occasion_regressors: Whether holidays and events reach it as regressors. Otherwise it reads
            `batch.occasions`, and gets the regressors only if a series can be negative.

    Examples:
        >>> th.ETS().plan_needs.long_season, th.Auto().plan_needs.long_season
        (True, False)
    """

    long_season: bool = True
    least_sparse_buckets: int = LEAST_BUCKETS
    level_notes: bool = True
    occasion_regressors: bool = True


@dataclass(frozen=True, kw_only=True, repr=False)
class Model(ABC):
    """A way to forecast, in three steps, of which a subclass must write only the last.

    1. `learn` looks across all the series, once for each level of time.
    2. `clean` reads each history, once, at the data's own level.
    3. `estimate` fits the cleaned series, in blocks, at each level and node.

    Wrappers such as `THieF` and `Combination`, and plans, pass all three on to their models.

    Attributes:
        season_length: Periods in a seasonal cycle. Dated data shows its own, and a wrapper sets it
            for each level of the model that it wraps.

    Examples:
        >>> class Recent(th.Model):
        ...     def estimate(self, batch):
        ...         return th.ETS(form="ANN", alpha=0.5, initial_level=0).estimate(batch)
        >>> Recent().fit([4, 4]).forecast(1).mean
        array([3.])
    """

    season_length: int | None = None

    takes_regressors: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.season_length is not None:
            check_count("season_length", self.season_length, most=MAX_HORIZON)

    def fit(self, y: Data, regressors: ArrayLike | Mapping[str, ArrayLike] | None = None) -> Fitted:
        """Fit one series, a matrix of series by time, a list of unequal ones, or dated data.

        `regressors` is an array with a value for each period, several as columns, or a mapping
        from names to arrays. A `Panel` brings its own.
        """
        batch, layout = as_batch(y)
        if regressors is not None:
            given = read_regressors(regressors, layout, layout.length, "regressors")
            batch = replace(batch, regressors=batch.regressors | given)
        fitted = self.fit_batch(batch, layout)
        warn_once(fitted.remarks)
        return fitted

    def fit_batch(self, batch: Batch, layout: Layout) -> Fitted:
        """The same for series that have been read, and without warnings."""
        batch = replace(batch, season_length=self.season() or batch.season_length)
        model, fit = self.all_steps(in_even_time(batch, layout.clock))
        return Fitted(model, fit, batch, layout)

    def all_steps(self, batch: Batch) -> tuple["Model", Fit]:
        """Learn, clean and estimate. Gives the model that has learned, and its fit."""
        model = self.learn(batch) if self.learns else self
        if not model.cleans:
            return model, in_blocks(batch, model.run)
        return model, in_blocks(batch, lambda block: model.clean(block).restored(model.run))

    def learn(self, batch: Batch) -> "Model":
        """This model with what it needs from the whole panel filled in."""
        return self

    def clean(self, batch: Batch) -> Cleaned:
        """Set aside or divide out what should not be fitted, in each series alone."""
        return Cleaned(batch)

    @abstractmethod
    def estimate(self, batch: Batch) -> Fit:
        """Fit every series of a batch, each without regard to the others."""

    def run(self, batch: Batch) -> Fit:
        """`estimate`, once it is clear that no regressor would be ignored."""
        if batch.regressors and not self.takes_regressors:
            raise InputError(
                f"{self.name} cannot use regressors ({listed(batch.regressors, 3)}). Use ETS or "
                "Auto, or wrap it in th.Regression"
            )
        return self.estimate(batch)

    @property
    def learns(self) -> bool:
        """Whether `learn` has anything left to do."""
        return type(self).learn is not Model.learn

    @property
    def cleans(self) -> bool:
        return type(self).clean is not Model.clean

    @property
    def reads_closely(self) -> bool:
        """Whether it cleans, and needs no help with long seasons either, as `Auto` does."""
        return self.cleans and not self.plan_needs.long_season

    def sample(self, batch: Batch) -> Ints:
        """The rows from which `learn` gives what it would from all, for panels in partitions."""
        raise InputError(f"{self.name} looks across all series, so it cannot run in partitions")

    @property
    def members(self) -> tuple["Model", ...]:
        """The models that this one wraps."""
        return ()

    @property
    def plan_needs(self) -> PlanNeeds:
        return PlanNeeds()

    def at_one_level(self) -> "Model":
        """The model for one level of a temporal hierarchy that the caller reconciles."""
        return self

    def for_stock(self) -> "Model":
        """The model for reorder points, which stay in use after the periods that it forecasts."""
        return self

    def season(self) -> int | None:
        """The season that the caller named, here or in a wrapped model."""
        return self.season_length or next(filter(None, (m.season() for m in self.members)), None)

    @property
    def name(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        options = ((field, getattr(self, field.name)) for field in fields(self) if field.repr)
        given = (
            f"{f.name}={v!r}"
            for f, v in options
            if v is not f.default and repr(v) != repr(f.default)
        )
        return f"{type(self).__name__}({', '.join(given)})"
