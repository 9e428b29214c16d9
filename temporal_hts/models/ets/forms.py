"""The forms of ETS, and the least-squares problem that each one poses."""

import re
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from temporal_hts.errors import InputError
from temporal_hts.models.ets.kernels import ALPHA, BETA, GAMMA, LEVEL, PHI, SEASON, TREND, Problem

# An iteration costs the square of the free parameters. Longer seasons keep their starting values.
LONGEST_FREE_SEASON = 24

_BOUNDS = {ALPHA: (1e-4, 0.9999), BETA: (1e-4, 0.9999), GAMMA: (1e-4, 0.9999), PHI: (0.8, 0.98)}
_TOLERANCE = 0.003


class Form(NamedTuple):
    """Error (A or M), trend (N, A or Ad) and season (N, A or M)."""

    error: str
    trend: str
    season: str

    @property
    def name(self) -> str:
        return f"ETS({','.join(self)})"

    def additive(self) -> "Form":
        return Form("A", self.trend, self.season.replace("M", "A"))

    def slots(self, period: int, held: frozenset[int]) -> list[int]:
        """The parameters and initial states to estimate, with the bounded ones last."""
        seasons = (
            [] if self.season == "N" or SEASON in held else list(range(SEASON, SEASON + period))
        )
        seasons = seasons if LEVEL in held else seasons[:-1]  # the level stands in for one season
        trend, season = self.trend != "N", self.season != "N"
        used = {
            LEVEL: True,
            TREND: trend,
            PHI: self.trend == "Ad",
            GAMMA: season,
            BETA: trend,
            ALPHA: True,
        }
        return seasons + [slot for slot, on in used.items() if on and slot not in held]


SIMPLE = Form("A", "N", "N")


def read_forms(text: object) -> tuple[Form, ...]:
    """The forms that a name such as "AAdN", "ETS(M,N,M)" or "ZZZ" allows. Z is any."""
    letters = re.sub(r"^ETS|[(), ]", "", text.upper()) if isinstance(text, str) else ""
    if not (match := re.fullmatch("([AMZ])(AD|[NAZ])([NAMZ])", letters)):
        raise InputError(
            "form must be an error (A, M), a trend (N, A, Ad) and a season (N, A, M), with Z for "
            f"any, as in 'AAdN' or 'ZZZ', not {text!r}"
        )
    every = (("A", "M"), ("N", "A", "Ad"), ("N", "A", "M"))
    choices = [
        own if letter == "Z" else (letter.title(),)
        for letter, own in zip(match.groups(), every, strict=True)
    ]
    forms = [Form(*form) for form in product(*choices)]
    # Additive errors over a multiplicative season are unstable, so they must be asked for.
    return tuple([f for f in forms if (f.error, f.season) != ("A", "M")] or forms)


@cache
def problem(form: Form, period: int, held: frozenset[int]) -> Problem:
    period = 1 if form.season == "N" else period
    slots = form.slots(period, held | {SEASON} if period > LONGEST_FREE_SEASON else held)
    column = np.full(SEASON + period, len(slots))
    column[slots] = np.arange(len(slots))
    bounds = np.array([_BOUNDS.get(slot, (-np.inf, np.inf)) for slot in slots]).reshape(-1, 2)
    lower, upper = bounds[:, 0].copy(), bounds[:, 1].copy()
    free = np.array(slots, np.int64)
    return Problem(
        period, form.error == "M", form.season == "M", free, column, lower, upper, _TOLERANCE
    )
