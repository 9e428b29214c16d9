"""The command while its modules load. A program that imports the library is left alone.

Ctrl-C would then be a traceback, as nothing can catch it yet. And the garbage collector would
search their many objects that never die, again and again, and once more as the command exits.
"""

import atexit
import gc
import os
import signal
import sys
from pathlib import Path

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # and not Python's 700


def _stop(*_: object) -> None:
    print("Interrupted", file=sys.stderr, flush=True)
    os._exit(130)


def _is_command() -> bool:
    given = sys.orig_argv[-len(sys.argv) :] if sys.argv[:1] == ["-m"] else sys.argv
    return bool(given) and (given[0] == "temporal_hts" or Path(given[0]).stem == "temporal-hts")


def loaded() -> None:
    """From here Ctrl-C is an exception again, so that drafts of files are removed."""
    if signal.getsignal(signal.SIGINT) is _stop:
        signal.signal(signal.SIGINT, signal.default_int_handler)


if _is_command():
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _stop)
