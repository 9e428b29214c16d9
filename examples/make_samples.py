"""Write the sample files beside this one. They are synthetic: seeded random counts."""

from pathlib import Path

import numpy as np
import pandas as pd

HERE, RNG = Path(__file__).parent, np.random.default_rng(0)


def sales():
    """Two items in three stores, monthly to May 2025."""
    dates, tables = pd.date_range("2020-01-01", "2025-05-01", freq="MS"), []
    t = np.arange(len(dates))
    for state, store, size in (("North", "N1", 1.0), ("North", "N2", 0.6), ("South", "S1", 1.5)):
        for item, peak in (("fan", 6), ("heater", 0)):
            mean = 120 * size * (1 + 0.004 * t) * (1 + 0.45 * np.cos(2 * np.pi * (t - peak) / 12))
            y = RNG.poisson(mean * RNG.lognormal(0, 0.05, len(t)))
            tables.append(
                pd.DataFrame({"state": state, "store": store, "item": item, "ds": dates, "y": y})
            )
    return pd.concat(tables)


def parts():
    """Sixty spare parts, with a column for each month."""
    months = pd.period_range("2020-01", "2024-12", freq="M").astype(str)
    chance, size = RNG.uniform(0.05, 0.6, (60, 1)), RNG.choice([0.2, 2, 9], (60, 1))
    y = (RNG.random((60, 60)) < chance) * (1 + RNG.poisson(size * RNG.gamma(2, 0.5, (60, 60))))
    labels = pd.DataFrame(
        {"part": [f"P{n:03}" for n in range(60)], "lead_days": RNG.choice([14, 30, 45, 90], 60)}
    )
    return labels.join(pd.DataFrame(y, columns=months))


def daily():
    """One shop's days to 17 March 2025, with promotions, and closed on Sundays."""
    dates = pd.date_range("2022-07-01", "2025-03-17")
    promo = (RNG.random(len(dates) // 7 + 1) < 0.2).repeat(7)[: len(dates)].astype(int)
    week = np.array([8, 8, 9, 10, 13, 18, 0])[dates.day_of_week]
    year = 1 + 0.3 * np.cos(2 * np.pi * (dates.day_of_year - 190) / 365.25)
    return pd.DataFrame(
        {"ds": dates, "y": RNG.poisson(4 * week * year * (1 + 0.6 * promo)), "promo": promo}
    )


if __name__ == "__main__":
    for make in (sales, parts, daily):
        make().to_csv(HERE / f"synthetic_{make.__name__}.csv", index=False)
