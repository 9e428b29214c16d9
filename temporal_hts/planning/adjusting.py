"""A plan moved to meet its overrides, with no refit.

An override is a better guess, not a certainty. So, unlike a pin, it keeps the forecast's range,
which moves with it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats
from temporal_hts.notes import Note
from temporal_hts.planning.coherent import CoherentForecasts
from temporal_hts.planning.drivers import OVERRIDES, PINS
from temporal_hts.planning.overrides import Overrides, cell_marks, series_weights
from temporal_hts.planning.pinning import Pinning
from temporal_hts.planning.pins import FAR, Pins
from temporal_hts.planning.uncertainty import growth


def adjusted(
    blocks: Sequence[CoherentForecasts], columns: dict[str, Floats], overrides: Overrides
) -> tuple[list[CoherentForecasts], dict[str, Floats], list[Note]]:
    """The blocks and columns of a plan with no overrides yet, once it has these, and notes."""
    spec, statistical = blocks[0].spec, columns["forecast"]
    # The plan's own pins still hold, but for those that are overridden.
    pins, members, kept = overrides.pins, overrides.members, []
    for block in blocks:
        kept.append([_not_overridden(block, own.pins, overrides) for own in block.pinnings])
        for held in kept[-1]:
            pins = pins.then(replace(held, series=held.series + block.first))
    if len(fixed := pins.series[len(overrides.shares) :]):
        members = sparse.vstack([members, series_weights(fixed, spec)], format="csr")
    before = np.concatenate([block.cells for block in blocks])
    past = np.concatenate([block.past for block in blocks])
    pinning = Pinning(
        replace(pins, series=np.arange(len(pins.rows))),
        members,
        spec.timeline,
        members @ past[spec.uppers :],
        before,
        np.concatenate([block.constraints.nonnegative for block in blocks]),
        np.concatenate([block.closed for block in blocks]),
    )
    after = pinning.hit(before)
    moved = blocks[0].rows((after - before)[:, :, None])[:, :, 0] != 0
    forecast = np.where(moved, past + blocks[0].rows(after[:, :, None])[:, :, 0], statistical)
    named = pins.series >= 0
    # They are hit already, but for rounding.
    forecast[pins.series[named], pins.rows[named]] = pins.values[named]
    result = {"forecast": forecast, "statistical": statistical}
    result |= {name: x for name, x in columns.items() if name not in result}
    result |= moved_quantiles(blocks, columns, forecast)
    forced, own = pinning.forced(before, after), np.arange(len(pins.rows)) < len(overrides.shares)
    # A change in percent moves everything under it by that much, which is no news.
    news = np.abs(forced[own] - np.nan_to_num(overrides.shares)) > FAR
    notes = overrides.pins.forcing_notes(forced[own] * news, spec.timeline)
    notes += replace(pins.take(~own), word="pin").forcing_notes(forced[~own], spec.timeline)
    cells = np.split(after, [block.first for block in blocks[1:]])
    return list(map(_moved_block, blocks, cells, kept)), result, notes


def _not_overridden(block: CoherentForecasts, pins: Pins, overrides: Overrides) -> Pins:
    cells = cell_marks(series_weights(pins.series + block.first, block.spec), pins.rows)
    return pins.take(~np.isin(cells, overrides.cells))


def moved_quantiles(
    blocks: Sequence[CoherentForecasts], columns: dict[str, Floats], forecast: Floats
) -> dict[str, Floats]:
    """The quantiles among `columns`, moved from its forecasts to these."""
    if not (names := [name for name in columns if name.startswith("q")]):
        return {}
    rows, old = [block.uncertainty.rows for block in blocks], columns["forecast"]
    past = np.concatenate([block.past for block in blocks])
    nonnegative = np.concatenate([own.nonnegative for own in rows])
    whole = np.concatenate([own.whole for own in rows]) & (blocks[0].spec.timeline.how != "mean")
    factor, result = growth(old - past, forecast - past, nonnegative), {}
    for name in names:
        values = forecast + factor * (columns[name] - old)
        values = np.where(nonnegative[:, None], np.maximum(values, past), values)
        values = np.where(whole[:, None], np.rint(values), values)
        result[name] = np.where(forecast == old, columns[name], values)
    return result


def _moved_block(block: CoherentForecasts, cells: Floats, kept: list[Pins]) -> CoherentForecasts:
    """The block with these cells, so that its drivers and its paths follow them."""
    if np.array_equal(cells, block.cells):
        return block
    moves = {**block.moves, OVERRIDES: cells - block.cells}
    block = replace(block, cells=cells, moves=moves, pinnings=())
    for pins in kept:
        block = block.with_pins(pins, PINS)
    return block
