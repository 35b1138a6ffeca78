"""Plans a target up to the point where the limits are judged, which is done for a whole pass at once.

A draft has two goals. `desired` is what the document says. `baseline_goal` has the incumbents in place of
the document, so it reverts outside changes and does nothing else. The changes between the two are the
document's doing. Only those are limited, and a held target is repaired to `baseline_goal`.
"""

from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass
from typing import Any

from grantkeeper.model.contract import Kind, Observation
from grantkeeper.model.documents import Mode
from grantkeeper.model.entries import Action, Change, Effect, Entry, Nature
from grantkeeper.model.findings import Finding, is_refusal
from grantkeeper.model.text import digest
from grantkeeper.planning.baseline import adjusted_by_us, compare, incumbents_of, remember
from grantkeeper.planning.classify import Classification, classify
from grantkeeper.planning.diff import diff
from grantkeeper.planning.goal import Goal, changes_to, goal_for
from grantkeeper.planning.inputs import Memory, PlanInputs, TargetRead, lifting, outcome
from grantkeeper.planning.ordering import shadowed
from grantkeeper.planning.recall import recall
from grantkeeper.planning.restate import restated
from grantkeeper.planning.unmet import kept_in_the_way, unmet_restrictions


@dataclass(frozen=True, slots=True)
class Draft:
    """A target's two goals, and what its document asks for."""

    read: TargetRead
    classified: Classification
    incumbents: Sequence[Entry]
    adjusted: Set[str]  # see `adjusted_by_us`
    memory: Memory  # after this read
    findings: Sequence[Finding]
    desired: Goal
    pending: Sequence[Change]  # from live to `desired`
    baseline_goal: Goal
    document_changes: Sequence[Change]  # from `baseline_goal` to `desired`
    deferred: Sequence[Change]  # left out of an ordered list's `desired`, for an entry that cannot be applied
    touched: Set[str]  # the incumbents that the document would change; if there are any, it needs a verdict

    @property
    def may_write(self) -> bool:
        return self.read.inputs.may_write and not is_refusal(self.findings)


def draft_plan(kind: Kind[Any], observation: Observation, inputs: PlanInputs, memory: Memory) -> Draft:
    memory, inputs = restated(kind, memory, inputs)
    read = TargetRead(kind, observation, inputs, recall(memory, observation, inputs))
    baseline = compare(read)
    classified = classify(read, baseline.newcomers, baseline.backdated)
    desired = goal_for(read, classified.placed, classified.kept)
    pending = changes_to(read, desired)

    live_order = all(change.action is not Action.MOVE for change in pending)
    adjusted = adjusted_by_us(baseline, classified, pending)
    incumbents = incumbents_of(classified, adjusted, live_order=live_order)
    memory = remember(baseline, classified, incumbents, adjusted, live_order=live_order)

    baseline_goal, document_changes, deferred = desired, list[Change](), list[Change]()
    unmet = list[Finding]()
    if pending:
        whole, kept, revoked = desired, classified.kept, classified.revoked
        staying = [e for e in incumbents if e.key not in kept and e.key not in revoked and not e.scaffolding]
        limited = (key for key in baseline.newcomers if _is_limited_newcomer(classified, key))
        baseline_goal = _reverting_goal(read, staying, {*kept, *limited})
        # Without one of its entries, an order means something else.
        if kind.ordered and classified.facts.unresolved:
            desired = _reverting_goal(read, staying, kept)
        elif kind.ordered:
            unmet = unmet_restrictions(classified, baseline_goal.entries, whole.entries)
            unmet += kept_in_the_way(whole)
            desired = baseline_goal if unmet else whole
        if deferred := diff(kind, desired.entries, whole.entries, desired.kept):
            pending = changes_to(read, desired)
        document_changes = diff(kind, baseline_goal.entries, desired.entries, desired.kept)

    findings = [*classified.findings, *unmet, *kind.findings(observation, desired.entries)]
    touched = _touched(classified, document_changes, baseline_goal, desired, set(memory.unfinished))
    return Draft(
        read,
        classified,
        incumbents,
        adjusted,
        memory,
        findings,
        desired,
        pending,
        baseline_goal,
        document_changes,
        deferred,
        touched,
    )


def _reverting_goal(read: TargetRead, incumbents: Sequence[Entry], kept: Collection[str]) -> Goal:
    """It reverts outside changes. While a kept entry is in the way of that, it only takes access away."""
    goal = goal_for(read, incumbents, kept)
    return goal_for(read, incumbents, kept, Mode.TIGHTEN) if goal.in_the_way else goal


def order_outcome(classified: Classification) -> str:
    """The outcome of every move in an ordered list, and of every entry shadowed: the declared list whole."""
    facts = classified.facts
    return digest(facts.read.inputs.mode, [(entry.key, entry.value) for entry in facts.declared.values()])


def _is_limited_newcomer(classified: Classification, key: str) -> bool:
    """Newcomers are removed at once, with two exceptions, whose removal counts as the document's doing.

    One may be a declared entry under another spelling. The other is a restriction that was held, and that
    the document now lifts.
    """
    facts = classified.facts
    entry, memory = facts.live[key], facts.read.memory
    if key in classified.revoked or entry.scaffolding:
        return False
    if facts.may_be_misspelt:
        return True
    held = [*memory.deferred_lifts, *(memory.hold.outcomes if memory.hold else ())]
    lifts = (lifting(entry, after) for after in (None, facts.declared.get(key)))
    return entry.nature is Nature.RESTRICTION and any(lift in held for lift in lifts)


def _touched(
    classified: Classification, changes: Sequence[Change], before: Goal, after: Goal, unfinished: Set[str]
) -> set[str]:
    """The incumbents that the document's changes affect; none if all those changes are already released.

    What we have only half added does not count, whatever the document now makes of it. What it cancels does.
    """
    read = classified.facts.read
    if not changes or read.observation.platform_id is None:
        return set()
    changes = [change for change in changes if change.key not in unfinished]
    edits = [
        change
        for change in changes
        if change.action in (Action.REMOVE, Action.UPDATE)
        # A setting that has no bearing on access, such as a name, does no damage.
        and (change.entry.nature is not Nature.SETTING or change.effect is not Effect.NONE)
    ]
    reordered = {c.key for c in changes if c.action is Action.MOVE and c.effect is not Effect.NONE}
    if read.kind.ordered:
        covered = shadowed(read.kind, after.entries) - shadowed(read.kind, before.entries)
        reordered |= covered.intersection(entry.key for entry in before.entries) - unfinished
    needed = {outcome(edit.key, edit.after) for edit in edits}
    if reordered:
        needed.add(order_outcome(classified))
    return set() if needed <= read.memory.released.keys() else reordered.union(edit.key for edit in edits)
