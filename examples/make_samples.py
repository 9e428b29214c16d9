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


def stock():
    """What the stockroom knows of those parts today."""
    rng, names = np.random.default_rng(2), [f"P{n:03}" for n in range(60)]
    price = rng.lognormal(3.5, 1.5, 60).round(2)
    columns = {
        "part": names,
        "supplier": rng.choice(["Acme", "Borg", "Corvus"], 60),
        "price": price,
        "criticality": rng.choice([1, 1, 1, 5], 60),
        "pack": np.where(price < 15, 10, 1),
        "on_hand": rng.lognormal(2, 1.1, 60).astype(int),
        "on_order": rng.choice([0, 0, 0, 10], 60),
        "point": rng.choice([2, 5, 10, 20], 60),
    }
    return pd.DataFrame(columns)


def cycle():
    """Six items in two regions, with a column for each month to June 2025.

    In 2025, one item starts to lose sales in the South in April, the brand Aurora has a campaign in
    May, and from that month the North stops selling another item.
    """
    rng, months = np.random.default_rng(1), pd.period_range("2021-01", "2025-06", freq="M")
    items = [
        ("Aurora", "A-100", 4.5, 900, 6),
        ("Aurora", "A-200", 7.0, 520, 6),
        ("Aurora", "A-300", 12.0, 210, 7),
        ("Boreal", "B-100", 3.2, 1300, 11),
        ("Boreal", "B-200", 9.5, 380, 11),
        ("Boreal", "B-300", 21.0, 120, 0),
    ]
    t, rows = np.arange(len(months)), []
    for region, share in (("North", 1.0), ("South", 0.7)):
        for brand, item, price, size, peak in items:
            mean = size * share * (1 + 0.003 * t) * (1 + 0.25 * np.cos(2 * np.pi * (t - peak) / 12))
            mean[months == "2025-05"] *= 1.22 if brand == "Aurora" else 1
            if (region, item) == ("South", "B-100"):
                mean[-3:] *= [0.85, 0.75, 0.65]
            if (region, item) == ("North", "B-300"):
                mean[-2:] = 0
            y = rng.poisson(mean * rng.lognormal(0, 0.03, len(t)))
            rows.append([region, brand, item, price, *y])
    return pd.DataFrame(rows, columns=["region", "brand", "item", "price", *months.astype(str)])


def shops():
    """Two items in two shops, by day to 30 April 2025, with weeks of promotion.

    Sales rise before Christmas, when the shops shut for a day. In April 2025, tea is promoted for
    a week, the harbour has a festival, and the station's tea sells out.
    """
    rng, days = np.random.default_rng(3), pd.date_range("2022-01-03", "2025-04-30")
    week = np.array([0.85, 0.85, 0.9, 1, 1.2, 1.5, 0.7])[days.day_of_week]
    christmas = np.where((days.month == 12) & (days.day >= 20) & (days.day <= 24), 1.6, 1)
    christmas[(days.month == 12) & (days.day == 25)] = 0
    growth, tables = 1 + 0.04 * np.arange(len(days)) / 365, []
    for item, usual, peak, lift in (("juice", 60, 200, 0.3), ("tea", 40, 15, 0.6)):
        year = 1 + 0.25 * np.cos(2 * np.pi * (days.day_of_year.to_numpy() - peak) / 365.25)
        promo = (rng.random(len(days) // 7 + 1) < 0.12).repeat(7)[: len(days)]
        promo[days >= "2025-03-10"] = False
        promo[(days >= "2025-04-07") & (days <= "2025-04-13")] = item == "tea"
        for shop, size in (("Harbour", 1.0), ("Station", 1.5)):
            mean = usual * size * week * year * christmas * growth * (1 + lift * promo)
            if (shop, item) == ("Harbour", "juice"):
                mean[(days >= "2025-04-21") & (days <= "2025-04-27")] *= 1.6
            if (shop, item) == ("Station", "tea"):
                mean[days >= "2025-04-19"] = 0
            y = rng.poisson(mean * rng.lognormal(0, 0.05, len(days)))
            columns = {"shop": shop, "item": item, "ds": days, "y": y, "promo": promo.astype(int)}
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


def panel():
    """Eighty monthly series of eight years, each with its own wandering level, season and noise."""
    rng, months = np.random.default_rng(4), pd.period_range("2017-01", "2024-12", freq="M")
    t, shape = np.arange(len(months)), (80, len(months))

    def each(low, high):
        return rng.uniform(low, high, (shape[0], 1))

    level = rng.normal(each(-0.002, 0.006), each(0.005, 0.02), shape).cumsum(axis=1)
    season = each(0, 0.3) * np.cos(2 * np.pi * (t - each(0, 12)) / 12)
    y = rng.poisson(each(100, 800) * np.exp(level + season + rng.normal(0, each(0.03, 0.2), shape)))
    names = pd.DataFrame({"series": [f"S{n:02}" for n in range(shape[0])]})
    return names.join(pd.DataFrame(y, columns=months.astype(str)))


if __name__ == "__main__":
    for make in (sales, parts, daily, stock, panel):
        make().to_csv(HERE / f"synthetic_{make.__name__}.csv", index=False)
    months, days = cycle(), shops()
    for month in ("2025-03", "2025-04", "2025-05", "2025-06"):
        months.loc[:, :month].to_csv(HERE / f"synthetic_cycle/sales_{month}.csv", index=False)
    days.query("ds <= '2025-03-17'").to_csv(HERE / "synthetic_shops/sales.csv", index=False)
    days.query("ds > '2025-03-17'").to_csv(HERE / "synthetic_shops/later_sales.csv", index=False)
