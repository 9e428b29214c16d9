"""Values of a shifted lognormal with a chance of zero, in one pass over their normal scores."""

import math
from dataclasses import dataclass

import numpy as np

from temporal_hts.arrays import Floats, Mask
from temporal_hts.compute.jit import helper, kernel

# Acklam's rational approximations to the normal quantile, whose relative error is about 1e-9.
_MIDDLE_ABOVE = (
    -39.69683028665376,
    220.9460984245205,
    -275.9285104469687,
    138.357751867269,
    -30.66479806614716,
    2.506628277459239,
)
_MIDDLE_BELOW = (
    -54.47609879822406,
    161.5858368580409,
    -155.6989798598866,
    66.80131188771972,
    -13.28068155288572,
    1.0,
)
_TAIL_ABOVE = (
    -0.007784894002430293,
    -0.3223964580411365,
    -2.400758277161838,
    -2.549732539343734,
    4.374664141464968,
    2.938163982698783,
)
_TAIL_BELOW = (
    0.0,
    0.007784695709041462,
    0.3224671290700398,
    2.445134137142996,
    3.754408661907416,
    1.0,
)
_TAIL = 0.02425

# Hart's rational approximation to the normal tail over exp(-x² / 2).
_HART_ABOVE = (
    0.0352624965998911,
    0.700383064443688,
    6.37396220353165,
    33.912866078383,
    112.079291497871,
    221.213596169931,
    220.206867912376,
)
_HART_BELOW = (
    0.0883883476483184,
    1.75566716318264,
    16.064177579207,
    86.7807322029461,
    296.564248779674,
    637.333633378831,
    793.826512519948,
    440.413735824752,
)


@dataclass(frozen=True, eq=False)
class ShiftedLognormal:
    """At a normal score, the value is `mean + scale * expm1(width * (score - width / 2))`.

    Only the top `chance` of the scores get such a value, and the others zero.

    Attributes:
        parameters: Series by steps by the mean, scale, width, tails, chance and least value.
        rounded: The series whose values are rounded.
    """

    parameters: Floats
    rounded: Mask

    @classmethod
    def of(
        cls,
        mean: Floats,
        scale: Floats,
        width: Floats,
        tails: Floats,
        chance: Floats,
        least: Floats,
        rounded: Mask,
    ) -> "ShiftedLognormal":
        parameters = np.empty((*mean.shape, 6))
        for slot, parameter in enumerate((mean, scale, width, tails, chance, least)):
            parameters[:, :, slot] = parameter
        return cls(parameters, np.array(rounded))

    def take(self, rows: slice) -> "ShiftedLognormal":
        return ShiftedLognormal(self.parameters[rows], self.rounded[rows])

    def at(self, scores: Floats) -> Floats:
        """Values as series by steps by columns, to which the scores broadcast."""
        values = np.empty((*self.parameters.shape[:2], scores.shape[2]))
        _fill(np.require(scores, np.float64, ["C", "W"]), self.parameters, self.rounded, values)
        return values


@helper
def _polynomial(terms: tuple[float, ...], x: float) -> float:
    total = 0.0
    for i in range(len(terms)):
        total = total * x + terms[i]
    return total


@helper
def _middle_quantile(p: float) -> float:
    square = (p - 0.5) ** 2
    return (p - 0.5) * _polynomial(_MIDDLE_ABOVE, square) / _polynomial(_MIDDLE_BELOW, square)


@helper
def _normal_quantile(p: float) -> float:
    if _TAIL < p < 1 - _TAIL:
        return _middle_quantile(p)
    root = math.sqrt(-2 * math.log(min(p, 1 - p)))
    return math.copysign(_polynomial(_TAIL_ABOVE, root) / _polynomial(_TAIL_BELOW, root), p - 0.5)


@helper
def _expm1(x: float) -> float:
    """In plain arithmetic, which the compiler can vectorise: a series at x / 256, then squaring."""
    u = (-60.0 if x < -60.0 else x) * (1 / 256)
    y = u * (
        1 + u * (1 / 2 + u * (1 / 6 + u * (1 / 24 + u * (1 / 120 + u * (1 / 720 + u / 5040)))))
    )
    for _ in range(8):
        y *= y + 2
    return y


@helper
def _scores_among(
    given: Floats, chance: float, threshold: float, shares: Floats, among: Floats
) -> None:
    """Each score's own among those that give a demand, which are those over the `threshold`.

    The first two loops are plain arithmetic, which vectorises. They leave the tails to the third.
    """
    for k in range(len(given)):
        x = abs(given[k])
        tail = (
            (1 + _expm1(-0.5 * x * x)) * _polynomial(_HART_ABOVE, x) / _polynomial(_HART_BELOW, x)
        )
        shares[k] = (tail if given[k] > 0 else 1 - tail) / chance
    for k in range(len(given)):
        among[k] = -_middle_quantile(1 - _TAIL if shares[k] > 1 - _TAIL else shares[k])
    for k in range(len(given)):
        if (given[k] > threshold) & ((abs(shares[k] - 0.5) >= 0.5 - _TAIL) | (given[k] > 4)):
            above = 0.5 * math.erfc(given[k] * math.sqrt(0.5)) / chance
            among[k] = -_normal_quantile(min(max(above, 1e-300), 1 - 1e-12))


@kernel
def _fill(normal: Floats, parameters: Floats, rounded: Mask, values: Floats) -> None:
    shares, among = np.empty(values.shape[2]), np.empty(values.shape[2])
    for row in range(values.shape[0]):
        for step in range(values.shape[1]):
            own = parameters[row, step]
            mean, scale, width = own[0], own[1], own[2]
            tails, chance, least = own[3], own[4], own[5]
            given = normal[min(row, len(normal) - 1), min(step, normal.shape[1] - 1)]
            scores, result, threshold, whole = given, values[row, step], -np.inf, rounded[row]
            if chance < 1:
                scores, threshold = among, -_normal_quantile(chance) if chance > 0 else np.inf
                _scores_among(given, chance, threshold, shares, among)
            for k in range(len(result)):
                score = scores[k]
                score *= 1 + tails * (16.0 if score * score > 16.0 else score * score)
                value = mean + scale * _expm1(width * (score - width / 2))
                value = least if value < least else value
                value = np.rint(value) if whole else value
                result[k] = 0.0 if given[k] <= threshold else value
