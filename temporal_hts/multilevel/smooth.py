"""How `Auto` forecasts a series that has demand in most periods."""

from temporal_hts.data.batch import Batch
from temporal_hts.models.combination import Combination
from temporal_hts.models.contract import Fit
from temporal_hts.models.ets.model import ETS
from temporal_hts.models.theta import Theta
from temporal_hts.multilevel.thief import THieF

BASE = Combination([ETS(selection="average"), Theta()], [2, 1])


def smooth_fit(batch: Batch) -> Fit:
    method = "wls_struct" if batch.season_length in (5, 7, 24, 48, 96) else "wls_var"
    fit = THieF(model=BASE, method=method).estimate(batch)
    fit.notes = fit.finest.notes
    return fit
