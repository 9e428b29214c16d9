"""What each member, step and tuned number of Auto earns on the development windows.

python ablation.py [members] [ranges] [seasons] [history] [sparse] [effects] ["a row's name"]

Each is switched off in a fresh process. A figure is the percent by which the mean error then rises,
and after a slash, the pinball loss. A star marks two standard errors over the series, and a set in
which nothing changed is left out. The first run of a number that a kernel uses has to compile it.
"""

import multiprocessing
import pickle
import sys
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from math import inf
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

import numpy as np

# This file imports temporal_hts only inside functions, so that a number can be changed before that.

COMPETITIONS = ("years", "quarters", "months")
LONG = ("weeks", "hours", "days", "sales weeks", "juice")
SMOOTH, RETAIL = (*COMPETITIONS, *LONG, "generated"), ("days", "juice")
ALL, SPARSE, MESSY = (*SMOOTH, "spares"), ("spares", "days"), ("days", "spares", "generated")


def numbers(file, **values):
    """Give numbers in one file of `temporal_hts.tuning` other values."""

    def apply():
        name = f"temporal_hts.tuning.{file}"
        path = Path(find_spec("temporal_hts").origin).with_name("tuning") / f"{file}.py"
        spec = spec_from_file_location(name, path)
        spec.loader.exec_module(module := module_from_spec(spec))
        for key, value in values.items():
            old = getattr(module, key)
            setattr(module, key, old | value if isinstance(old, dict) else value)
        sys.modules[name] = module

    return apply


def replaced(name, value):
    return lambda: patch(f"temporal_hts.{name}", value).start()


def skipped(step):
    """Leave out a step of cleaning."""

    def unchanged(batch, *_, **__):
        return resolve_name("temporal_hts:Cleaned")(batch)

    return replaced(step, unchanged)


def without_member(unwanted):
    """Give no weight to the members of an average whose `repr` has `unwanted` in it."""

    def weights_of(average, fits, batch):
        kept = [unwanted not in repr(member) for member in average.members]
        return (np.array(average.weights or 1.0) * kept + 1e-30)[:, None]

    return replaced("models.combination.Combination.weights_of", weights_of)


def without_averaged_forms():
    ets = resolve_name("temporal_hts:ETS")
    patch.multiple("temporal_hts.auto.smooth", _ETS=ets(), _ADDITIVE=ets(form="AZZ")).start()


def no_endings(batch, unrecorded):
    return np.zeros(len(batch), bool), np.zeros((0, batch.values.shape[1]), bool), []


def no_seasons(batch, *_):
    return np.zeros(len(batch), bool)


def one_level(model, batch):
    return model.inner.run(batch)


def smooth(**values):
    return numbers("smooth", **values)


def history(**values):
    return numbers("history", **values)


def sparse(**values):
    return numbers("sparse", **values)


def effects(**values):
    return numbers("effects", **values)


READING = "auto.history.reading"

# For each group: what is switched off, how, and the sets that it can affect.
CHANGES = {
    "members": {
        "ETS": (without_member("_Hierarchy"), SMOOTH),
        "its coarser levels": (replaced("auto.smooth._Hierarchy.estimate", one_level), SMOOTH),
        "averaging its forms": (without_averaged_forms, SMOOTH),
        "seasonal ETS of weeks": (
            without_member("_InSeason(model=_Hier"),
            ("weeks", "sales weeks", "generated"),
        ),
        "autoregression": (without_member("Autoregression"), (*LONG, "generated")),
        "its ridge": (smooth(RIDGE=0.0), LONG),
        "its logarithms": (smooth(LEAST_FOR_LOGS=inf), LONG),
        "weights of hours by error": (smooth(ERROR_POWER=0), ("hours",)),
        "drift": (without_member("Drift"), (*COMPETITIONS, "generated")),
        "the slow level of summed weeks": (without_member("alpha="), ("plans",)),
        "more of a rise than of a fall": (smooth(RISE=0.5, FALL=0.5), COMPETITIONS),
        "less than all of a rise": (smooth(RISE=1.0), COMPETITIONS),
        "shrinking an unclear slope": (smooth(CLEAR_SLOPE=0.0), (*COMPETITIONS, "generated")),
        "no drift in a first few periods": (smooth(LEAST_DRIFT_PERIODS=0), ("years", "generated")),
    },
    "ranges": {
        "heavy tails": (smooth(TAILS=0.0), (*COMPETITIONS, *LONG)),
        "the panel's width": (smooth(WIDTH_TRUST=0.0), (*COMPETITIONS, *LONG)),
        "trusting it only in part": (smooth(WIDTH_TRUST=1.0), (*COMPETITIONS, *LONG)),
        "its limits": (smooth(WIDTH_LIMITS=(0, 100)), (*COMPETITIONS, *LONG)),
    },
    "seasons": {
        "shrinking the drift's season": (
            replaced("auto.smooth.SHORTEST_CYCLE", inf),
            ("quarters", "months"),
        ),
        "the long season": (replaced("models.seasons.LEAST_CYCLES", inf), (*LONG, "generated")),
        "more weight on recent cycles": (smooth(CYCLE_RECENCY=1.0), SMOOTH),
        "a margin on the noise": (smooth(NOISE_MARGIN=0.0), SMOOTH),
    },
    "history": {
        "netting returns": (skipped(f"{READING}.net_returns"), MESSY),
        "the latest episode": (history(EPISODE_EVIDENCE=inf), ALL),
        "standing orders": (history(RHYTHM_EVIDENCE=inf), MESSY),
        "gross errors": (skipped(f"{READING}.without_gross_errors"), ALL),
        "closed weekdays": (skipped(f"{READING}.without_closed_weekdays"), MESSY),
        "closed seasons": (
            history(
                CLOSED_EVIDENCE=inf,
                CLOSED_EVIDENCE_IF_UNFAILING=inf,
                CLOSED_EVIDENCE_IF_FREQUENT=inf,
            ),
            MESSY,
        ),
        "launches": (skipped(f"{READING}.from_launch"), MESSY),
        "pilots": (skipped(f"{READING}.after_pilot"), MESSY),
        "ends": (replaced(f"{READING}.endings", no_endings), MESSY),
        "steps and shocks": (skipped(f"{READING}.without_changes"), ALL),
        "shocks": (history(SHOCK_EVIDENCE=inf, SHOCK_EVIDENCE_IN_WEEKS=inf), ALL),
        "steps in lumpy sizes": (history(SIZE_STEP_EVIDENCE=inf), MESSY),
        "changes of lot size": (history(FREQUENCY_EVIDENCE=inf), MESSY),
        "drift and wave of lumpy sizes": (history(LEAST_SIZE_MOVE=inf), MESSY),
        "a steady chance of demand": (history(STEADY_EVIDENCE=inf), MESSY),
        "its limit to frequent demand": (history(STEADY_INTERVAL=inf), ("spares",)),
        "launches that offset ends": (history(TURNOVER_TOLERANCE=0.0), ("generated",)),
        "seasonal sparse demand as smooth": (
            replaced("auto.routing.has_season", no_seasons),
            MESSY,
        ),
        "the last guard": (history(GUARD_LIMIT=1e12), ALL),
    },
    "sparse": {
        "scoring recent periods more": (sparse(OLDEST_WEIGHT=1.0), SPARSE),
        "late first sales": (sparse(LEAST_WAIT=10**6), SPARSE),
        "discounting old sizes": (sparse(SIZE_DISCOUNT=1.0), SPARSE),
        "the pull to a typical size": (sparse(TYPICAL_SIZES=0.0), SPARSE),
        "the panel's variance of sizes": (sparse(POOLED_SIZES=1e-6), SPARSE),
        "the ceiling on sizes": (sparse(TIMES_LARGEST=1e6), SPARSE),
        "prices": (sparse(PRICE_STANDARD_ERRORS=inf, PRICE_LIKELIHOOD_GAIN=inf), ("spares",)),
    },
    "effects": {
        "all effects": (replaced("auto.model.has_effects", lambda _: False), RETAIL),
        "the panel's calendar": (effects(LEAST_INDEX_SERIES=10**9), RETAIL),
        "a limit on one series' say in it": (effects(MOST_SAY=1e9), RETAIL),
        "differences between series": (effects(DIFFERENCE_EVIDENCE=inf), RETAIL),
        "own evidence over siblings'": (effects(SIBLING_PERIODS=1e9), RETAIL),
        "a long window for weeks": (effects(WINDOW_WEEKS=5), ("juice",)),
        "a short window for days": (effects(WINDOW_DAYS=28), ("days",)),
        "stock-outs": (effects(SILENT_DAYS=10**6), (*RETAIL, "generated")),
        "shut holidays and dates": (effects(SHUT_HOLIDAY=0.0, SHUT_DATE=0.0), RETAIL),
        "fatigue and fresh prices": (
            effects(SLOPE_SCALES=dict.fromkeys(["repeat", "fatigue", "fresh", "bargain"], 1e-6)),
            RETAIL,
        ),
        "limits on extrapolation": (effects(RANGE_MARGIN=1e3), RETAIL),
        "no dates of their own for rare sellers": (effects(RARE_SALES=0.0), RETAIL),
        "the check for dates that count twice": (
            effects(DOUBLE_COUNT=inf),
            (*RETAIL, "sales weeks"),
        ),
        "a limit on lifts": (effects(PLAUSIBLE_LIFT=1e9), RETAIL),
    },
}


def measure(panels, group=None, name=None):
    """Each set's losses, with one thing switched off. It must run in a process of its own."""
    if group:
        CHANGES[group][name][0]()
    from development import losses

    return {kind: losses(kind, pickle.loads(own)) for kind, own in panels.items()}


def rise(before, after):
    """In percent, over the series that have both."""
    known = np.isfinite(before) & np.isfinite(after)
    changes = (after - before)[known] / before[known].mean()
    clear = abs(changes.mean()) > 2 * changes.std() / np.sqrt(len(changes))
    return f"{100 * changes.mean():+.2f}{'*' * int(clear)}"


def describe(before, after):
    """The error's rise and the pinball loss's, or nothing if neither changed."""
    if np.allclose(before, after, equal_nan=True):
        return ""
    return "/".join(
        rise(old, new) for old, new in zip(before.T, after.T, strict=True) if np.isfinite(old).any()
    )


def main(wanted):
    from development import SETS

    @cache
    def baseline(kind):
        """A set's panels, pickled so that receiving them imports nothing, and its losses."""
        panels = pickle.dumps(SETS[kind]())
        return panels, measure({kind: panels})[kind]

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["numba", "pandas", "scipy.optimize", "scipy.stats"])
    with context.Pool(1, maxtasksperchild=1) as pool:
        for group, rows in CHANGES.items():
            for name, (_, kinds) in rows.items():
                if group not in wanted and name not in wanted:
                    continue
                panels = {kind: baseline(kind)[0] for kind in kinds}
                after = pool.apply(measure, (panels, group, name))
                rises = {kind: describe(baseline(kind)[1], after[kind]) for kind in kinds}
                line = ", ".join(f"{kind} {own}" for kind, own in rises.items() if own)
                print(f"{group:<8} {name:<35} {line or 'no change'}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or CHANGES)
