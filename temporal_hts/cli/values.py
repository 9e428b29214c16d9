"""The kinds of value that a flag takes."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import pandas as pd

import temporal_hts as th
from temporal_hts.io.files import names_file
from temporal_hts.io.table import Sheet, as_list

MODELS = {
    model.__name__.lower(): model
    for model in (
        th.Auto,
        th.ETS,
        th.Theta,
        th.Naive,
        th.SeasonalNaive,
        th.Croston,
        th.SBA,
        th.SBJ,
        th.TSB,
        th.ADIDA,
        th.IMAPA,
        th.MAPA,
        th.THieF,
        th.ARIMA,
    )
}


class Listed(click.ParamType):
    """Items with commas between them."""

    name = "a,b,..."

    def __init__(self, item: Callable[[str], object] = str) -> None:
        self.item = click.types.convert_type(item)

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> list[object]:
        items = filter(None, map(str.strip, str(value).split(",")))
        return [self.item.convert(item, param, ctx) for item in items]


class SideTable(click.ParamType):
    """A flag that names a table. `Run.options` holds it as a `Sheet`.

    Args:
        otherwise: For a flag that need not be a file, what the library takes for other texts.
        read: False if the subcommand reads the file in a way of its own.
    """

    name = "file"

    def __init__(
        self, otherwise: Callable[[Sequence[str]], object] | None = None, *, read: bool = True
    ) -> None:
        self.otherwise, self.read = otherwise, read

    def value(self, given: str | tuple[str, ...], read: Callable[[str], Sheet]) -> object:
        if not self.read:
            return given
        first, *more = texts = as_list(given)
        is_file = not more and (names_file(first) or Path(first).expanduser().is_file())
        return read(first) if is_file or self.otherwise is None else self.otherwise(texts)


class Output(click.ParamType):
    """A flag that names a file to write: a table, or else any file. It is in `Run.outputs`."""

    name = "file"

    def __init__(self, *, table: bool = True) -> None:
        self.table = table


def model(text: str) -> th.Model:
    if (name := re.sub("[-_ ]", "", text).lower()) not in MODELS:
        raise click.BadParameter(f"{text!r} is not one of {', '.join(MODELS)}")
    return MODELS[name]()


def one_or_by_name(text: str) -> str | dict[str, str]:
    """Such as "IT", or "milan=IT,lyon=FR"."""
    if "=" not in text:
        return text
    pairs = (item.rpartition("=") for item in text.split(","))
    return {name.strip(): value.strip() for name, _, value in pairs}


def fiscal_pattern(texts: Sequence[str]) -> pd.DataFrame:
    if not re.fullmatch(r"\d-\d-\d", pattern := texts[0]):
        raise th.InputError(f"--calendar {pattern} is no file, and no pattern such as 4-4-5")
    return th.fiscal_calendar(1950, 2150, pattern=pattern)  # type: ignore[arg-type]
