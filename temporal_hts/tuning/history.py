"""The tuned numbers with which `Auto` reads a history and chooses its models."""

import math

# Returns
RETURN_PERIODS = 6  # within which goods come back
RETURN_USUAL_PERIODS = 12  # before a return, that show the usual sales
RETURN_UNUSUAL_ORDER = 2.0  # times the next largest of those periods
RETURN_GROSS = 10.0  # times the largest demand, from which a negative value is an error
RETURN_ROUTINE = 0.05  # the share of negative periods from which returns are part of the level

# The latest episode
EPISODE_WEEKS, EPISODE_MONTHS = 16, 12  # the last ones, whose median is the usual level
EPISODE_EDGE = 1.7  # times that level, up or down, from which a period is a part of it
EPISODE_ECHO = 1.5  # the same for its like a year before, and for the periods since it ended
EPISODE_EVIDENCE = 3.0  # times the noise before it, in logarithms
EPISODE_FLOOR = 0.1  # of the level, which stands in for anything less in logarithms
LEAST_EPISODE = 2.5  # times the level, up or down, of a burst or a slump as a whole

# Gross errors
SUSPECT = 2.5  # times the mean step, the suspect's own included
GROSS = 10.0  # times the mean step between other values
GROSS_IF_LUMPY = 200.0  # times the next largest demand
GROSS_OVER_RIVAL = 3.0  # times the furthest that any other value lies from its neighbours
GROSS_DIP = 0.8  # of the level, that a low value must lose
MOST_SUSPECTS, MOST_SUSPECT_SHARE = 3, 0.02  # with more than both, such values are usual
ECHO = 0.25  # of a spike's height, a season away, that makes it a recurring peak

# Closed seasons
CLOSED_YEARS = 5  # the last ones, since seasons change
STRAY_SALE = 0.025  # of the peaks before and after, under which a sale leaves its period quiet
CLOSED_EVIDENCE = 7.0  # the logarithm of the odds against chance
# Less will do if the open periods sell briskly, with few waits. Slow parts would get false ones.
CLOSED_EVIDENCE_IF_FREQUENT = 3.5
FREQUENT_SALES = 7  # the least, since a few orders fall in the same months by chance
FREQUENT_WAIT = 1.5  # open periods without a sale, to each one with
CLOSED_EVIDENCE_IF_UNFAILING = 1.5  # if every open period sold, at a brisk rate
UNFAILING_RATE = 10.0  # units a period, which is that rate
CLOSED_ASTRAY = 0.3  # of the closed or the open time, that may have been quiet in some years only
CLOSED_SEEN_ONCE = 0.55  # of a year: a shorter closure that was seen once may be a lockdown
CLOSED_SEEN_TWICE = 0.7  # of a closure, or else a month of it, that two years must show
CHANCE_WAITS = 3.0  # by which lumpy demand may lengthen a closure. One at each end is usual
SECOND_SEASON = 0.4  # of the best season's share of periods with a sale, that another must reach
LATEST_START = 1 / 9  # of a year, by which a season may be late, or earlier than it ever was
LEAST_OPEN_RATIO = 0.15  # of an open period. Dividing by less would turn noise into demand
LEAST_SHAPE = 0.1  # of the mean open period, for the same reason
RHYTHM_EVIDENCE = 9.0  # as CLOSED_EVIDENCE, for sales in every so many periods. Eight quarters do
MOST_ORDER_DAYS = 8  # of a month, for orders that keep to those
LEAST_ORDER_MONTHS = 4  # that must have had one
MOST_MISSED_ORDERS = 2  # at the end, while small sales go on

# Launches and ends
BRISK = 3.0  # units a period, under which zeros are to be expected
LAUNCH_INTERVAL = 4.0  # periods to a demand, beyond which a wait is better read as a low rate
LEAST_SILENCE = 6  # periods without demand that can show a launch or an end
LEAST_SILENCE_IF_UNFAILING = 3  # if every other period sold briskly
LEAST_UNFAILING = 6  # periods in a row with demand
LARGE_SIZE = 10.0  # a mean size from which three even demands in a row will do
EVEN_SIZES = 0.1  # the squared variation under which they are even
ROLLOUT = 3.0  # times the largest demand before, that each one since must reach
LEAST_ABSENCE = 4  # periods without a record that can show an end
LEAST_ABSENCE_IN_YEARS = 1 / 6  # since rows of days or weeks may only be late

# Steps and shocks
LEAST_WEEKS = 12  # from which days and hours are seen by the week
LEAST_SEEN = 8  # buckets in which a change is sought
LEAST_NOISE = 0.01  # as a share of the level, so that exact data makes no certainty
LUMPY = 0.1  # empty buckets to each one with demand
RARE = 4.0  # and from which sizes are too few to show a step, and are left alone
ZERO_STAND_IN = 0.25  # of the smallest demand, which stands in for a zero in logarithms
CHANGE_SCREEN = 4.5  # deviations, by which some change on the year before must exceed the usual one
SHOCK_EDGE = 1.5  # deviations from the baseline at which a spell begins and ends
SHOCK_EVIDENCE = 5.0  # deviations beyond that edge, summed over the spell
SHOCK_EVIDENCE_IN_WEEKS = 7.5  # which are many more, and so have more chances of a spell
LEAST_SHOCK = math.log(1.3)  # at its peak
SHOCK_RIVAL = 0.4  # of a spell's evidence, at which another one shows that such spells are usual
OWN_SHARE = 0.6  # of a shock or step, that must be left once another year's is taken off
SURE_CYCLES = 3  # from which most years can outvote one
LEAST_STEP = 1.2  # smoothing follows a smaller one well enough
STEP_EVIDENCE = 6.0  # standard errors
ABRUPT = 0.7  # of the step, that the inner halves of the windows show. Steady growth gives 0.5
OWN_SHARE_IF_SHIFTED = 0.3  # less, since a smooth season differs from itself a month on
LARGE_STEP = math.log(2.0)  # the least step that shows in two buckets, or with no year to compare
STEP_FROM_SPARSE = 5.0  # the least ratio if the lower level has empty buckets
PILOT_STEP = 3.0  # a ratio from which a history of another noisiness says nothing of the present
UNLIKE_NOISE = 2.5  # times as noisy
NOISY = 0.1  # the deviation, in logarithms, that the noisier level must also exceed
STEADY_CONTRAST = 1.5  # times the noise, under which the usual contrast shows no wandering level
MOSTLY_UNDONE = 0.5  # of a step: a level that has since drifted back by more made none
LOCAL_ERROR = 0.8  # of the windows' own standard error, which is uncertain and often overstated

# The sizes of lumpy demand, in logarithms
LEAST_DEMANDS = 8  # from which sizes are regressed
LEAST_SIZES = 3  # demands that show a new size
LEAST_SIZE_STEP = math.log(2.0)  # the drift follows a smaller one
SIZE_STEP_EVIDENCE = 3.0  # the logarithm of the odds on a step
FREQUENCY_EVIDENCE = 3.0  # standard errors, by which orders must become rarer as they grow
SIZE_STEP = 1.7  # the prior's standard deviation of a step
SIZE_DRIFT = 0.15  # and of a year's growth
SIZE_WAVE = 0.22  # and of the yearly wave's sine and cosine
SIZE_ODDS = 0.5  # on a drift, and on a wave, before the series is seen
LEAST_SIZE_MOVE = 0.1  # over the history, under which the sizes are left as recorded
SIZE_NOISE = 0.3  # the least, since a few equal sizes are no certainty

# Parents
# The mean of a short life says little of its size, as it holds a season and a ramp. So launches and
# ends offset each other unless one exceeds the other by this share.
TURNOVER_TOLERANCE = 0.4
LEAST_PRESENT = 0.2  # of today's assortment, under which a period says nothing of it

# Routing and the last guard
# This costs about 1% on daily retail sales, but a flat forecast is absurd for an item that sells
# nearly all of its units on Saturdays.
SPARSE_SEASON_SCORE = 3.0  # standard errors of a season that sends sparse demand to smooth models
STEADY_DEMANDS = 6  # from which brisk, lumpy demand can show that its chance does not drift
STEADY_INTERVAL = 3.0  # periods to a demand. Without this limit, spare parts lose 0.1% of RMSSE
STEADY_DISCOUNT = 0.985  # of that chance, in a period
STEADY_EVIDENCE = -0.5  # the logarithm of the odds on it, against the panel's own discount
GUARD_LIMIT = 4.0  # times the largest value, or the range for each length of the history ahead

# A return to sale after a long absence, in data by day or week.

LEAST_SALES_SINCE = 10  # periods with a sale
RETURN_INTERVAL = 2.0  # the most periods to a sale since then
