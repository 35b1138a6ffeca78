"""Compares a read with what is remembered: which entries are newcomers, which incumbents, and which ours.

A target is guarded while it is authoritative, may be written, and keeps the same `protect` and `ignore`.
An undeclared entry that appears during that time is a newcomer. Every other live entry is an incumbent.
"""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace

from grantkeeper.model.documents import Mode
from grantkeeper.model.entries import Action, Change, Entry, Nature
from grantkeeper.model.reports import Reason
from grantkeeper.model.text import digest, matches_any
from grantkeeper.planning.classify import Classification, Facts
from grantkeeper.planning.inputs import ORDER, Memory, TargetRead


@dataclass(frozen=True, slots=True)
class Baseline:
    """How a read differs from the one before. The sets hold keys of live entries."""

    guard: str | None  # see `Memory.guard`
    stayed_guarded: bool
    drifting: Set[str]  # not as declared
    unknown: Set[str]  # not seen before
    orphans: Set[str]  # see `Memory.orphans`
    arrivals: Set[str]  # newcomers that this read is the first to see
    newcomers: Set[str]
    # Incumbents whose `expires` was already past when we first read it: the document removes them.
    backdated: Set[str]


def compare(read: TargetRead) -> Baseline:
    observation, inputs, memory = read.observation, read.inputs, read.memory
    document = observation.document
    is_catch_all = read.kind.is_catch_all(document)
    guarded = document.authoritative and inputs.may_write and observation.platform_id is not None
    guard = digest(inputs.settings_digest, sorted(document.ignore), is_catch_all) if guarded else None
    stayed_guarded = guarded and memory.guard == guard and inputs.pause_ended <= memory.guarded_since

    declared = {entry.key: entry.value for entry in observation.declared}
    known = {entry.key for entry in memory.incumbents}.union(memory.bystanders, memory.newcomers)
    drifting = {
        e.key for e in observation.live if e.nature is not Nature.SETTING and e.value != declared.get(e.key)
    }
    # An entry that we own and no longer declare may be one that we added just before a crash.
    appeared = {key for key in drifting - known if key in declared or key not in memory.owned}
    orphans = _orphans(read, appeared) & drifting if is_catch_all else set()
    arrivals = appeared - orphans if stayed_guarded and not read.kind.reads_only_declared else set()
    unknown = {entry.key for entry in observation.live} - known
    newcomers = arrivals | drifting.intersection(memory.newcomers)
    intruders = {*memory.newcomers, *(unknown - orphans - memory.owned.keys() if stayed_guarded else ())}
    backdated = _backdated(read) - intruders
    return Baseline(guard, stayed_guarded, drifting, unknown, orphans, arrivals, newcomers, backdated)


def _backdated(read: TargetRead) -> set[str]:
    """The live grants that are declared as expired, though no expiry that we knew of has run out."""
    memory, inputs = read.memory, read.inputs
    expired = {e.key for e in read.observation.declared if e.can_be_revoked and inputs.has_expired(e)}
    if not expired:
        return expired
    if memory.expiries is None and memory.platform_id:  # only its incumbents tell what was known
        expired &= {entry.key for entry in memory.incumbents}
    known = {key for key, at in (memory.expiries or {}).items() if at <= inputs.now}
    known.update(entry.key for entry in memory.incumbents if inputs.has_expired(entry))
    return expired.intersection(entry.key for entry in read.observation.live) - known


def _orphans(read: TargetRead, appeared: Set[str]) -> set[str]:
    memory, inputs = read.memory, read.inputs
    fallen = {key for key, target in memory.bystanders.items() if target and target not in inputs.documented}
    if memory.platform_id and inputs.last_deletion != memory.last_deletion:
        fallen |= appeared  # the deleted document may have added them since we last looked
    return fallen.union(memory.orphans) & {e.key for e in read.observation.live if not e.claimed_by}


def adjusted_by_us(baseline: Baseline, classified: Classification, pending: Sequence[Change]) -> set[str]:
    """The live entries that are not as declared only because kept entries made us write them otherwise.

    `pending` leads to the document's goal.
    """
    read, live = classified.facts.read, classified.facts.live
    adjusted = {key for key in baseline.drifting if read.memory.is_withheld(live[key])}
    if read.kind.ordered and read.inputs.mode is Mode.ENFORCE:
        changing = {change.key for change in pending if change.action is not Action.MOVE}
        adjusted.update(baseline.drifting - changing - classified.kept.keys())
    return adjusted


def incumbents_of(classified: Classification, adjusted: Set[str], *, live_order: bool) -> list[Entry]:
    """The incumbents that we manage, as they would be if nobody else had touched them.

    `live_order` says that the live list is in the order that its document wants.
    """
    facts = classified.facts
    remembered = {} if facts.read.inputs.mode is Mode.OBSERVE else facts.incumbents
    found = [key for key in facts.live if key not in facts.newcomers and not classified.leaves_alone(key)]
    stored = [
        key
        for key in remembered
        if (key in facts.live or (key in facts.declared and key not in classified.revoked))
        and not classified.leaves_alone(key)
    ]

    def untouched(key: str) -> Entry:
        live, declared = facts.live.get(key), facts.declared.get(key)
        if live and (key in adjusted or (declared and live.value == declared.value)):
            entry = live
        elif key in remembered:
            entry = remembered[key]
        else:
            entry = declared if declared and facts.read.inputs.allows(facts.live[key]) else facts.live[key]
        expires = _known_expiry(facts, declared) if declared else entry.expires
        return entry if entry.expires == expires else replace(entry, expires=expires)

    if not facts.read.kind.ordered:
        return [untouched(key) for key in sorted({*found, *stored})]
    return [
        untouched(key) for key in (_interleave(found, stored) if live_order else _interleave(stored, found))
    ]


def _known_expiry(facts: Facts, declared: Entry) -> float | None:
    """A backdated grant keeps its earlier date, or the next read would take the new one as known."""
    if declared.key not in facts.backdated:
        return declared.expires
    incumbent = facts.incumbents.get(declared.key)
    return incumbent.expires if incumbent else (facts.read.memory.expiries or {}).get(declared.key)


def _interleave(order: Sequence[str], others: Iterable[str]) -> list[str]:
    """`order`, with each key that only `others` has placed after the one that it follows there."""
    followers: dict[str | None, list[str]] = {None: [], **{key: [] for key in order}}
    anchor = None
    for key in others:
        if key in followers:
            anchor = key
        else:
            followers[anchor].append(key)
    return [*followers[None], *(key for first in order for key in (first, *followers[first]))]


def remember(
    baseline: Baseline,
    classified: Classification,
    incumbents: Sequence[Entry],
    adjusted: Set[str],
    *,
    live_order: bool,
) -> Memory:
    """The memory after this read. `holds.remember_hold` adds the hold."""
    read, leaves_alone = classified.facts.read, classified.leaves_alone
    memory, inputs, document = read.memory, read.inputs, read.observation.document
    values = {entry.key: entry.value for entry in read.observation.declared}
    said = list(values.items()) if read.kind.ordered else values
    declared = digest(said, document.authoritative, document.ignore, inputs.settings_digest)
    stored = [] if inputs.mode is Mode.OBSERVE else list(incumbents)
    newcomers = {key for key in baseline.newcomers if key not in baseline.arrivals or not leaves_alone(key)}
    accounted = newcomers.union(entry.key for entry in stored)
    allowed = {key for key, kept in classified.kept.items() if kept.reason is Reason.ALLOWED}
    return memory.model_copy(
        update={
            "platform_id": read.observation.platform_id,
            "instance": read.observation.instance or memory.instance,
            "declared": declared,
            "expiries": {
                entry.key: at
                for entry in read.observation.declared
                if entry.expires is not None and (at := _known_expiry(classified.facts, entry)) is not None
            },
            "differing": _differing(baseline, classified, adjusted, declared == memory.declared, live_order),
            "guard": baseline.guard,
            "guarded_since": inputs.now
            if baseline.guard and not baseline.stayed_guarded
            else memory.guarded_since,
            "owned": _owned(classified),
            "incumbents": stored,
            "bystanders": {
                k: e.claimed_by or "" for k, e in classified.facts.live.items() if k not in accounted
            },
            "skipped": dict(read.observation.skipped),
            "newcomers": sorted(newcomers),
            "joined": _joined(read, baseline.unknown - newcomers),
            "unfinished": _unfinished(baseline, classified.facts),
            "excused": sorted(
                k for k in allowed.union(memory.excused) & baseline.drifting if not leaves_alone(k)
            ),
            "orphans": sorted(baseline.orphans),
            "last_deletion": inputs.last_deletion if read.kind.is_catch_all(document) else 0,
        }
    )


def _differing(
    baseline: Baseline, classified: Classification, adjusted: Set[str], same_document: bool, live_order: bool
) -> dict[str, bool]:
    """A difference that arises while the document stays the same is someone else's doing.

    What we adjusted is left out, so that the next change to it is judged afresh.
    """
    facts, revoked = classified.facts, classified.revoked
    before, excused = facts.read.memory.differing, facts.read.memory.excused
    keys = {
        *(baseline.drifting - adjusted),
        *(facts.declared.keys() - facts.live.keys()),
        *([] if live_order else [ORDER]),
    }
    # What falls to a catch-all differs because another document has changed.
    fallen = {*baseline.orphans, *(key for key, claimant in facts.read.memory.bystanders.items() if claimant)}
    # What we adjusted differs again, though nobody touched it, once it can be as declared.
    known = ((key, facts.incumbents.get(key)) for key in baseline.drifting)
    untouched = {key for key, was in known if was and was.in_order and was.value == facts.live[key].value}
    differing = {
        key: key not in revoked
        and key not in fallen
        and before.get(key, (same_document and key not in untouched) or key in baseline.arrivals)
        for key in keys
        if not classified.leaves_alone(key)
    }
    # So is the return of a grant that is blocked or has expired.
    returned = (key for key in revoked if key in facts.live and key not in excused)
    return differing | {
        key: before.get(key) or (same_document and key in baseline.unknown) for key in returned
    }


def _unfinished(baseline: Baseline, facts: Facts) -> list[str]:
    """A writer may add an entry disabled, and enable it later. See `Memory.unfinished`."""
    memory = facts.read.memory
    added = {*memory.unfinished, *(key for key in memory.writing if key in baseline.unknown)}
    return sorted(key for key in added & baseline.drifting if facts.live[key].nature is Nature.NEUTRAL)


def _joined(read: TargetRead, keys: Set[str]) -> dict[str, float]:
    """Old times are dropped only when new ones are added, so that time alone never causes a write."""
    memory, now = read.memory, read.inputs.now
    if not keys or memory.platform_id is None:
        return memory.joined
    recent = {key: at for key, at in memory.joined.items() if at > now - read.inputs.limits.window}
    return recent | dict.fromkeys(keys, now)


def _owned(classified: Classification) -> dict[str, str]:
    """We own an entry from when a pass that may write finds it declared, until it is gone or ignored."""
    facts = classified.facts
    before, ignore = facts.read.memory.owned, facts.read.observation.document.ignore
    owned = {
        key: value
        for key, value in before.items()
        if key in facts.declared or (key in facts.live and not matches_any(ignore, facts.live[key].names))
    }
    for key, declared in facts.declared.items() if facts.read.inputs.may_write else ():
        live = facts.live.get(key)
        # Until we have changed it, the old value is still ours.
        if not (live and live.value != declared.value and before.get(key) == digest(live.value)):
            owned[key] = digest(declared.value)
    return owned
