"""Errors that the user can act on."""

import shlex
import sys
from collections.abc import Iterable
from difflib import get_close_matches


class DistregError(ValueError):
    """A problem with the user's input or environment. The command line prints only its text."""


def nearest(word: str, known: Iterable[str]) -> str:
    """Return ` Did you mean 'x'?` for the closest of `known`, or nothing if none is close."""
    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[matches[0]]!r}?" if matches else ""


def how_to_resume() -> str:
    """What to say when the user has interrupted this command."""
    again = shlex.join(["distreg", *sys.argv[1:]])
    return f"Stopped. What had finished is kept. To resume: {again}"
