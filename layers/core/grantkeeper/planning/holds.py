"""Limits on damage: when a document's changes wait for approval, and what an approval releases.

Hold ids are stored and shown to people, so what goes into the digests here must never change.
"""

from collections.abc import Iterable, Mapping, Sequence

from grantkeeper.model.entries import Action, Change, Entry, Nature
from grantkeeper.model.findings import is_refusal
from grantkeeper.model.reports import Holder, JsonModel
from grantkeeper.model.settings import Limits
from grantkeeper.model.text import digest, format_duration, plural
from grantkeeper.planning.classify import protection
from grantkeeper.planning.draft import Draft, order_outcome
from grantkeeper.planning.inputs import RELEASED_SECONDS, Hold, Memory, is_ahead, lifting, outcome

# When documents changed how many incumbents of a connection.
Ledger = Sequence[tuple[float, int]]


class Candidate(JsonModel):
    """What a document asks of a target's incumbents, before it is judged."""

    count: int
    content: str  # the target's part of a hold id
    over: str | None = None  # why the target's own limit holds it


class Verdict(JsonModel):
    """Whether a candidate's changes may be made."""

    content: str  # it applies only while the candidate's content is the same
    at: float
    plan_id: str | None = None  # the hold's id; None if the changes may be made
    why: str = ""


def candidate(draft: Draft) -> Candidate:
    return Candidate(count=len(draft.touched), content=_content(draft, limited=True), over=_over_limit(draft))


def standing_verdict(draft: Draft, asking: Candidate) -> Verdict | None:
    """The verdict of a hold that has not changed, which keeps its id and is not counted again."""
    hold = draft.memory.hold
    if hold is None or hold.content != asking.content:
        return None
    return Verdict(content=hold.content, at=hold.since, plan_id=hold.id, why=hold.why)


def judge(
    candidates: Mapping[str, Candidate], limits: Limits, ledger: Ledger, now: float
) -> tuple[dict[str, Verdict], int]:
    """Judges targets together. Returns each one's verdict, and how many changes may be made."""
    total = sum(c.count for c in candidates.values()) + sum(n for _, n in within_window(limits, ledger, now))
    together = shared_id = None
    if total > limits.per_connection:
        shared_id = _hold_id(c.content for c in candidates.values())
        together = (
            f"documents would change {plural(total, 'entry', 'entries')} of this connection within "
            f"{format_duration(limits.window)}, and the limit is {limits.per_connection}"
        )
    verdicts, admitted = {}, 0
    for target, asking in candidates.items():
        why = asking.over or together
        held_as = (shared_id or _hold_id([asking.content])) if why else None
        verdicts[target] = Verdict(content=asking.content, at=now, plan_id=held_as, why=why or "")
        admitted += 0 if why else asking.count
    return verdicts, admitted


def within_window(limits: Limits, ledger: Ledger, now: float) -> list[tuple[float, int]]:
    return [(at, count) for at, count in ledger if at > now - limits.window and not is_ahead(at, now)]


def hold_for(draft: Draft, verdict: Verdict | None) -> Hold | None:
    """The hold of someone else's restrictions and, if `verdict` is given, of the document's changes."""
    changes = _approvable(draft, limited=verdict is not None)
    if not changes:
        return None
    content = _content(draft, limited=verdict is not None)
    if draft.memory.hold and draft.memory.hold.content == content:
        return draft.memory.hold
    return Hold(
        id=(verdict and verdict.plan_id) or _hold_id([content]),
        since=verdict.at if verdict else draft.read.inputs.now,
        content=content,
        outcomes=sorted(_outcomes(draft, changes)),
        why=verdict.why if verdict else "",
    )


def remember_hold(
    draft: Draft, hold: Hold | None, changes: Sequence[Change], admitted: Sequence[Change]
) -> Memory:
    """The memory to store before `changes` are written. `admitted` are those that the document asks for."""
    memory, facts = draft.memory, draft.classified.facts
    if is_refusal(draft.findings):  # a document that is refused gives no ownership
        return memory.model_copy(update={"owned": draft.read.memory.owned})
    if not draft.read.inputs.may_write:
        return memory
    limited = set(draft.touched) if hold and hold.why else set()
    # These hide held changes for now, and must not free them.
    if facts.unresolved or facts.removes_nothing or draft.deferred:
        limited.update(memory.limited)
    # A change that waits keeps its approval, and a lift that waits remains the document's doing.
    waiting = _outcomes(draft, draft.deferred)
    released = {key: until for key, until in memory.released.items() if key in waiting}
    lifts = {
        lifting(change.before, None)
        for change in draft.deferred
        if change.before and change.key in facts.newcomers
    }
    if changes:
        begun = _outcomes(draft, admitted) | (_outcomes(draft, changes) - {order_outcome(draft.classified)})
        released = dict.fromkeys(begun, draft.read.inputs.now + RELEASED_SECONDS) | memory.released
    update = {"hold": hold, "limited": sorted(limited), "released": released, "deferred_lifts": sorted(lifts)}
    return memory.model_copy(update=update)


def _over_limit(draft: Draft) -> str | None:
    """Why the target's own limit holds its document's changes, if it does."""
    memory, touched, limits = draft.memory, draft.touched, draft.read.inputs.limits
    if touched & set(memory.orphans):
        return "these entries belonged to a document that was deleted"
    if _would_empty(draft):
        return "it would leave the target empty"

    newcomers = draft.classified.facts.newcomers
    live = (e for e in draft.read.observation.live if not e.claimed_by and e.key not in newcomers)
    counted = [entry for entry in (*draft.incumbents, *live) if entry.nature is not Nature.SETTING]
    incumbents = {entry.key for entry in counted}
    secondary = {entry.key for entry in counted if draft.read.kind.is_secondary(entry)}
    recent = {key for key, at in memory.joined.items() if at > draft.read.inputs.now - limits.window}
    # Judged again without these, so that neither growing a list first nor a second list raises its limit.
    for left_out in (set[str](), recent, secondary, recent | secondary):
        count, total = len(touched - left_out), len(incumbents - left_out)
        limit = max(limits.per_target, total * limits.per_target_percent // 100)
        if count > limit:
            return f"it would change {count} of {plural(total, 'entry', 'entries')}, and the limit is {limit}"

    if touched & set(memory.limited):
        return (memory.hold.why if memory.hold else "") or "a limit held these changes before"
    return None


def _would_empty(draft: Draft) -> bool:
    """Protected entries do not count as left when an authoritative document takes away all that it gave."""
    left = draft.desired.entries
    if draft.read.observation.document.authoritative and draft.touched & draft.memory.owned.keys():
        left = [entry for entry in left if not protection(entry, draft.read.inputs)]
    sides = draft.baseline_goal.entries, left
    first_lists = [[entry for entry in side if not draft.read.kind.is_secondary(entry)] for side in sides]
    return any(_has_entries(before) and not _has_entries(after) for before, after in (sides, first_lists))


def _has_entries(goal: Iterable[Entry]) -> bool:
    return any(e.nature in (Nature.GRANT, Nature.RESTRICTION) and e.ranked and not e.claimed_by for e in goal)


def _approvable(draft: Draft, *, limited: bool) -> list[Change]:
    restrictions = [change for change, holder in draft.classified.held if holder is Holder.RESTRICTION]
    return [*restrictions, *draft.document_changes] if limited else restrictions


def _outcomes(draft: Draft, changes: Sequence[Change]) -> set[str]:
    """What must be in `Memory.released` for these changes to go ahead."""
    edits = [change for change in changes if change.action is not Action.MOVE]
    found = {outcome(edit.key, edit.after) for edit in edits}
    found |= {lifting(e.before, e.after) for e in edits if e.before and e.before.nature is Nature.RESTRICTION}
    return found | {order_outcome(draft.classified)} if draft.read.kind.ordered and changes else found


def _content(draft: Draft, *, limited: bool) -> str:
    changes = sorted(
        digest(c.key, c.action, c.before and c.before.value, c.after and c.after.value)
        for c in _approvable(draft, limited=limited)
    )
    observation = draft.read.observation
    order = order_outcome(draft.classified) if draft.read.kind.ordered else None
    # Two servers can use the same ids. Only a later one is named, so that stored holds keep their ids.
    server = [draft.memory.instance] if draft.memory.server_changed else []
    return digest(observation.target, observation.platform_id, changes, order, limited, *server)


def _hold_id(contents: Iterable[str]) -> str:
    return digest(sorted(contents))[:12]
