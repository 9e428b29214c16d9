"""The tuned numbers of prices, promotions and the calendar.

Most are priors, set from what is plausible in retail. A figure is a change in RMSSE on the
development windows of `examples/benchmarks/ablation.py`.
"""

# The local level, against which effects are measured.

# Its window in data by day, by week and by longer periods. A fifth as long costs 1.8% on the weeks
# of orange juice. Twice the daily window costs 0.3% on days, and 1.1% of their pinball loss.
WINDOW_DAYS, WINDOW_WEEKS, WINDOW_PERIODS = 14, 26, 12
GROSS = 6.0  # deviations, at which a value is capped for the level and the slopes
SILENT_DAYS, LEAST_SILENCE = 14, 3  # the days and periods from which zeros may be a stock-out
SILENCE_BY_CHANCE = 1e-4  # the probability under which they are one

# The calendar.

LEAST_DAYS = 110  # of history, in which a day of the month can have come four times
# For each family of terms: the chance that one has an effect, the occurrences that it needs, and
# the degrees of freedom of its error for each occurrence. The more terms a family has, the smaller
# the chance and the heavier the tails, which allows for how many are tried. Under normal errors,
# promotions that nobody listed pass for dates of the year.
TERM_PRIORS = {
    "event": (0.9, 1, 20.0),
    "any holiday": (0.3, 2, 20.0),
    "holiday": (0.2, 1, 20.0),
    "day near a holiday": (0.03, 1, 20.0),
    "day in the week around a holiday": (0.005, 2, 3.0),
    "week around a holiday": (0.02, 1, 20.0),
    "turn of the month": (0.02, 4, 3.0),
    "day of the month": (0.01, 4, 3.0),
    "days of the month": (0.005, 4, 3.0),
    "date": (0.002, 2, 8.0),
    "week of dates": (0.001, 2, 3.0),
    "weekday of a month": (0.0005, 3, 3.0),
}
TERM_SIZES = (0.1, 0.2, 0.3, 0.25, 0.12, 0.03)  # how that chance is shared, from 1% to 300%
# The occurrences that a series needs to depart from its panel on a date. With two, promotions
# that were not given can pass for dates.
LEAST_OWN_DATES = 3
RARE_SALES = 0.2  # the share of periods with a sale under which a series has no dates of its own
# Dates that lift demand by over PEAK_LIFT count twice if, with the mean of the PEAK_DAYS on each
# side in place of their own level, they would come to DOUBLE_COUNT times what was sold.
PEAK_LIFT, PEAK_DAYS, DOUBLE_COUNT = 1.5, 14, 1.3
LEAST_CHANCE = 0.08  # of an effect, roughly and at most, under which a term is left at zero
POOLED_SCATTER = 3.0  # occurrences' worth of the family's scatter, beside a term's own
PRIOR_DEGREES = 5.0  # occurrences' worth of the series' noise, beside a family's scatter
DATE_ALIAS = 0.3  # the weight of a date against a day near a holiday, if weeks show them alike
# The chance of being quiet on every occurrence, under which a holiday or a date counts as shut.
# There are many more dates on which to be quiet by chance. Zero turns either off.
SHUT_HOLIDAY, SHUT_DATE = 3e-3, 3e-5
OFTEN_QUIET = 0.2  # the share of quiet days from which a weekday has a chance of its own
LONGEST_CLOSURE = 13  # days; a longer one is an off season

# Regressors.

# The deviation of a slope before any data is seen, by the form of its feature. "repeat", "fatigue",
# "fresh" and "bargain" together gain 2.7% on orange juice, and cost 0.4% on days.
SLOPE_SCALES = {
    "lift": 1.0,
    "repeat": 0.2,
    "fatigue": 0.7,
    "elasticity": 2.5,
    "fresh": 0.5,
    "bargain": 1.0,
    "slope": 0.3,
    "curve": 0.05,
    "event": 1.5,
    "loading": 0.5,
}
PLAIN_SHARE = 0.5  # the weight of a model without those four, which errs less on deep promotions
MEMORY_DAYS, LEAST_MEMORY = 28, 2  # the days and periods for which buyers remember a price
RANGE_MARGIN = 0.25  # of the range of a flag or a measure: how far past it its effect grows
PLAUSIBLE_LIFT = 4.0  # which needs no precedent in the series' own history
PAST_PRECEDENT = 0.5  # the logarithm of the most by which a lift can exceed its precedent
FAINT = 0.15  # a multiplier under which dividing would turn noise into demand
NEAR_ONE = 0.1  # the logarithm of a mean multiplier that is not worth leaving in a series

# Pooling.

LEAST_INDEX_SERIES = 3  # that make an index of the panel's calendar; a huge value turns it off
# The most say that a series has in the index, as a multiple of the median series'. It earns nothing
# on average, but without it one series that never varies hides the calendar of all the others.
MOST_SAY = 3.0
WIDEST_SHOCK = 5.0  # times, up or down, that is divided out of every series for one odd period
START_SHARE = 0.05  # that a term's first weights keep beside the panel's, so that none is zero
FAMILY_SERIES = 20.0  # series' worth of its family's weights, beside a term's own
# A series' own periods of a feature, at which its siblings' offsets count by half. In full they
# cost 1.4% on orange juice, and without them a new shop gets nothing from its brand.
SIBLING_PERIODS = 3.0
CLEAR = 3.0  # deviations, at which a series or a panel is believed against the usual way
OWN_WAY = 4.0  # deviations from its prior, past which a series' slope is its own
LEAST_RELATIVE = 0.2  # of the mean slope: no two series are known to respond alike more closely
LEAST_ABSOLUTE = 0.01  # the same, as a share of the slope's scale
STANDS_OUT = 1.6  # deviations, under which a panel's mean slope is taken to be zero
DIFFERENCE_EVIDENCE = 2.0  # the gain in log-likelihood at which series or groups are said to differ
