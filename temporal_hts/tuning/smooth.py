"""The tuned numbers of the models that `Auto` averages for series with demand in most periods."""

# The members, which `auto/smooth.py` lists. Their weights are equal, except for hours.

LONG_HISTORY, LONG_HISTORY_SEASONS = 150, 6  # periods and seasons, that an autoregression needs
ERROR_POWER = 4  # of the recent errors, to which the weights of hours are inversely proportional
ERROR_DAYS = 5  # over which those errors are measured
# Of the slow level beside weeks that are summed from days. Without that member, plans of days,
# weeks and months lose 0.7% of RMSSE. Half this smoothing gains under 0.1%, and lags a trend.
SLOW_SMOOTHING = 0.06

# The ranges.

TAILS = 0.06  # forecast errors have heavier tails than the normal
WIDTH_SERIES = 200  # from which the panel's factor on the errors is estimated
WIDTH_HOLDOUT = (4, 24)  # periods: a season, within these limits
WIDTH_HISTORY = (10, 72)  # periods before those: two seasons, within these limits
WIDTH_QUANTILE, WIDTH_EXPECTED = 0.85, 1.37  # of absolute errors, and its value in deviations
WIDTH_TRUST = 0.7  # a power, since one window shows the panel's errors but also its own luck
WIDTH_LIMITS = (0.6, 1.8)

# The drift.

RISE, FALL = 0.95, 0.25  # the shares of a rising and of a falling slope that last
CLEAR_SLOPE = 8.0  # the squared t-statistic at which half of a slope counts
LEAST_DRIFT_PERIODS = 5  # since a new product's first few periods line up by chance

# The shrunk season.

MOST_CYCLES = 12  # that are read
CYCLE_RECENCY = 0.8  # the weight of a cycle against the next
NOISE_MARGIN = 1.0  # added to the noise of a harmonic, as a share, if there are only two cycles
LEAST_RATIO = 0.1  # of a season or an effect. Dividing by less would turn noise into demand

# Weekdays and hours that never sell.

LEAST_EMPTY_CYCLES = 3
RECENT_CYCLES = 13  # a weekday that has been shut for a quarter is shut, whatever came before
EMPTY_EVIDENCE = 2 / 3  # the share that counts, since among many seasons one is empty by chance

# The autoregression.

RIDGE = 100.0  # times the residual variance: a prior deviation of 0.1 on each coefficient
HISTORY_PER_LAG = 2.2  # times a lag, from which it is used
LEAST_FOR_LOGS = 0.02  # of the mean, that every value must exceed for a fit to logarithms

# Regression with smoothed errors, for regressors that are not pooled as effects.

FILTER_ALPHAS, FILTER_GAMMA = (0.02, 0.15, 0.5, 0.95), 0.02  # the filters that are tried
REGRESSOR_REACH = 5.0  # times a regressor's range, past which its effect stops growing
REGRESSOR_PRIOR = 3.0  # the effect of a regressor's whole range, in the series' deviations

# Plans.

LEAST_SPARSE_BUCKETS = 24  # under which a level only adds noise to the model of sparse demand
