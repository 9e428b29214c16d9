"""The `temporal-hts` command."""

import io
import os
import sys
import warnings

import click

import temporal_hts as th
from temporal_hts.cli.apportion import apportion
from temporal_hts.cli.backtest import backtest
from temporal_hts.cli.console import explain, say
from temporal_hts.cli.forecast import forecast
from temporal_hts.cli.reconcile import reconcile
from temporal_hts.cli.reorder import reorder
from temporal_hts.cli.review import review
from temporal_hts.cli.stock import stock

COMMANDS = [forecast, reorder, stock, backtest, reconcile, apportion, review]


class _Command(click.Group):
    """Turns bad input into one message and exit status 2."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)  # so that advice can end in a command to paste
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            with warnings.catch_warnings():
                for category in (th.DataWarning, th.FallbackWarning):  # the notes say it all
                    warnings.simplefilter("ignore", category)
                return super().invoke(ctx)
        except th.InputError as error:
            names = {str(flag.name) for command in COMMANDS for flag in command.params}
            say(f"Error: {explain(error, names, ctx.meta['arguments'])}")
        except MemoryError:
            say("Error: there is not enough memory. Try fewer series, periods or paths")
        except KeyboardInterrupt:
            say("Interrupted")
            os._exit(130)  # without waiting for the threads to finish their blocks
        sys.exit(2)


@click.group(
    cls=_Command,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="temporal-hts")
def main() -> None:
    """Forecasts that add up across time, products and places.

    FILE is a CSV or TSV file (gzipped or not), an Excel workbook, a Parquet file, or - for standard
    input. Results go to standard output as CSV, and notes to standard error.

    \b
    Examples:
      temporal-hts forecast sales.csv --horizon 12
      temporal-hts reorder parts.xlsx --lead-time 45D --out reorder.xlsx
      temporal-hts backtest sales.csv --horizon 6 --windows 4 --models auto,ets,theta
    """
    os.environ.setdefault("MPLBACKEND", "agg")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
