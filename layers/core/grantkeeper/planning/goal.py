"""Arranges the placed and the kept entries into a goal: what a pass means to leave on the target."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from grantkeeper.model.contract import Kind, Observation
from grantkeeper.model.documents import Mode
from grantkeeper.model.entries import Change, Effect, Entry, Nature
from grantkeeper.model.findings import Finding, Severity
from grantkeeper.model.reports import KeptReport, Reason
from grantkeeper.model.subsets import NONE, only
from grantkeeper.planning.diff import diff, effect
from grantkeeper.planning.inputs import TargetRead
from grantkeeper.planning.ordering import grants_and_restricts, merge, with_kept
from grantkeeper.planning.search import Search


@dataclass(frozen=True, slots=True)
class Goal:
    """The entries to leave, in order if the kind is ordered."""

    entries: list[Entry]
    kept: frozenset[str]  # the keys of those that are not ours to touch
    sunk: Sequence[Entry] = ()  # declared grants that had to go below a kept restriction
    withheld: Sequence[Entry] = ()  # the restricting sides that stand in place of declared grants
    in_the_way: Sequence[Entry] = ()  # kept grants that had to sink and must not, so it cannot be written


def goal_for(
    read: TargetRead, placed: Sequence[Entry], kept: Collection[str], mode: Mode | None = None
) -> Goal:
    """The goal under the target's mode, or under `mode`."""
    return arrange(
        read.kind, read.observation, placed, kept, tighten=(mode or read.inputs.mode) is Mode.TIGHTEN
    )


def changes_to(read: TargetRead, goal: Goal) -> list[Change]:
    return diff(read.kind, read.observation.live, goal.entries, goal.kept)


def arrange(
    kind: Kind[Any],
    observation: Observation,
    placed: Sequence[Entry],
    kept: Collection[str],
    *,
    tighten: bool,
) -> Goal:
    live = {entry.key: entry for entry in observation.live}
    placed = [live[e.key] if e.key in live and live[e.key].value == e.value else e for e in placed]
    if not tighten:
        return merged(kind, observation, placed, frozenset(kept), tighten=False)
    if observation.platform_id is None:  # a target is created whole or not at all
        goal = merged(kind, observation, placed, frozenset(kept), tighten=False)
    else:
        goal = merged(kind, observation, *_narrowing_part(kind, live, placed, kept), tighten=True)
    changes = diff(kind, observation.live, goal.entries, goal.kept)
    narrows = any(c.effect is Effect.NARROWS or c.entry.scaffolding or c.entry.masks for c in changes)
    creates_access = observation.platform_id is None and any(c.effect is Effect.WIDENS for c in changes)
    return goal if narrows and not creates_access else Goal(list(observation.live), goal.kept)


def merged(
    kind: Kind[Any], observation: Observation, placed: Sequence[Entry], kept: frozenset[str], *, tighten: bool
) -> Goal:
    """The placed entries and the kept ones, as the platform can store them."""
    if not kind.ordered:
        return Goal(kind.feasible(observation, with_kept(observation.live, placed, kept)), kept)
    # What remains of a live grant is merged like any restriction that is kept, though it is ours to write.
    remains = _remainders(kind, observation.live, with_kept(observation.live, placed, kept))
    live, fixed = _replaced(observation.live, remains), kept.union(remains)
    placed = [entry for entry in placed if entry.key not in remains]
    merging = partial(merge, kind, live, kept=fixed, tighten=tighten)
    entries, sunk = merging(placed)
    if withheld := _withheld(kind, placed, sunk, merging):
        entries, sunk = merging(_replaced(placed, withheld))
    entries = kind.feasible(observation, entries)
    in_the_way = _in_the_way(kind, live, entries, sunk, kept)
    return Goal(entries, kept, [e for e in sunk if e.key not in fixed], list(withheld.values()), in_the_way)


def _in_the_way(
    kind: Kind[Any], live: Sequence[Entry], goal: Sequence[Entry], sunk: Sequence[Entry], kept: frozenset[str]
) -> list[Entry]:
    """The kept grants that sank, if one takes declared grants along or the platform cannot move them."""
    theirs = [grant for grant in sunk if grant.key in kept]
    if len(theirs) < len(sunk) and any(map(kind.also_restricts, theirs)):
        return theirs
    if kind.moves_kept or not theirs:
        return []
    before, after = ([e.key for e in entries if e.in_order and e.key in kept] for entries in (live, goal))
    return theirs if before != after else []


def _replaced(entries: Sequence[Entry], others: Mapping[str, Entry]) -> list[Entry]:
    return [others.get(entry.key, entry) for entry in entries]


def _remainders(kind: Kind[Any], grants: Sequence[Entry], goal: Iterable[Entry]) -> dict[str, Entry]:
    """Of the grants that also restrict, by key: what is left of those that the goal lacks."""
    both = [entry for entry in grants if grants_and_restricts(kind, entry)]
    by_key = {entry.key: entry for entry in goal} if both else {}
    return {grant.key: left for grant in both if (left := kind.remainder(grant, by_key))}


def _withheld(
    kind: Kind[Any],
    placed: Sequence[Entry],
    sunk: Sequence[Entry],
    merging: Callable[[Sequence[Entry]], tuple[list[Entry], list[Entry]]],
) -> dict[str, Entry]:
    """A grant that also restricts takes the grants below it along when it sinks, which could stop them all.

    Where it would, only its restricting side is placed. This returns those, by key.
    """
    sinking = {grant.key for grant in sunk}
    sides = _remainders(
        kind, [e for e in placed if e.key in sinking], (e for e in placed if e.key not in sinking)
    )
    if not sides:
        return {}
    entries, sunk_anyway = merging(_replaced(placed, sides))
    taken_along = sinking - sides.keys() - {grant.key for grant in sunk_anyway}
    lowest = max((at for at, entry in enumerate(entries) if entry.key in taken_along), default=0)
    return {entry.key: entry for entry in entries[:lowest] if entry.key in sides}


def _narrowing_part(
    kind: Kind[Any], live: Mapping[str, Entry], placed: Sequence[Entry], kept: Collection[str]
) -> tuple[list[Entry], frozenset[str]]:
    """What `tighten` places and keeps: only changes that narrow access, and every live restriction."""
    narrowed, staying = [], set(kept)
    for entry in placed:
        before = live.get(entry.key)
        result = Effect.NARROWS if before is entry else effect(kind, before, entry)
        if result is Effect.NARROWS:
            narrowed.append(entry)
        elif before and before.nature is not Nature.GRANT:
            staying.add(entry.key)
        elif before and not (kind.ordered and result is Effect.MIXED):  # that one is no longer the live grant
            narrowed.append(before)
    declared = {entry.key for entry in placed}
    staying.update(
        key
        for key, e in live.items()
        if key not in declared and e.nature is not Nature.GRANT and not e.scaffolding
    )
    return narrowed, frozenset(staying)


def order_findings(kind: Kind[Any], goal: Goal, reasons: Mapping[str, KeptReport]) -> Iterator[Finding]:
    """Where kept entries stop an ordered list from meaning what its document says."""
    for grant in goal.sunk:
        yield Finding(
            "grant_sunk",
            f"`{grant.label}` stays below a restriction that is not ours to move; declare or remove that one",
            Severity.DRIFT,
            (grant.label,),
        )
    for side in goal.withheld:
        kept_ones = (e for e in reversed(goal.entries) if e.key in goal.kept and e.in_order)
        lowest = next(
            (e for e in kept_ones if e.nature is Nature.RESTRICTION and kind.overlap(e, side)), None
        )
        name = f"`{lowest.label}`" if lowest else "a restriction"
        yield Finding(
            "grant_withheld",
            f"`{side.label}` lets nobody through, since as declared it would have to go below {name}, "
            "which is not ours to move, and take other grants along; declare or remove that one",
            Severity.DRIFT,
            (side.label,),
        )
    entries = [entry for entry in goal.entries if entry.in_order] if kind.ordered and reasons else []
    search, unmanaged = Search(kind, entries), NONE  # the unmanaged grants so far that have no finding yet
    for at, entry in enumerate(entries):
        kept = reasons.get(entry.key)
        if kept and kept.reason is Reason.UNMANAGED and entry.nature is Nature.GRANT:
            unmanaged |= only(at)
        elif not kept and entry.nature is Nature.RESTRICTION:
            for above in sorted(search.overlapping(entry, unmanaged)):
                unmanaged &= ~only(above)
                grant = entries[above]
                yield Finding(
                    "unmanaged_grant_above",
                    f"the unmanaged `{grant.label}` comes before `{entry.label}` and may undo it; "
                    "declare it, or make the document authoritative",
                    Severity.DRIFT,
                    (grant.label, entry.label),
                )
