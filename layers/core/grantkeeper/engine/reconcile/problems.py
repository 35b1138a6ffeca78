"""Words the items of an alert: repairs, problems that begin or end, and the command to type next."""

from collections.abc import Container, Iterator, Mapping
from typing import Any

from grantkeeper.engine.alerts import AlertItem
from grantkeeper.engine.connect import CREDENTIAL_CODES
from grantkeeper.engine.controls import GROUP_PREFIX
from grantkeeper.engine.reconcile import fights
from grantkeeper.estate.types import InvalidEstate
from grantkeeper.model.documents import Mode
from grantkeeper.model.entries import Action, Effect, Nature
from grantkeeper.model.findings import Finding, Severity
from grantkeeper.model.reports import Cause, ChangeReport, Holder, Reason, Status, TargetReport
from grantkeeper.model.text import command, digest, plural
from grantkeeper.model.watch import AlertSeverity

_DONE = {Action.ADD: "added", Action.REMOVE: "removed", Action.UPDATE: "changed", Action.MOVE: "moved"}
_FOUND = {
    Action.ADD: "is missing",
    Action.REMOVE: "is not declared",
    Action.UPDATE: "differs from its document",
    Action.MOVE: "is out of order",
}
_BECAUSE = {
    Cause.DRIFT: "to revert drift",
    Cause.DOCUMENT: "as its document asks",
    Cause.EXPIRED: "because it expired",
    Cause.ALLOW_ENDED: "because its exception ended",
    Cause.BLOCKED: "because its principal is blocked",
    Cause.UNDO: "to undo a run",
}
ALLOWED = "allowed"
_LONGEST_VALUE = 120  # characters; the run record has it whole
_SOMEONE_ELSES = "someone added this restriction by hand, and it may be an emergency block"
_SOMEONE_ELSES_MIXED = "someone did this by hand; it may give access, but it may also be an emergency block"
_APPROVABLE = (Holder.LIMIT, Holder.RESTRICTION)
_LOGIN_CODES = ("login_refused", *CREDENTIAL_CODES)
_NEXT_BY_CODE = {
    "invalid_settings": "validate",
    "invalid_document": "validate",
    "connection_removed": "status",
    "state_lost": "status",
    "repair_overdue": "status",
    "stale_publish": "publish --take-over",
}


def repairs(
    report: TargetReport, run: str, fought_over: Container[str], *, adoptable: bool
) -> Iterator[AlertItem]:
    """`adoptable` says whether the run's record has what `adopt` needs."""
    for change in report.changes:
        if not change.done or (change.entry in fought_over and change.cause is Cause.DRIFT):
            continue
        restored = change.action is Action.ADD and change.cause is Cause.DRIFT
        message = (
            f"{'restored' if restored else _DONE[change.action]} {_named(change)} {_BECAUSE[change.cause]}"
        )
        advice = command("explain", run)
        if restored and change.nature is Nature.GRANT and change.principals:
            message += "; if it was revoked on purpose, block the principal"
            name = GROUP_PREFIX * change.group + change.principals[0]
            why = ("--reason", "REASON")
            advice = command("block", *((*why, "--", name) if name.startswith("-") else (name, *why)))
        yield AlertItem(
            event="repaired",
            severity=_severity(change) if change.cause is Cause.DRIFT else "info",
            code=change.cause,
            target=report.target,
            entry=change.entry,
            actor=change.actor,
            candidates=change.candidates,
            message=message,
            next=advice,
            adopt=_adopt(run, report, change) if adoptable else None,
        )


def _adopt(source: str, report: TargetReport, change: ChangeReport) -> str | None:
    """Only for a change by hand. One member of a team cannot have another value than the rest."""
    may_be_a_member = report.document and any(use.kind == "team" for use in report.document.uses)
    is_by_hand = change.cause in (Cause.DRIFT, Cause.ALLOW_ENDED)
    if not is_by_hand or (change.action is Action.UPDATE and may_be_a_member):
        return None
    return command("adopt", source, *["--"] * change.entry.startswith("-"), change.entry)


def _severity(change: ChangeReport) -> AlertSeverity:
    """Critical if, against a document, admin or unexplained access has appeared, or a gate is weakened."""
    is_gate = change.nature in (Nature.RESTRICTION, Nature.SETTING)
    may_have_opened = change.effect in (Effect.NARROWS, Effect.MIXED)  # the effect is that of the repair
    is_grave = (may_have_opened and (change.admin or is_gate)) or change.is_doubted
    return "critical" if change.cause is Cause.DRIFT and is_grave else "warning"


def _named(change: ChangeReport) -> str:
    """The entry with its role or other value, as it was found. For an update, only what differs."""
    before, after = change.before or {}, change.after or {}
    if change.action is Action.UPDATE:
        names = (name for name in before | after if before.get(name) != after.get(name))
        parts = [f"{name}: {_short(before.get(name))}, declared {_short(after.get(name))}" for name in names]
    else:
        parts = [f"{name}: {_short(value)}" for name, value in (before or after).items() if value]
    text = "; ".join(sorted(parts, key=lambda part: not part.startswith("role:")))
    text = text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
    return f"`{change.entry}`" + (text and f" ({text})")


def _short(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_short, value))}]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def of_target(
    report: TargetReport,
    before: TargetReport | None,
    alerted: Mapping[str, str],
    *,
    complete: bool,
    paused: bool,
) -> tuple[dict[str, str], list[AlertItem]]:
    """The open problems, and the news since `alerted`. Unless the read was `complete`, none has ended."""
    found = _current(report)
    # Release 1 kept allowed entries without listing them, and an upgrade does not announce them all.
    old = (
        {k.entry for k in before.kept if k.reason is Reason.ALLOWED} if before and not before.allowed else ()
    )
    news = [
        i for key, i in found.items() if key not in alerted and not (i.code == ALLOWED and i.entry in old)
    ]
    standing = {key: alerted.get(key, item.message) for key, item in found.items()}
    # Drift that was told of is news again if it has since become admin access.
    was = {change.entry: change.before for change in before.changes} if before else {}
    moved = {
        change.entry for change in report.changes if was.get(change.entry, change.before) != change.before
    }
    news += [
        i for key, i in found.items() if key in alerted and i.severity == "critical" and i.entry in moved
    ]
    is_held_anew = any(item.code == "held" for item in news)
    for key, message in alerted.items():
        code, _, entry = key.partition(" ")
        if not complete or (paused and code != ALLOWED and _is_hidden_by_pause(code, entry, report, before)):
            standing[key] = message
        elif key not in found and not (code == "held" and is_held_anew):
            news.append(ended(report.target, code, message, entry if code == "drifted" else None))
    return standing, news


def _is_hidden_by_pause(code: str, entry: str, report: TargetReport, before: TargetReport | None) -> bool:
    """Whether a problem may seem to be over only because nothing is being written."""
    pending = [change.entry for change in report.changes if not change.done]
    if code == "drifted":
        return entry in pending
    was_unusable = before and before.status in (Status.INVALID, Status.UNREADABLE)
    found_by_reading = before and was_unusable and any(finding.code == code for finding in before.findings)
    return bool(pending) and not found_by_reading


def ended(subject: str, code: str, message: str, entry: str | None = None) -> AlertItem:
    text, advice = f"no longer so: {message}", command("status", subject)
    return AlertItem(
        event="resolved", severity="info", code=code, target=subject, entry=entry, message=text, next=advice
    )


def recovered(report: TargetReport, run: str) -> AlertItem:
    message = f"run {run} stopped before it could read back; the target is now {report.status}"
    advice = command("explain", run)
    return AlertItem(
        event="resolved", code="interrupted_run", target=report.target, message=message, next=advice
    )


def _current(report: TargetReport) -> dict[str, AlertItem]:
    """The target's problems, by a key that stays the same for as long as the problem lasts."""
    target, pending = report.target, [change for change in report.changes if not change.done]
    found: dict[str, AlertItem] = {}
    for finding in report.findings:
        is_hold = finding.code == "over_limit"
        if (finding.severity is not Severity.NOTE and not is_hold) or finding.code == fights.CODE:
            found.setdefault(finding.code, _of_finding(finding, report))
    held = [change for change in pending if change.held in _APPROVABLE]
    held.sort(key=lambda change: _severity(change) != "critical")
    if report.plan_id and held:
        by_hand = _SOMEONE_ELSES_MIXED if held[0].effect is Effect.MIXED else _SOMEONE_ELSES
        why = next((f.message for f in report.findings if f.code == "over_limit"), by_hand)
        if held[0].is_doubted:
            why = next(kept.detail for kept in report.kept if kept.entry == held[0].entry)
        message = (
            f"{plural(len(held), 'change')} waiting for approval, starting with {_named(held[0])}: {why}"
        )
        found[f"held {report.plan_id}"] = _problem(
            "held", target, message, command("approve", report.plan_id), held[0]
        )
    for change in report.allowed:
        values = "; ".join(f"{name}: {value}" for name, value in (change.after or {}).items() if value)
        message = f"`{change.entry}` was {_DONE[change.action]} under an exception{values and f' ({values})'}"
        key = f"{ALLOWED} {digest(change.entry, change.after)}"
        item = _problem(ALLOWED, target, message, command("status", target), change)
        found[key] = item.model_copy(
            update={"severity": "warning" if item.severity == "critical" else "info"}
        )
    for change in pending:
        if obstacle := _why_left_standing(report, change):
            message = f"{_named(change)} {_FOUND[change.action]}, and {obstacle}"
            item = _problem("drifted", target, message, _dry_run(target), change)
            item.adopt = _adopt(target, report, change)
            found[f"drifted {change.entry}"] = item
    return found


def _why_left_standing(report: TargetReport, change: ChangeReport) -> str | None:
    """Why drift is not being repaired. None if it is about to be, or if another alert tells of it."""
    if report.status is Status.PAUSED:
        return None if change.held and change.cause is Cause.DOCUMENT else "the target is paused"
    if report.mode is Mode.OBSERVE or change.held is Holder.MODE:
        return f"the mode is `{report.mode}`"
    stuck = change.held is Holder.UNRESOLVED or (report.status.is_error and not change.held)
    told = any(change.entry in finding.entries for finding in report.findings)
    if stuck and change.cause is Cause.DRIFT and change.action is not Action.MOVE and not told:
        return "another problem keeps it from being repaired"
    return None


def of_connection(connection: str, finding: Finding) -> AlertItem:
    if finding.code in _LOGIN_CODES:
        advice = command("login", connection)
    else:
        advice = command(*_NEXT_BY_CODE.get(finding.code, "doctor").split())
    return _problem(finding.code, connection, finding.message, advice)


def _of_finding(finding: Finding, report: TargetReport) -> AlertItem:
    advice = (
        command(_NEXT_BY_CODE[finding.code]) if finding.code in _NEXT_BY_CODE else _dry_run(report.target)
    )
    if finding.code == fights.CODE:
        advice = command("history", report.target)
    named = (change for change in report.changes if change.entry in finding.entries)
    worst = min(named, key=lambda change: _severity(change) != "critical", default=None)
    return _problem(finding.code, report.target, finding.message, advice, worst)


def _dry_run(target: str) -> str:
    return command("reconcile", target, "--dry-run")


def _problem(
    code: str, target: str, message: str, advice: str, change: ChangeReport | None = None
) -> AlertItem:
    entry, actor = (change.entry, change.actor) if change else (None, None)
    return AlertItem(
        event="problem",
        severity=_severity(change) if change else "warning",
        code=code,
        target=target,
        entry=entry,
        actor=actor,
        candidates=change.candidates if change else [],
        message=message,
        next=advice,
    )


def invalid_settings(error: InvalidEstate) -> Finding:
    listed = "; ".join(str(problem) for problem in error.problems[:3])
    return Finding(
        "invalid_settings", f"nothing is written until the settings are valid: {listed}", Severity.REFUSAL
    )
