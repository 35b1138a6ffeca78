"""Turns a draft and its verdict into what will be done to one target, what will not, and why."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from grantkeeper.model.contract import Observation, Repair
from grantkeeper.model.documents import Mode
from grantkeeper.model.entries import Action, Change, Entry, Nature
from grantkeeper.model.findings import Finding, Severity, is_refusal
from grantkeeper.model.reports import Cause, Holder, KeptReport, Reason
from grantkeeper.planning.diff import change as change_of
from grantkeeper.planning.diff import diff
from grantkeeper.planning.draft import Draft
from grantkeeper.planning.goal import Goal, changes_to, goal_for, order_findings
from grantkeeper.planning.holds import Verdict, hold_for, remember_hold
from grantkeeper.planning.inputs import ORDER, Memory, PlanInputs, change_key, outcome


@dataclass(frozen=True)
class Plan:
    """All that the engine needs to repair one target and to report on it."""

    observation: Observation
    inputs: PlanInputs
    goal: Goal
    changes: Sequence[tuple[Change, Cause]]  # from live to the goal
    memory: Memory  # to be stored before the first write
    held: Sequence[tuple[Change, Holder]] = ()
    kept: Mapping[str, KeptReport] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    plan_id: str | None = None  # of its hold
    undo: Sequence[Entry] | None = None  # the goal without the document's changes, if it has any
    allowed: Sequence[Change] = ()  # from the document to live, where an `allow` lets them differ

    @property
    def is_refused(self) -> bool:
        return is_refusal(self.findings)

    @property
    def repair(self) -> Repair:
        return Repair(self.observation, self.goal.entries, [c for c, _ in self.changes], self.goal.kept)


def decide(draft: Draft, verdict: Verdict | None) -> Plan:
    """With no verdict yet, the document's changes to incumbents wait for one, and drift is still repaired."""
    read, classified = draft.read, draft.classified
    limited = bool(draft.touched) and (verdict is None or verdict.plan_id is not None)
    goal = draft.baseline_goal if limited else draft.desired
    changes = changes_to(read, goal) if limited else draft.pending
    admitted = [] if limited else draft.document_changes

    held = [*classified.held, *((change, Holder.UNRESOLVED) for change in draft.deferred)]
    held += [(change, Holder.LIMIT) for change in draft.document_changes] if limited else []
    enforced = draft.desired
    if read.inputs.mode is Mode.TIGHTEN:
        enforced = goal_for(read, classified.placed, classified.kept, Mode.ENFORCE)
        widening = diff(read.kind, draft.desired.entries, enforced.entries, enforced.kept)
        held += [(change, Holder.MODE) for change in widening]

    findings = [*draft.findings, *order_findings(read.kind, enforced, classified.kept), *_refusals(draft)]
    if limited and not is_refusal(draft.findings):  # the goal that is written must not lock us out either
        findings += [f for f in read.kind.findings(read.observation, goal.entries) if is_refusal([f])]
    if limited and verdict:
        findings.append(Finding("over_limit", verdict.why, Severity.DRIFT))

    hold = hold_for(draft, verdict if limited else None)
    awaits_verdict = limited and verdict is None and not is_refusal(draft.findings)
    memory = draft.memory if awaits_verdict else remember_hold(draft, hold, changes, admitted)
    caused = _with_causes(draft, changes, admitted)
    if read.kind.ordered and draft.may_write:
        memory = memory.model_copy(update={"writing": _writing(caused)})
    if memory.withheld or goal.withheld:
        memory = memory.model_copy(update={"withheld": _withheld(draft, goal)})
    plan_id = hold.id if hold and draft.may_write else None
    undo = _undo_goal(draft, caused)
    return Plan(
        read.observation,
        read.inputs,
        goal,
        caused,
        memory,
        held,
        classified.kept,
        findings,
        plan_id,
        undo,
        _allowed(draft),
    )


def _allowed(draft: Draft) -> list[Change]:
    facts = draft.classified.facts
    keys = (key for key, kept in draft.classified.kept.items() if kept.reason is Reason.ALLOWED)
    sides = ((facts.declared.get(key), facts.live.get(key)) for key in keys)
    has_expired = facts.read.inputs.has_expired
    return [change_of(draft.read.kind, None if was and has_expired(was) else was, now) for was, now in sides]


def _refusals(draft: Draft) -> Iterator[Finding]:
    """The platform's refusals, each naming its entry."""
    facts = draft.classified.facts
    for key, finding in draft.read.inputs.refused.items():
        entry = facts.declared.get(key) or facts.live.get(key)
        yield replace(finding, entries=(entry.label,)) if entry and not finding.entries else finding


def _with_causes(
    draft: Draft, changes: Sequence[Change], admitted: Sequence[Change]
) -> list[tuple[Change, Cause]]:
    by_document = {change_key(change) for change in admitted}
    revoked, by_outsider = draft.classified.revoked, draft.memory.differing
    writing = set(draft.memory.writing)

    def cause(change: Change) -> Cause:
        key = change_key(change)
        if key in revoked:
            return Cause.DRIFT if by_outsider.get(key) else revoked[key]
        if key in draft.read.memory.excused:
            return Cause.ALLOW_ENDED
        if change.entry.scaffolding or (change.action is Action.MOVE and change.key in by_document):
            return Cause.DOCUMENT
        if key in writing and _may_be_half_done(draft, change):
            return Cause.DOCUMENT
        is_drift = by_outsider.get(key) or key in draft.classified.facts.newcomers or key not in by_document
        return Cause.DRIFT if is_drift else Cause.DOCUMENT

    return [(change, cause(change)) for change in changes]


def _may_be_half_done(draft: Draft, change: Change) -> bool:
    """Whether our own write can have left this to do. It may take an entry out or disable it, and no more."""
    before, after = change.before, change.after
    if after is None:
        return False
    if before is None or change.action is Action.MOVE or before.nature is Nature.NEUTRAL:
        return True
    return before.nature is Nature.RESTRICTION and draft.read.kind.is_halfway(before, after)


def _writing(changes: Sequence[tuple[Change, Cause]]) -> list[str]:
    """See `Memory.writing`. Without it, what one slice leaves half done would look like drift to the next."""
    keys = {
        change.key for change, cause in changes if cause is Cause.DOCUMENT and not change.entry.scaffolding
    }
    return sorted({ORDER, *keys}) if keys else []


def _withheld(draft: Draft, goal: Goal) -> list[str]:
    """See `Memory.withheld`. An old value and its new one both count, since the write may break off."""
    known = filter(draft.read.memory.is_withheld, (*draft.read.observation.live, *goal.entries))
    new = goal.withheld if draft.may_write else ()
    return sorted({outcome(entry.key, entry) for entry in (*known, *new)})


def _undo_goal(draft: Draft, changes: Sequence[tuple[Change, Cause]]) -> list[Entry] | None:
    """The baseline goal, with this plan's repairs of drift made, so that an undo brings no drift back."""
    if not any(cause is Cause.DOCUMENT and not change.entry.scaffolding for change, cause in changes):
        return None
    repaired = {
        c.key: c.after for c, cause in changes if cause is not Cause.DOCUMENT and c.action is not Action.MOVE
    }
    # Someone's restriction that became a declared entry comes back: that entry could allow more in its place.
    for old in draft.baseline_goal.entries if draft.read.kind.ordered else ():
        is_newcomer = old.key in draft.classified.facts.newcomers
        if is_newcomer and old.in_order and old.nature is Nature.RESTRICTION and repaired.get(old.key):
            del repaired[old.key]
    # A live entry may have no detail, where only its earlier document said how to write it.
    stored = {entry.key: entry for entry in draft.incumbents if entry.detail}
    goal = (
        stored[e.key] if not e.detail and e.key in stored and stored[e.key].value == e.value else e
        for e in draft.baseline_goal.entries
    )
    return [entry for before in goal if (entry := repaired.get(before.key, before))]
