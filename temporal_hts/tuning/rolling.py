"""The tuned numbers of the plain forecaster whose errors at earlier origins calibrate a plan."""

import numpy as np

ORIGINS = 32  # the most from which it forecasts
ORIGINS_A_HORIZON = 6

# Pairs of a smoothing weight and a share of the long-run drift. Their forecasts are averaged with
# weights that fall as a power of their mean absolute errors: half of the periods, as in a tempered
# likelihood, within these limits.
SMOOTHINGS = np.array([0.005, 0.02, 0.06, 0.2, 0.5, 0.9, 0.2, 0.7])
DRIFT_SHARES = np.array([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0])
LEAST_POWER, MOST_POWER = 10.0, 50.0

YEAR_MEMORY, WEEK_MEMORY = 0.75, 0.93  # the weight of a cycle against the next
ERROR_GROWTH = 0.75  # errors grow as this power of the level: a half for counts, and one for shares
MOST_GROWTH = 4.0  # times, up or down, by which the level counts as having changed since an error
