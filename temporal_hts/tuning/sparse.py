"""The tuned numbers of the model of sparse demand.

Unless a comment says otherwise, they were chosen on the years before the test periods of the car
parts, RAF and oil panels, by the pinball loss of lead-time demand and by the stock that a replay
needed.
"""

# The chance of demand.
USUAL_EVIDENCE = 20.0  # periods' worth, without a panel: rates drift, however long the record
# The same with a panel, whose discount has allowed for most of the drift. Estimating it for each
# panel did no better than 50 or 300: the loss moved by 0.1%, and the stock by about 1%.
POOLED_EVIDENCE = 100.0
OLDEST_WEIGHT = 0.05  # of the first period that is scored, against the last
LEAST_WAIT = 6  # periods on record without a sale, before a first sale counts as a late one

# The size that is forecast.
SIZE_DISCOUNT = 0.97  # in each period
TYPICAL_SIZES = 1.5  # demands' worth of the geometric mean, against one huge order

# The distribution of sizes.
POOLED_SIZES = 4.0  # demands' worth of the panel's variance
SCORED_SIZES = 4  # of each series, the latest
HIGHEST_LEVEL = 2.5  # the log size beyond which counts vary no more with their level
MOST_LOG_VARIANCE = 3.5
MOST_FIRST_LOG_VARIANCE = 1.0  # or a part that never sold would be stocked for others' launches
# No size exceeds both of these multiples: of the largest so far, and of their geometric mean.
# Lower ones miss a fill-rate target, and higher ones give points that no buyer would place.
TIMES_LARGEST, TIMES_USUAL = 3.0, 45.0

# Prices matter most for parts that have never sold, which the pinball loss leaves out.
# Unrelated prices pass either of these tests about once in 400 panels.
PRICE_STANDARD_ERRORS = 3.0  # of the price's effect on the chance
PRICE_LIKELIHOOD_GAIN = 6.0  # of its two effects on the sizes, in log-likelihood
