"""Sinks grants below one block after another, without a walk through the list for each block.

A cursor goes down the list. It picks up the grants that must sink, and carries them for as long as the next
block wants them too. So a grant costs time when it is picked up or put down, and none while it is carried.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from math import inf

from grantkeeper.model.entries import Entry

# Sorts from the top down: the side of the cursor, the position there, and the order among inserted entries.
Rank = tuple[int, float, float]

_PASSED, _AHEAD = 0, 1


@dataclass
class _Group:
    """Grants that may sink, each with a number. A block takes those from some number up."""

    carried: list[tuple[float, Rank, str]] = field(default_factory=list)  # a heap, lowest number first
    passed: list[tuple[float, Rank, str]] = field(default_factory=list)  # a heap, highest number first


class SinkingList:
    """A goal that is being rearranged. An item of a heap is outdated once its key has another rank."""

    def __init__(self, entries: Iterable[Entry], *groups: Mapping[str, float]) -> None:
        """Each group numbers some of the grants, by key. No grant is in two."""
        self._entries = {entry.key: entry for entry in entries}
        self._grants = {key: (at, number) for at, one in enumerate(groups) for key, number in one.items()}
        self._groups = [_Group() for _ in groups]
        self._ticks = count(1)
        self._start_at_top(list(self._entries))

    def entries(self) -> list[Entry]:
        return [self._entries[key] for key in self._keys()]

    def rank(self, key: str) -> Rank:
        return self._ranks[key]

    def has_passed(self, key: str) -> bool:
        return self._ranks[key][0] == _PASSED

    def put(self, entry: Entry, before: str | None) -> None:
        """Inserts an entry that never sinks, in place of any with its key.

        `before` is an entry that was not itself inserted, or None for the end.
        """
        side, position, _ = self._ranks[before] if before else (_AHEAD, inf, inf)
        self._entries[entry.key] = entry
        self._ranks[entry.key] = rank = (side, position, next(self._ticks))
        self._grants.pop(entry.key, None)
        if side == _AHEAD:
            heappush(self._ahead, (rank, entry.key))

    def sink(self, block: str, *starts: float) -> None:
        """Moves grants from above `block` to directly below it: of each group, those from its start up."""
        if self.has_passed(block):
            self._start_at_top(self._keys())
        self._regroup(starts)
        while self._ahead and self._ahead[0][0] < self._ranks[block]:
            rank, key = heappop(self._ahead)
            if rank == self._ranks[key]:
                group, number = self._grants.get(key, (0, -inf))
                (self._carry if number >= starts[group] else self._pass)(key)
        self._pass(block)

    def _keys(self) -> list[str]:
        return sorted(self._ranks, key=self._ranks.__getitem__)

    def _start_at_top(self, keys: list[str]) -> None:
        self._ranks: dict[str, Rank] = {key: (_AHEAD, at, inf) for at, key in enumerate(keys)}
        self._ahead = [(rank, key) for key, rank in self._ranks.items()]  # a heap, without the carried ones
        for group in self._groups:
            group.carried, group.passed = [], []

    def _regroup(self, starts: Iterable[float]) -> None:
        """Puts down the carried grants that the block does not take, and picks up passed ones it does."""
        fetched = []
        for group, start in zip(self._groups, starts, strict=True):
            while group.carried and group.carried[0][0] < start:
                heappush(self._ahead, heappop(group.carried)[1:])
            while group.passed and -group.passed[0][0] >= start:
                fetched.append(heappop(group.passed)[1:])
        for rank, key in sorted(fetched, reverse=True):  # each goes above all that is ahead
            if rank == self._ranks[key]:
                self._ranks[key] = (_AHEAD, -next(self._ticks), inf)
                self._carry(key)

    def _carry(self, key: str) -> None:
        """It keeps its rank, and so its order among the entries ahead."""
        group, number = self._grants[key]
        heappush(self._groups[group].carried, (number, self._ranks[key], key))

    def _pass(self, key: str) -> None:
        self._ranks[key] = rank = (_PASSED, next(self._ticks), inf)
        if key in self._grants:
            group, number = self._grants[key]
            heappush(self._groups[group].passed, (-number, rank, key))
