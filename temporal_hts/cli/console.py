"""What a run says on standard error: notes, progress, and errors in terms of flags."""

import re
import shlex
import sys
from ast import literal_eval
from collections.abc import Iterable, Sequence
from functools import partial

import click
from numba.core import event
from tqdm import tqdm

from temporal_hts.compute.threads import show_progress
from temporal_hts.errors import InputError
from temporal_hts.io.doubts import Doubt, most_likely


def say(*lines: str) -> None:
    for line in lines:
        # Users' text may hold codes that a terminal would obey.
        tqdm.write(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", line), sys.stderr)


def in_flags(message: str, options: Iterable[str]) -> str:
    """Spell the library's `absent='zero'` as `--absent zero`."""

    def flag_of(match: re.Match[str]) -> str:
        value = None if match[2] is None else literal_eval(match[2])
        return shlex.join(_flag(match[1], value))

    text = "|".join(rf"{quote}(?:[^{quote}\\\n]|\\.)*{quote}" for quote in "'\"")
    value = rf"{text}|\[(?:(?:{text})(?:, )?)*\]|True|False"
    pattern = (
        rf"series (?:[^=,\n]{{1,40}}=(?:{text})(?:, )?)+|(?<![\w'])({'|'.join(options)})=({value})?"
    )
    spelled = re.sub(pattern, lambda match: flag_of(match) if match[1] else match[0], message)
    return spelled.replace(". See .notes", "")


def explain(error: InputError, options: Iterable[str], arguments: Sequence[str]) -> str:
    """An error in terms of flags. A doubt ends in the whole command that would likely settle it."""
    likely = error.likely if isinstance(error, Doubt) else {}
    if not likely or not set(likely) <= set(options := list(options)):
        return in_flags(str(error), options)
    questions = str(error).removesuffix(most_likely(likely)).rstrip()
    added = [word for name, value in likely.items() for word in _flag(name, value)]
    command = shlex.join(["temporal-hts", *arguments, *added])
    return f"{in_flags(questions, options)}\nMost likely, but check it:\n  {command}"


def _flag(name: str, value: object) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if value is False:
        return ["--monthfirst" if name == "dayfirst" else f"--no-{flag[2:]}"]
    if value is None or value is True:
        return [flag]
    return [flag, ",".join(map(str, value)) if isinstance(value, list) else str(value)]


class _Compiling(event.Listener):
    said = False

    def on_start(self, _: event.Event) -> None:
        if not self.said:
            self.said = True
            say("compiling the kernels. This takes some seconds, once for each installation")

    def on_end(self, _: event.Event) -> None:
        """There is nothing to add."""


def follow_work(context: click.Context) -> None:
    """Until the command ends, say when kernels compile, and show a bar for work that takes long."""
    context.with_resource(event.install_listener("numba:compile", _Compiling()))
    show_progress(partial(tqdm, delay=2, leave=False, disable=None, unit="block"))
    context.call_on_close(partial(show_progress, None))
