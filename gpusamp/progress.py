"""How long computations report back: numbers go to a callback, and words to the logger `gpusamp`.

A message at the level INFO says what is going on just now, and the command line shows the latest one beside
its bar. A WARNING is something that the user must not miss. Python prints those unless logging is set up.
"""

import logging
from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float, float], None]
"""Called as `progress(done, total)`, from the caller's thread, several times a second."""

REPORT_SECONDS = 0.1
LONG_SECONDS = 600
"""Work that is on course to take longer than this says so."""

log = logging.getLogger("gpusamp")


def silent(done: float, total: float) -> None:
    """A progress callback that does nothing."""


def stretch(progress: Progress, done: float, gain: float, total: float) -> Progress:
    """A callback for one step of a job, which reports that step as going from `done` to `done + gain`."""
    return lambda part, whole: progress(done + gain * part / whole, total)


def format_duration(seconds: float) -> str:
    """A rough length of time, for people.

    >>> format_duration(700), format_duration(3e5)
    ('12 minutes', '3.5 days')
    """
    units = {"years": 365.25 * 86_400, "days": 86_400, "hours": 3600, "minutes": 60}
    unit = next((unit for unit, length in units.items() if seconds >= 2 * length), "seconds")
    return f"{float(f'{seconds / units.get(unit, 1):.2g}'):,g} {unit}"
