"""The words of a plan, whatever its format. Nothing here is escaped yet."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from grantkeeper.model.documents import Mode
from grantkeeper.model.entries import Action, Effect
from grantkeeper.model.findings import Finding
from grantkeeper.model.reports import (
    Cause,
    ChangeReport,
    Holder,
    Reason,
    RunReport,
    Status,
    TargetReport,
    by_whom,
)
from grantkeeper.model.text import command, first_few, format_duration, plural
from grantkeeper.operations.result import RequestResult, is_error

MAX_KEPT_NAMES = 8  # for one reason of one target; the JSON lists all

SIGNS = {Action.ADD: "+", Action.REMOVE: "-", Action.UPDATE: "~", Action.MOVE: "^"}
EFFECTS = {
    Effect.NARROWS: "narrows access",
    Effect.WIDENS: "widens access",
    Effect.MIXED: "may widen and narrow access",
    Effect.NONE: "no effect on access",
}
_HOLD_REASONS = {
    Holder.RESTRICTION: "held for approval: someone added this restriction, and it may be an emergency block",
    Holder.LIMIT: "held for approval: the documents would revoke more than the limits allow",
    Holder.UNRESOLVED: "held until every declared entry can be applied",
    Holder.MODE: "not made: `tighten` mode makes only changes that narrow access",
}
_DOUBTED = "held for approval: the platform itself may have added it"
_CAUSES = {
    Cause.DRIFT: "changed outside",
    Cause.EXPIRED: "expired",
    Cause.ALLOW_ENDED: "its exception ended",
    Cause.BLOCKED: "blocked",
    Cause.UNDO: "undo",
}


@dataclass(frozen=True)
class PlanSection:
    """A group of targets in a printed plan, under an optional heading."""

    title: str | None
    targets: Sequence[TargetReport]

    @property
    def shown(self) -> list[TargetReport]:
        """The targets to print. Those that the same failure made unreadable are shown as one."""
        groups: dict[object, list[TargetReport]] = {}
        for target in filter(_is_shown, self.targets):
            shared = tuple(target.findings) if target.status is Status.UNREADABLE else target.target
            groups.setdefault(shared, []).append(target)
        return [
            first.model_copy(update={"target": f"{first.target} and {len(others)} more", "document": None})
            if others
            else first
            for first, *others in groups.values()
        ]


def _is_shown(target: TargetReport) -> bool:
    return target.status is not Status.IN_SYNC or bool(target.changes) or has_remarks(target)


def has_remarks(target: TargetReport) -> bool:
    """Whether it has a finding, or keeps an entry that is neither protected nor another document's."""
    return bool(target.findings) or any(
        not kept.claimed_by if kept.reason is Reason.UNMANAGED else kept.reason is not Reason.PROTECTED
        for kept in target.kept
    )


def status_words(status: Status) -> str:
    return status.replace("_", " ")


def mode_and_source(target: TargetReport) -> str:
    source = target.document
    place = "" if source is None else f", {source.path}" + (f":{source.line}" if source.line else "")
    return f"{target.mode}{place}"


def details(change: ChangeReport) -> str:
    """What the entry holds, or what about it changes."""
    before, after = change.before or {}, change.after or {}
    if change.action is Action.MOVE:
        return f"position {change.position_before} -> {change.position_after}"
    if change.action is Action.UPDATE:
        return "; ".join(
            f"{key}: {_value(before.get(key))} -> {_value(after.get(key))}"
            for key in before | after
            if before.get(key) != after.get(key)
        )
    position = change.position_after or change.position_before
    parts = [f"{key}: {_value(value)}" for key, value in (after or before).items() if value not in (None, [])]
    return "; ".join([*parts, f"position {position}"] if position else parts)


def remarks(change: ChangeReport) -> list[str]:
    """Why the change is wanted, and what became of it."""
    found = [
        _CAUSES.get(change.cause),
        by_whom(change.actor, change.candidates),
        change.held and (_DOUBTED if change.is_doubted else _HOLD_REASONS[change.held]),
        "done" if change.done else None,
        change.lived_seconds
        and f"lasted {'at least ' * change.lower_bound}{format_duration(change.lived_seconds)}",
    ]
    return [remark for remark in found if remark]


def kept_lines(target: TargetReport) -> list[tuple[str, str]]:
    """Kept entries as (names, reason), one pair a reason. Those that a held change names are left out."""
    changed = {change.entry for change in target.changes}
    groups: dict[str, list[str]] = {}
    # A catch-all would otherwise have a line for each document below it.
    has_many = len({kept.claimed_by for kept in target.kept} - {None}) > MAX_KEPT_NAMES
    for kept in target.kept:
        if kept.reason is not Reason.HELD or kept.entry not in changed:
            is_summed_up = has_many and kept.claimed_by and kept.reason is Reason.UNMANAGED
            detail = "decided by other documents" if is_summed_up else kept.detail
            why = f"{kept.reason}: {detail}" if detail else kept.reason
            groups.setdefault(why, []).append(kept.entry)
    return [(first_few(entries, MAX_KEPT_NAMES), why) for why, entries in groups.items()]


def next_step(target: TargetReport) -> tuple[str, str | None] | None:
    """What the operator can do about a target: a sentence, and the command for it if there is one."""
    waiting = [change for change in target.changes if not change.done]
    if target.status is Status.PAUSED:
        advice = "Writes are paused. To restart them:"
        if waiting and any(change.cause is Cause.UNDO for change in target.changes):
            advice = (
                "The document still asks for the changes that are not done. Correct it, publish, and then:"
            )
        return advice, command("resume", next(iter(target.paused_by), target.target))
    if waiting and target.mode is Mode.OBSERVE:
        return "In observe mode nothing is written; `mode: tighten` or `mode: enforce` changes that.", None
    if target.plan_id:
        return "If the held changes are right, approve them:", f"grantkeeper approve {target.plan_id}"
    return None


def joint_approval(targets: Sequence[TargetReport]) -> tuple[str, str] | None:
    """A sentence and one command for the holds that one team's or list's edit may have caused.

    Each connection has its own hold. One that would lift someone's restriction is never offered with others.
    """
    lifting = {one.plan_id for one in targets if any(c.held is Holder.RESTRICTION for c in one.changes)}
    holds: dict[str, set[str]] = {}
    for target in targets:
        if target.plan_id and target.plan_id not in lifting and target.document:
            for use in target.document.uses:
                holds.setdefault(f"the {use.kind} `{use.name}`", set()).add(target.plan_id)
    name, ids = max(holds.items(), key=lambda item: len(item[1]), default=("", set()))
    if len(ids) < 2:
        return None
    sentence = f"{len(ids)} holds are on documents that use {name}. If all are right, approve them at once:"
    return sentence, command("approve", *sorted(ids))


def status_counts(targets: Sequence[TargetReport]) -> str:
    statuses = Counter(target.status for target in targets)
    return ", ".join(f"{statuses[status]} {status_words(status)}" for status in Status if statuses[status])


def failing(findings: Mapping[str, Sequence[Finding]]) -> str:
    """A sentence that names the connections that have an error of their own; empty if none has."""
    names = [name for name, found in findings.items() if any(map(is_error, found))]
    count = plural(len(names), "connection has", "connections have")
    return f"{count} an error: {', '.join(names)}." if names else ""


def summary(report: RunReport) -> str:
    if not report.targets:
        return "No targets."
    sentences = [f"{plural(len(report.targets), 'target')}: {status_counts(report.targets)}."]
    changes = [change for target in report.targets for change in target.changes]
    if changes:
        tallies = {
            "done": sum(change.done for change in changes),
            "held": sum(change.held is not None for change in changes),
            "can widen access": sum(change.effect in (Effect.WIDENS, Effect.MIXED) for change in changes),
        }
        parts = [f"{count} {what}" for what, count in tallies.items() if count]
        sentences.append(", ".join([plural(len(changes), "change"), *parts]) + ".")
    elif all(target.status is Status.IN_SYNC for target in report.targets):
        sentences.append("No changes.")
    if runs := report.runs if isinstance(report, RequestResult) else list(filter(None, [report.run])):
        sentences.append(
            f"Run {runs[0]}." if len(runs) == 1 else f"{len(runs)} runs: see `grantkeeper history`."
        )
    return " ".join(sentences)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_value(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "(none)" if value in (None, "") else str(value)
