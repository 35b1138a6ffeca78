"""One target's progress through a pass. Each read decides what comes next, so the last read is the proof."""

from collections.abc import Sequence
from enum import Enum, auto

from grantkeeper.engine.reconcile import fights
from grantkeeper.engine.reconcile.backoff import Retries, could_not, not_kept
from grantkeeper.engine.reconcile.writes import Writes
from grantkeeper.engine.records import Undo
from grantkeeper.engine.state import Backoff, TargetState
from grantkeeper.model.errors import EntryRefused, PlatformError
from grantkeeper.model.findings import Finding, Severity
from grantkeeper.model.reports import Cause, ChangeReport, Status, TargetReport
from grantkeeper.model.text import format_time
from grantkeeper.planning.inputs import Memory
from grantkeeper.planning.plan import Plan
from grantkeeper.planning.urgent import is_urgent

# A platform may take a moment to show a write, so it is read again after each of these pauses.
REREAD_SECONDS = (0.2, 0.8)
# An unreadable target is tried again after this long, unless a sweep comes first.
UNREADABLE_SECONDS = 600


class Next(Enum):
    """What the pass does with a target next."""

    WRITE = auto()
    FOLLOW_UP = auto()  # it is verified, and the writer may have more steps, such as a deployment
    READ = auto()
    DONE = auto()


class TargetProgress:
    """A target from its first read in a pass to its last. `Rounds` tells it what happened."""

    def __init__(self, target: str, stored: TargetState, *, skips_backoff: bool) -> None:
        self.target = target
        self.before = stored  # as the pass found it
        self.state = stored.model_copy()  # as it will be stored
        self.state.lost = False
        self.plan: Plan | None = None  # from the latest read; None if that failed
        self.report: TargetReport  # of that plan, or of the failure
        self.has_report = False
        self.next = Next.DONE
        self.wait = 0.0  # seconds, before the next read
        self.unfinished = False  # the slice ended first
        self.undo: Undo | None = None
        self.interrupted_run: str | None = None  # an earlier one that may have written, and did not read back
        self.writes = Writes()
        self.retries = Retries(stored.setback, skips_backoff=skips_backoff)
        self._failure: Finding | None = None
        self._retry_at: float | None = None
        self._rereads = list(REREAD_SECONDS)
        self._followed_up = False
        self._has_intent = False

    @property
    def is_idle(self) -> bool:
        return self.next is Next.DONE

    @property
    def is_urgent(self) -> bool:
        """Whether the latest read shows rogue access that this pass means to remove."""
        is_active = self.unfinished or not self.is_idle
        return is_active and self.plan is not None and any(is_urgent(*change) for change in self.plan.changes)

    @property
    def has_untried_urgent(self) -> bool:
        tried = {key for key, _ in self.writes.attempted}
        return any(
            is_urgent(c, cause) and c.key not in tried
            for c, cause in (self.plan.changes if self.plan else ())
        )

    @property
    def must_be_stored(self) -> bool:
        return self._has_intent or self.state != self.before

    @property
    def relies_on_record(self) -> bool:
        """Whether its intent changes ownership, can be undone, or takes the place of an interrupted run's."""
        same_ownership = self.state.memory.owned.keys() == self.before.memory.owned.keys()
        return bool(self.undo or self.interrupted_run) or not same_ownership

    # After a read.

    def note_instance(self, instance: str) -> None:
        """What failed, was written or was fought over on another server says nothing about this one."""
        if self.state.memory.is_of_another_server(instance):
            self.before = self.before.model_copy(update={"setback": None, "report": None})
            self.retries, self.writes.attempted = Retries(None, skips_backoff=True), {}
            fights.forget(self.state)

    def remember(self, memory: Memory, endpoint: str) -> None:
        self.state.memory, self.state.endpoint = memory, endpoint

    def take(self, plan: Plan, report: TargetReport) -> None:
        """Notes which writes the read has verified, and decides what comes next."""
        self.plan, self.report, self.has_report, self.wait = plan, report, True, 0
        reverted = {change.entry.label for change, cause in self.writes.verify(plan) if cause is Cause.DRIFT}
        fights.note_reversions(self.state, reverted, plan.inputs.now)
        if not plan.inputs.may_write or plan.is_refused:
            self.next = Next.DONE
        elif plan.changes:
            self.next = self._next_with_work_left(plan)
        else:
            wanted = (self.writes.done or plan.observation.recheck_in is not None) and not self._followed_up
            self.next = Next.FOLLOW_UP if wanted and _is_as_declared(report) else Next.DONE
            self.unfinished = False

    def cannot_plan(self, report: TargetReport) -> None:
        self.plan, self.report, self.has_report, self.next = None, report, True, Next.DONE

    def disown(self, report: TargetReport) -> None:
        """Another document names the same object, so nothing that this read showed is remembered."""
        self.state.memory = self.before.memory
        self.cannot_plan(report)

    def _next_with_work_left(self, plan: Plan) -> Next:
        self.retries.note_left(plan)
        if self.unfinished:
            self.cut_short()
            return Next.DONE
        if self._must_wait(plan):
            return Next.DONE
        not_shown = self.writes.are_not_shown(plan)
        if not_shown and self._rereads:
            self.wait = self._rereads.pop(0)
            return Next.READ
        failure = not_kept(plan) if not_shown else self.retries.reason_to_stop(plan)
        if failure and self.retries.give_up_additions(plan, failure):
            self.writes.acknowledged = False
            return Next.READ
        self._failure = failure
        return Next.DONE if failure else Next.WRITE

    def _must_wait(self, plan: Plan) -> bool:
        """Whether it waits for the end of a back-off, or for its turn in a fight."""
        now, only_drift = plan.inputs.now, all(cause is Cause.DRIFT for _, cause in plan.changes)
        self._retry_at = None
        if backoff := self.retries.backoff_for(plan):
            self._failure, self._retry_at = backoff.failure, backoff.retry_at
        elif only_drift and (self.writes.done or not self.retries.skips_backoff):
            turn = fights.next_repair(self.state, now)
            self._retry_at = turn if now < turn else None
        return self._retry_at is not None

    # While writing.

    def note_intent(self, run: str) -> None:
        assert self.plan
        self.state.open_run, self._has_intent = run, True
        if self.plan.undo is not None and self.undo is None:
            taken = sorted(self.plan.memory.owned.keys() - self.before.memory.owned.keys())
            self.undo = Undo(
                goal=list(self.plan.undo),
                ownership=taken,
                instance=self.plan.memory.instance,
                withheld=self.before.memory.withheld,
            )

    def begin_writing(self, plan: Plan) -> None:
        """`plan` is the latest one, or its urgent part."""
        self._followed_up |= self.next is Next.FOLLOW_UP
        self.writes.begin(plan)
        self.next = Next.READ

    def write_failed(self, error: PlatformError) -> None:
        if isinstance(error, EntryRefused):
            self.writes.refused(error.key)
            if self.retries.refuse({error.key: error.finding}):
                return
        if self.writes.last:
            self.retries.errors.append(error)
        else:  # a follow-up step
            self._failure = error.finding

    def cut_short(self) -> None:
        """The slice is over. Errors with no progress count as a failure, or each slice would repeat them."""
        errors = [] if self.has_untried_urgent else self.retries.errors  # a back-off would shelter it
        self.next, self.unfinished = Next.DONE, not errors
        if self.plan and errors:
            self._failure = could_not(self.plan, errors[-1])

    def interrupt(self, unread: TargetReport) -> None:
        """The whole connection has failed. `unread` is the report if a write can no longer be read back."""
        if self.next is Next.READ and self.writes.attempted:
            self.cannot_plan(unread)
        self.unfinished |= not self.is_idle or self.plan is None

    # At the end.

    def conclude(self, done: Sequence[ChangeReport], now: float) -> TargetReport:
        """Completes the state, which lists what is left to do. Returns the same report with `done` added."""
        state, report, plan = self.state, self.report, self.plan
        state.setback = self._backoff(now)
        if failure := self._failure or (self.unfinished and state.setback and state.setback.failure):
            report.status, report.findings = Status.FAILED, [*report.findings, failure]
        report.findings = [*report.findings, *fights.conclude(state, now)]
        report.verified = state.report.verified if state.report else None
        update: dict[str, object] = {"changes": [*done, *report.changes]}
        if plan:
            declared = plan.observation.declared
            state.expiries = {e.label: e.expires for e in declared if e.expires and e.expires > now}
            state.open_run, update["verified"] = None, format_time(now)
            if report != state.report:
                report.verified = format_time(now)
            if self.interrupted_run:
                update["findings"] = [*report.findings, _interrupted(self.interrupted_run)]
        state.report = report
        return report.model_copy(update=update)

    def next_due(self, now: float) -> float | None:
        """When the target must be read again without an event. Call it after `conclude`."""
        return now if self.unfinished else self.next_timer(now)

    def next_timer(self, now: float) -> float | None:
        """Its next expiry, retry or recheck. Call it after `conclude`."""
        plan, backoff = self.plan, self.state.setback
        times = [self._retry_at, *self.state.expiries.values()]
        if self.report.status is Status.UNREADABLE:  # one early retry, and then slow ones
            times.append(now + (1 if self.before.report != self.state.report else UNREADABLE_SECONDS))
        if plan:
            times += (entry.expires for entry in plan.memory.incumbents)
            times += [backoff.retry_at] if backoff and plan.inputs.may_write else []
            times += [] if plan.observation.recheck_in is None else [now + plan.observation.recheck_in]
        planned = plan.inputs.now if plan else now
        return min((at for at in times if at is not None and at > planned), default=None)

    def _backoff(self, now: float) -> Backoff | None:
        earlier = self.before.setback
        if self.plan is None or self.unfinished:
            return earlier
        if not (self._failure or self.plan.inputs.refused):
            return None
        tried = self.writes.last or self._followed_up
        return self.retries.next_backoff(self.plan, self._failure, now) if tried or not earlier else earlier


def _is_as_declared(report: TargetReport) -> bool:
    """Whether it is in sync, or would be but for its name. A rename must not stop a deployment."""
    codes = {finding.code for finding in report.findings if finding.severity is not Severity.NOTE}
    only_renamed = report.status is Status.DRIFTED and codes == {"renamed"} and not report.changes
    return report.status is Status.IN_SYNC or only_renamed


def _interrupted(run: str) -> Finding:
    message = f"run {run} stopped before it could read back; its record lists what it may have changed"
    return Finding("interrupted_run", message, Severity.NOTE)
