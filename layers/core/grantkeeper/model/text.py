"""Patterns, suggestions, digests and durations."""

import difflib
import hashlib
import json
import marshal
import re
import shlex
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_DURATION_PART = re.compile(r"(\d{1,9})\s*([wdhms])\s*")


def glob(pattern: str, text: str) -> bool:
    """`*` is the only wildcard, since names may hold `[`, `?` and `\\`."""
    first, *rest = pattern.split("*")
    if not rest:
        return text == first
    if not text.startswith(first):
        return False
    position = len(first)
    for part in rest[:-1]:
        position = text.find(part, position)
        if position < 0:
            return False
        position += len(part)
    return text[position:].endswith(rest[-1])


def matches_any(patterns: Iterable[str], names: Iterable[str]) -> bool:
    folded = [name.casefold() for name in names]
    return any(glob(pattern.casefold(), name) for pattern in patterns for name in folded)


def closest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    spelling = {choice.casefold(): choice for choice in choices}
    found = difflib.get_close_matches(word.casefold(), spelling, n=1, cutoff=cutoff)
    return spelling[found[0]] if found else None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of an error message; empty when nothing is close."""
    choice = closest(word, choices)
    return f"; did you mean `{choice}`?" if choice else ""


_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


def digest(*values: object) -> str:
    return hashlib.sha256(_CANONICAL.encode(values).encode()).hexdigest()[:24]


def bulk_digest(values: Iterable[Any]) -> str:
    """Several times as quick as `digest`, for stamps. Equal digests mean equal values, but not the reverse.

    A dict's order counts, and so may Python's version. It takes no subclass of a built-in type.
    """
    found = hashlib.sha256()
    for value in values:
        found.update(marshal.dumps(value, 2))  # later versions of the format depend on what objects share
    return found.hexdigest()[:24]


@lru_cache(maxsize=64)
def parse_duration(text: str) -> int:
    """Seconds in `90s`, `2h` or `1h30m`."""
    lowered = text.strip().lower()
    seconds = sum(int(count) * _SECONDS[unit] for count, unit in _DURATION_PART.findall(lowered))
    if seconds and not _DURATION_PART.sub("", lowered):
        return seconds
    guess = re.match(r"([1-9]\d*)\s*([wdhms]|$)", lowered)
    suggestion = (
        f"did you mean `{guess[1]}{guess[2] or 'm'}`?" if guess else "write it like `90s`, `15m` or `2h`"
    )
    raise ValueError(f"`{text}` is not a duration; {suggestion}")


def format_duration(seconds: float) -> str:
    """The two largest units: `1h30m`. Under a second, where most repairs end, `0.3s`."""
    if 0 < seconds < 0.95:
        return f"{max(seconds, 0.1):.1f}s"
    left, parts = round(seconds), []
    for unit in "dhms":
        count, left = divmod(left, _SECONDS[unit])
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts[:2]) or "0s"


def format_time(epoch: float) -> str:
    return datetime.fromtimestamp(epoch, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def command(name: str, *words: str) -> str:
    """A command line to print, quoted so that it works as typed."""
    return shlex.join(["grantkeeper", name, *words])


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count} {noun if count == 1 else nouns or noun + 's'}"


def first_few(names: Sequence[str], limit: int) -> str:
    """Lists at most `limit` names, as in `a, b and 3 more`."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")


def quoted(names: Iterable[str], limit: int | None = None) -> str:
    """Lists the names in backticks: all of them, or as `first_few` does."""
    names = [f"`{name}`" for name in names]
    return first_few(names, limit or len(names))
