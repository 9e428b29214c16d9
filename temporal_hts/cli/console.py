"""What a run says on standard error: notes, progress, and errors in terms of flags."""

import re
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

import click
from numba.core import event
from tqdm import tqdm

from temporal_hts.compute.threads import show_progress

_SPECIAL = {"dayfirst=True": "--dayfirst", "dayfirst=False": "--monthfirst", "keys=[]": '--keys ""'}


def say(*lines: str) -> None:
    for line in lines:
        # Users' text may hold codes that a terminal would obey.
        tqdm.write(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", line), sys.stderr)


def in_flags(message: str, options: Iterable[str]) -> str:
    """Spell the library's `absent='zero'` as `--absent zero`."""
    for spelled, flag in _SPECIAL.items():
        message = message.replace(spelled, flag)

    def flag_of(match: re.Match[str]) -> str:
        value = re.sub(r"[\[\]' ]", "", match[2] or "").removesuffix("True")
        return f"--{match[1].replace('_', '-')} {value}".strip()

    pattern = rf"(?<!series )(?<![\w'])({'|'.join(options)})=('[^']*'|\[[^\]]*\]|True)?"
    return re.sub(pattern, flag_of, message).replace(". See .notes", "")


class _Compiling(event.Listener):
    said = False

    def on_start(self, _: Any) -> None:
        if not self.said:
            self.said = True
            say("compiling the kernels. This takes some seconds, once for each installation")

    def on_end(self, _: Any) -> None:
        """There is nothing to add."""


def follow_work(context: click.Context) -> None:
    """Until the command ends, say when kernels compile, and show a bar for work that takes long."""
    context.with_resource(event.install_listener("numba:compile", _Compiling()))
    show_progress(partial(tqdm, delay=2, leave=False, disable=None, unit="block"))
    context.call_on_close(partial(show_progress, None))
