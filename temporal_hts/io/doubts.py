"""Questions about how a table is to be read, asked all at once."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from temporal_hts.errors import InputError

Result = TypeVar("Result")


class Doubt(InputError):
    """Something that the table leaves open, with the options that would most likely settle it."""

    def __init__(self, message: str, **likely: object) -> None:
        super().__init__(message)
        self.likely = likely


class Unopened(InputError):
    """A file that cannot be read as it is.

    Where the caller has a way to say more about the file, `advice` tells how, and `likely` what.
    """

    def __init__(self, message: str, advice: str, **likely: object) -> None:
        super().__init__(message)
        self.advice, self.likely = advice, likely


def with_all_doubts(
    read: Callable[[dict[str, object]], Result], earlier: Doubt | None = None
) -> Result:
    """`read({})`, or one error for every doubt that the likely answers lead on to.

    The answers only serve to find the next question. Nothing that was read with them is returned.
    `earlier` is a doubt about the file, which was opened with its likely answer.
    """
    questions, of_file = ([], {}) if earlier is None else ([str(earlier)], earlier.likely)
    likely: dict[str, object] = {}
    while True:
        try:
            result = read(likely)
        except Doubt as doubt:
            questions.append(str(doubt))
            if all(likely.get(name) == answer for name, answer in doubt.likely.items()):
                # The question is still there, so those answers are no use.
                likely = {name: x for name, x in likely.items() if name not in doubt.likely}
                break
            if len(questions) > 2 * len(of_file | likely | doubt.likely):  # they go in a circle
                break
            likely |= doubt.likely
        except InputError as error:
            if not questions:
                raise
            questions.append(f"With {spelled(of_file | likely)}, this is left: {error}")
            break
        else:
            if not questions:
                return result
            break
    raise all_doubts(questions, of_file | likely)


def all_doubts(questions: Sequence[str], likely: Mapping[str, object]) -> Doubt:
    """One error for several questions, which ends with the likely answers."""
    lines = list(dict.fromkeys(questions))
    if len(lines) > 1:
        numbered = (f"{number}. {question}" for number, question in enumerate(lines, 1))
        lines = [f"{len(lines)} things about the table are in doubt.", *numbered]
    return Doubt("\n".join([*lines, most_likely(likely)] if likely else lines), **likely)


def spelled(options: Mapping[str, object]) -> str:
    """Options as they are written in a call."""
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def most_likely(options: Mapping[str, object]) -> str:
    return f"Most likely, but check it: {spelled(options)}"
