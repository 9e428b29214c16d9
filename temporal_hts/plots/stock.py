"""Pictures for spare parts."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, ScalarFormatter

from temporal_hts.inventory.plan import StockPlan
from temporal_hts.inventory.replay import PRESENT, Replay
from temporal_hts.inventory.summaries import by_level
from temporal_hts.models.intermittent.classes import CLASSES, INTERVAL_CUT, VARIATION_CUT, classify
from temporal_hts.panel.layout import Data
from temporal_hts.plots.panels import BASE, FORECAST, HISTORY, legend, panels, plain


def plot_classes(data: Data) -> Figure:
    """Every series by the interval between its demands and the variation of their sizes.

    Examples:
        >>> figure = th.plots.plot_classes(th.read("examples/synthetic_parts.csv"))
        >>> figure.axes[0].get_xlabel()
        'periods to a demand'
    """
    table = classify(data)
    figure, ((axes,),) = panels(1, 1, 7, 4.2)
    for name, colour in zip(CLASSES, ("#009e73", "#e69f00", FORECAST, BASE), strict=True):
        own = table[table["demand_class"] == name]
        alpha = float(np.clip(30 / np.sqrt(len(table)), 0.15, 0.9))
        axes.scatter(
            own["adi"],
            own["cv2"],
            10,
            color=colour,
            alpha=alpha,
            lw=0,
            rasterized=True,
            label=f"{name} ({len(own):,})",
        )
    axes.axvline(INTERVAL_CUT, color="grey", lw=0.8)
    axes.axhline(VARIATION_CUT, color="grey", lw=0.8)
    axes.set_yscale("symlog", linthresh=1)
    axes.set(
        xscale="log",
        xlim=(0.95, None),
        ylim=(-0.03, None),
        xlabel="periods to a demand",
        ylabel="squared variation of demand size",
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(ScalarFormatter())
    axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:g}"[0] in "25" else "")
    return legend(figure)


def plot_service(replay: Replay) -> Figure:
    """The service that a replay achieved against the stock that it held, for each target."""
    table = replay.summary()
    held = "stock_value" if "stock_value" in table else "stock"
    rival = table.get("points", pd.Series("", table.index)) == PRESENT
    figure, ((axes,),) = panels(1, 1, 7, 3.8)
    kinds = ("cycle_service", FORECAST), ("fill_rate", BASE)
    for i, (_, own) in enumerate(by_level(table[~rival])):
        for column, colour in kinds:
            label = None if i else column.replace("_", " ")
            axes.plot(own[held], own[column], "o-", color=colour, label=label)
    if rival.any():
        for column, colour in kinds:
            label = "present points" if colour == FORECAST else None
            axes.plot(table[held][rival], table[column][rival], "x", color=colour, label=label)
    for row in table.dropna(subset="service_level").head(12).to_dict("records"):
        axes.annotate(
            plain(f"{row.get('group', 'target')} {row['service_level']:.3g}"),
            (row[held], row["cycle_service"]),
            (0, 7),
            textcoords="offset points",
            ha="center",
            fontsize=8,
        )
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.margins(0.08)
    unit = "value" if held == "stock_value" else "units"
    axes.set(xlabel=f"mean stock on hand, in {unit}", ylabel="achieved")
    return legend(figure)


def plot_stock_plan(plan: StockPlan) -> Figure:
    """The service that each amount of stock can buy, with the plan and any present points."""
    summary = plan.summary()
    figure, ((axes,),) = panels(1, 1, 7, 3.8)
    for name, own in by_level(plan.nearby_curve()):
        axes.plot(own["stock_value"], own["service"], label=plain(name or "the best for the money"))
    axes.plot(summary["stock_value"], summary["service"], "o", color=BASE, label="this plan")
    if "present_service" in summary:
        present = summary["present_stock_value"], summary["present_service"]
        axes.plot(*present, "x", color=HISTORY, label="present points")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.set(xlabel="mean value of stock on hand", ylabel=f"{plan.rule.measure} met from stock")
    return legend(figure)
