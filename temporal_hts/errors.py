"""Errors and warnings, and the checks on options that raise them."""

from collections.abc import Collection, Iterable
from numbers import Integral, Real

MAX_HORIZON = 100_000
MAX_CELLS = 500_000_000


class InputError(ValueError):
    """Something that the caller can mend. The message names the series, row, column or option.

    Examples:
        >>> try:
        ...     th.ETS().fit([1, 2, 3]).forecast(0)
        ... except th.InputError as error:
        ...     print(error)
        horizon must be a whole number of at least 1, not 0
    """


class DataWarning(UserWarning):
    """The data had gaps, repeats or outliers. The notes say which series.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=th.DataWarning):
        ...     fitted = th.Auto().fit([9, 10, 11] * 4 + [5000, 10, 10])
        >>> fitted.notes["note"].iloc[0]
        'outliers'
    """


class FallbackWarning(UserWarning):
    """Some series got a simpler model than the one asked for. The notes say which.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=th.FallbackWarning):
        ...     fitted = th.SeasonalNaive(season_length=12).fit([1, 2, 3])
        >>> fitted.notes["note"].iloc[0]
        'fallback'
    """


def check_count(name: str, value: object, *, least: int = 1, most: int | None = None) -> int:
    """Return `value` as an int, if it is a whole number in range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is {int(value):,}, over the limit of {most:,}")
    return int(value)


def check_horizon(value: object) -> int:
    return check_count("horizon", value, most=MAX_HORIZON)


def check_cells(what: str, series: int, periods: int) -> None:
    """Refuse an array that would not fit in memory, before it is made."""
    if series * periods > MAX_CELLS:
        raise InputError(
            f"{what} would hold {series:,} series by {periods:,} periods, "
            f"over the limit of {MAX_CELLS:,} cells"
        )


def check_between(name: str, value: object, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
    return float(value)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise InputError(f"{name} must be one of {listed(choices, 30)}, not {value!r}")


def listed(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message."""
    every = list(items)
    text = ", ".join(repr(item) for item in every[:most])
    return text if len(every) <= most else f"{text} and {len(every) - most:,} more"
