"""Merges declared and kept entries of a first-match list, allowing nothing that both sides deny."""

from bisect import bisect
from collections.abc import Callable, Container, Mapping, Sequence
from functools import partial
from typing import Any

from grantkeeper.model.contract import Kind
from grantkeeper.model.entries import Entry, Nature
from grantkeeper.model.subsets import ALL, NONE, Subset, first, only, subset
from grantkeeper.planning.search import Search

Rank = tuple[int, ...]

_LAST = None  # in place of a key: the end of the live list


def merge(
    kind: Kind[Any], live: Sequence[Entry], placed: Sequence[Entry], kept: Container[str], *, tighten: bool
) -> tuple[list[Entry], list[Entry]]:
    """The merged list, and the grants that sank. With `tighten`, no grant passes a restriction."""
    entries = with_kept(live, placed, kept)
    ranked = [entry for entry in entries if entry.in_order]
    live = [entry for entry in live if entry.in_order]
    rank = _ranks(live, placed, kept)
    sunk = []
    if tighten or any(entry.key in kept for entry in ranked):
        grants = [entry for entry in ranked if entry.nature is Nature.GRANT]
        # A grant that also restricts sinks first, and then bars the other grants from where it has come to.
        for sinking, bars in (
            ([grant for grant in grants if kind.also_restricts(grant)], _is_restriction),
            ([grant for grant in grants if not kind.also_restricts(grant)], partial(restricts, kind)),
        ):
            if not sinking:
                continue
            barriers = _Barriers(kind, live, ranked, rank, kept, bars, tighten)
            for grant in sinking:
                if floor := barriers.floor(grant, rank[grant.key]):
                    rank[grant.key] = (*floor, *rank[grant.key])
                    sunk.append(grant)
    ranked.sort(key=lambda entry: rank[entry.key])
    return [*(entry for entry in entries if not entry.in_order), *ranked], sunk


def with_kept(live: Sequence[Entry], placed: Sequence[Entry], kept: Container[str]) -> list[Entry]:
    return [*placed, *(entry for entry in live if entry.key in kept)]


def grants_and_restricts(kind: Kind[Any], entry: Entry) -> bool:
    return entry.nature is Nature.GRANT and kind.also_restricts(entry)


def restricts(kind: Kind[Any], entry: Entry) -> bool:
    """Whether it is a rule of the list that stops some or all of what it matches."""
    return entry.in_order and (_is_restriction(entry) or grants_and_restricts(kind, entry))


def _is_restriction(entry: Entry) -> bool:
    return entry.nature is Nature.RESTRICTION


def still_restricts(kind: Kind[Any], before: Entry, after: Entry) -> bool:
    """Whether a rule that restricts is sure to go on doing so, for all that it matched."""
    if after.value == before.value:
        return True
    return kind.covers_both_ways and restricts(kind, after) and kind.covers(after, before)


def _may_uncover(kind: Kind[Any], before: Entry, after: Entry | None) -> bool:
    """Whether a change to a rule that restricts may let something that it stopped reach the rules below."""
    return after is None or after.nature is not before.nature or not still_restricts(kind, before, after)


def _ranks(live: Sequence[Entry], placed: Sequence[Entry], kept: Container[str]) -> dict[str, Rank]:
    """Each kept entry goes directly below the lowest surviving entry that was above it."""
    rank: dict[str, Rank] = {entry.key: (index, 0) for index, entry in enumerate(placed)}
    lowest: Rank = (-1, 0)
    for entry in live:
        if entry.key in kept:
            lowest = rank[entry.key] = (lowest[0], lowest[1] + 1)
        elif entry.key in rank:
            lowest = max(lowest, rank[entry.key])
    return rank


class _Barriers:
    """The restrictions that a grant must stay below."""

    def __init__(
        self,
        kind: Kind[Any],
        live: Sequence[Entry],
        goal: Sequence[Entry],
        rank: Mapping[str, Rank],
        kept: Container[str],
        bars: Callable[[Entry], bool],
        tighten: bool,
    ) -> None:
        self._kept, self._tighten = kept, tighten
        self._live = {entry.key: entry for entry in live}

        # The goal's restrictions, from the top down.
        restrictions = sorted(filter(bars, goal), key=lambda e: rank[e.key])
        self._restrictions = Search(kind, restrictions)
        self._ranks = [rank[entry.key] for entry in restrictions]
        self._declared = subset(at for at, entry in enumerate(restrictions) if entry.key not in kept)
        restricted = {entry.key for entry in live if bars(entry)}
        self._were_above = above_each(live, restrictions, restricted)
        self._declared_above = above_each(goal, restrictions, {e.key for e in goal if e.key not in kept})

        # The live restrictions that may come to stop less. A temporary one only stood in for another.
        after = {entry.key: entry for entry in goal}
        disturbed = [
            e for e in live if bars(e) and not e.scaffolding and _may_uncover(kind, e, after.get(e.key))
        ]
        self._disturbed = Search(kind, disturbed)
        self._disturbed_above = above_each(live, disturbed, restricted)

    def floor(self, grant: Entry, rank: Rank) -> Rank | None:
        """The rank of the lowest of them, if the grant would be above it."""
        before = self._live.get(grant.key)
        # A new or changed grant counts as having been last.
        place = grant.key if before and before.value == grant.value else _LAST
        barriers = self._were_above[place]
        if grant.key in self._kept:
            if self._disturbed.any_overlaps(grant, self._disturbed_above[place]):
                barriers |= self._declared
        else:
            barriers &= ALL if self._tighten else ~self._declared
            barriers |= self._declared_above[grant.key]  # one of those may itself have sunk
        below = ~first(bisect(self._ranks, rank))
        lowest = next(self._restrictions.overlapping(grant, barriers & below), None)
        return None if lowest is None else self._ranks[lowest]


def above_each(
    entries: Sequence[Entry], restrictions: Sequence[Entry], counted: Container[str]
) -> dict[str | None, Subset]:
    """For each key of `entries`, and None for their end: the `counted` ones of `restrictions` above it."""
    positions = {entry.key: at for at, entry in enumerate(restrictions) if entry.key in counted}
    above: dict[str | None, Subset] = {}
    seen = NONE
    for entry in entries:
        above[entry.key] = seen
        if entry.key in positions:
            seen |= only(positions[entry.key])
    above[_LAST] = seen
    return above


def shadowed(kind: Kind[Any], entries: Sequence[Entry]) -> set[str]:
    """The keys of grants that a restriction above wholly covers, and of restrictions that a grant does."""
    deciding = [entry for entry in entries if entry.in_order and entry.nature is not Nature.NEUTRAL]
    search = Search(kind, deciding)
    both = {at for at, e in enumerate(deciding) if grants_and_restricts(kind, e)}
    restricting = search.of_nature(Nature.RESTRICTION) | subset(both)
    granting = search.of_nature(Nature.GRANT) if kind.covers_both_ways else NONE

    def opposed(at: int, entry: Entry) -> Subset:
        if at in both:
            return restricting | granting
        return restricting if entry.nature is Nature.GRANT else granting

    return {e.key for at, e in enumerate(deciding) if search.any_covers(e, opposed(at, e) & first(at))}
