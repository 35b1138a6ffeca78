"""Merges declared and kept entries of a first-match list, allowing nothing that both sides deny."""

from bisect import bisect
from collections.abc import Container, Mapping, Sequence
from typing import Any

from grantkeeper.model.contract import Kind
from grantkeeper.model.entries import Entry, Nature
from grantkeeper.model.subsets import NONE, Subset, first, only, subset
from grantkeeper.planning.search import Search

Rank = tuple[int, ...]

_LAST = None  # in place of a key: the end of the live list


def merge(
    kind: Kind[Any], live: Sequence[Entry], placed: Sequence[Entry], kept: Container[str], *, tighten: bool
) -> tuple[list[Entry], list[Entry]]:
    """The merged list, and the placed grants that sank. With `tighten`, no grant passes a restriction."""
    entries = [*placed, *(entry for entry in live if entry.key in kept)]
    ranked = [entry for entry in entries if entry.in_order]
    live = [entry for entry in live if entry.in_order]
    rank = _ranks(live, placed, kept)
    sunk = []
    if tighten or any(entry.key in kept for entry in ranked):
        barriers = _Barriers(kind, live, ranked, rank, kept, tighten)
        for grant in ranked:
            if grant.nature is Nature.GRANT and (floor := barriers.floor(grant, rank[grant.key])):
                rank[grant.key] = (*floor, *rank[grant.key])
                sunk += [] if grant.key in kept else [grant]
    ranked.sort(key=lambda entry: rank[entry.key])
    return [*(entry for entry in entries if not entry.in_order), *ranked], sunk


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
        tighten: bool,
    ) -> None:
        self._kept, self._tighten = kept, tighten
        self._live = {entry.key: entry for entry in live}

        # The goal's restrictions, from the top down.
        restrictions = sorted((e for e in goal if e.nature is Nature.RESTRICTION), key=lambda e: rank[e.key])
        self._restrictions = Search(kind, restrictions)
        self._ranks = [rank[entry.key] for entry in restrictions]
        self._declared = subset(at for at, entry in enumerate(restrictions) if entry.key not in kept)
        self._were_above = _above_each(live, restrictions)

        # The live restrictions that are removed or changed.
        values = {entry.key: entry.value for entry in goal}
        disturbed = [e for e in live if e.nature is Nature.RESTRICTION and values.get(e.key) != e.value]
        self._disturbed = Search(kind, disturbed)
        self._disturbed_above = _above_each(live, disturbed)

    def floor(self, grant: Entry, rank: Rank) -> Rank | None:
        """The rank of the lowest of them, if the grant would be above it."""
        before = self._live.get(grant.key)
        # A new or changed grant counts as having been last.
        place = grant.key if before and before.value == grant.value else _LAST
        barriers = self._were_above[place]
        if grant.key in self._kept:
            if self._disturbed.any_overlaps(grant, self._disturbed_above[place]):
                barriers |= self._declared
        elif not self._tighten:
            barriers &= ~self._declared
        below = ~first(bisect(self._ranks, rank))
        lowest = next(self._restrictions.overlapping(grant, barriers & below), None)
        return None if lowest is None else self._ranks[lowest]


def _above_each(live: Sequence[Entry], restrictions: Sequence[Entry]) -> dict[str | None, Subset]:
    """For each live key, and `_LAST`: those of `restrictions` that are restrictions above it in `live`."""
    positions = {entry.key: at for at, entry in enumerate(restrictions)}
    above: dict[str | None, Subset] = {}
    seen = NONE
    for entry in live:
        above[entry.key] = seen
        if entry.nature is Nature.RESTRICTION and entry.key in positions:
            seen |= only(positions[entry.key])
    above[_LAST] = seen
    return above


def shadowed(kind: Kind[Any], entries: Sequence[Entry]) -> set[str]:
    """The keys of grants that a restriction above wholly covers, and of restrictions that a grant does."""
    deciding = [entry for entry in entries if entry.in_order and entry.nature is not Nature.NEUTRAL]
    search = Search(kind, deciding)
    both = {at for at, e in enumerate(deciding) if e.nature is Nature.GRANT and kind.also_restricts(e)}
    restricting = search.of_nature(Nature.RESTRICTION) | subset(both)
    granting = search.of_nature(Nature.GRANT) if kind.covers_both_ways else NONE

    def opposed(at: int, entry: Entry) -> Subset:
        if at in both:
            return restricting | granting
        return restricting if entry.nature is Nature.GRANT else granting

    return {e.key for at, e in enumerate(deciding) if search.any_covers(e, opposed(at, e) & first(at))}
