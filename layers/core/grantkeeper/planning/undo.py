"""Plans taking back what a document made an earlier run do."""

from collections.abc import Container, Sequence
from dataclasses import replace

from grantkeeper.model.documents import Mode
from grantkeeper.model.entries import Entry, Nature
from grantkeeper.model.reports import Cause
from grantkeeper.planning.classify import protection
from grantkeeper.planning.draft import Draft
from grantkeeper.planning.goal import changes_to, goal_for
from grantkeeper.planning.inputs import outcome
from grantkeeper.planning.plan import Plan


def plan_undo(
    draft: Draft, before: Sequence[Entry], ownership: Container[str], withheld: Sequence[str]
) -> Plan:
    """Restores `before` and gives up `ownership`. No newcomer, blocked or expired grant comes back.

    `withheld` is `Memory.withheld` as it was, so that such a restriction comes back as ours.
    """
    read, live = draft.read, draft.classified.facts.live
    inputs = read.inputs
    fixed = frozenset(key for key, entry in live.items() if protection(entry, inputs) or entry.claimed_by)
    marks = _marks(before, [entry for key, entry in live.items() if key in fixed])

    def is_restored(entry: Entry) -> bool:
        if entry.key in fixed:
            return entry.key in marks
        is_revoked = entry.nature is Nature.GRANT and (inputs.blocks(entry) or inputs.has_expired(entry))
        return not is_revoked and (entry.key in live or entry.key not in read.memory.newcomers)

    placed = list(filter(is_restored, before))
    goal = goal_for(read, placed, fixed - marks, Mode.ENFORCE)
    # Where a move makes an entry anew, ours move around those that are kept.
    theirs = [] if read.kind.moves_kept else [e for key, e in live.items() if key in draft.classified.kept]
    goal = replace(goal, kept=fixed | _marks(goal.entries, theirs))
    changes = [(change, Cause.UNDO) for change in changes_to(read, goal)]
    owned = {key: value for key, value in read.memory.owned.items() if key not in ownership}
    # A past date in the document is new again for what comes back, so that its removal is judged again.
    restored = {entry.key: entry.expires for entry in placed if entry.key not in fixed}
    expiries = {key: at for key, at in ((draft.memory.expiries or {}) | restored).items() if at is not None}
    sides = {*withheld, *read.memory.withheld, *(outcome(side.key, side) for side in goal.withheld)}
    # With no incumbents on record, the next read takes what the undo leaves as the baseline.
    memory = draft.memory.model_copy(
        update={
            "owned": owned,
            "withheld": sorted(sides),
            "incumbents": [],
            "released": {},
            "expiries": expiries,
            "declared": "",
        }
    )
    findings = list(read.kind.findings(read.observation, goal.entries))
    return Plan(read.observation, replace(inputs, paused=False), goal, changes, memory, findings=findings)


def _marks(before: Sequence[Entry], fixed: Sequence[Entry]) -> set[str]:
    """The fixed entries that mark their places in `before`, so that the order comes back exactly.

    There are none if that order could only come back by moving one of them.
    """
    values = {entry.key: entry.value for entry in fixed if entry.in_order}
    earlier = [entry.key for entry in before if values.get(entry.key) == entry.value]
    marks = set(earlier)
    return marks if earlier == [key for key in values if key in marks] else set()
