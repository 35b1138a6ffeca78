"""One pass over a connection, in seven steps.

1. Load the settings, documents, controls and stored state. The worker has taken the lease.
2. Read each target completely, or call it unreadable.
3. Normalise both sides and resolve every name. The platform's reader does this as it reads.
4. Work out the goal, the changes and the holds.
5. Record the intent.
6. Write, in the platform's safe order.
7. Read back. Only that makes a target `in_sync`. Record the outcome; the worker notifies and releases.

Before the outcome is recorded, the watch uses what is left of the slice to look where no document does.
"""

from collections.abc import Collection, Sequence

from grantkeeper.engine import discovery
from grantkeeper.engine.catalog.contents import Catalog
from grantkeeper.engine.connect import CredentialChanged, open_platform
from grantkeeper.engine.context import Context
from grantkeeper.engine.messages import Message, Trigger
from grantkeeper.engine.ports import ScheduleEntry
from grantkeeper.engine.reconcile import coverage, load, overdue, unchanged, waiters
from grantkeeper.engine.reconcile.alerts import Alerts
from grantkeeper.engine.reconcile.announce import wake_announcer
from grantkeeper.engine.reconcile.audit import RunLog
from grantkeeper.engine.reconcile.events import EventRouter
from grantkeeper.engine.reconcile.outcomes import Outcomes
from grantkeeper.engine.reconcile.rounds import Rounds
from grantkeeper.engine.reconcile.target import TargetProgress
from grantkeeper.engine.reconcile.unchanged import UnchangedTargets
from grantkeeper.engine.schedule import TICK_SECONDS, Scheduler
from grantkeeper.engine.slices import SLICE_SECONDS
from grantkeeper.engine.state import STATE_LOST
from grantkeeper.engine.watch.run import Watch
from grantkeeper.model.contract import Reader, Writer
from grantkeeper.model.errors import (
    LoginRefused,
    PlatformError,
    SessionExpired,
    Throttled,
    Unavailable,
    UntrustedCertificate,
)
from grantkeeper.model.findings import Finding

MAX_HOPS = 8  # Lambda cuts a chain of messages near 16
# After one of these, no other read would be answered either.
NO_ANSWERS = (LoginRefused, SessionExpired, Unavailable, UntrustedCertificate)


class Pass:
    """Reconciles the targets that are due, for one slice of time."""

    def __init__(
        self, context: Context, events: EventRouter, catalog: Catalog, log: RunLog, alerts: Alerts
    ) -> None:
        self._context, self._events, self._catalog = context, events, catalog
        self._log, self._alerts = log, alerts
        self._scheduler = Scheduler(context.state, catalog.documents, catalog.settings.sweep_every)

        # 1. Take up changed documents, and load the controls.
        former = load.take_up(context, events.last_catalog, catalog, events.routes, self._scheduler)
        self._planner = context.planner(catalog, catalog.documents, events.routes)
        self._outcomes = Outcomes(context, self._planner, self._scheduler, log, alerts)
        self._watch = Watch(context, self._planner)
        if former:
            self._watch.note_deletion(former)
        log.note_published(catalog.published)

    def run(self) -> ScheduleEntry:
        """Returns when the connection is next due."""
        context, only_noted = self._context, self._events.waits_for_slice
        began, commanded = self._make_due()  # 1, continued

        error = None
        try:
            if not only_noted:
                self._visit_platform(began, skip_backoff={*context.state.changed, *commanded})  # 2 to 7
        except PlatformError as failure:
            error = failure
            self._scheduler.fail(began, context.now())
            if not isinstance(error, Throttled):  # that is only a wait; if it lasts, it is overdue
                self._alerts.set_problem("read", error.finding)
                context.counts["UnreadableTargets"] += len(self._catalog.documents) or 1

        wait = error if isinstance(error, Throttled) else None
        check_at = overdue.check(context.state, self._catalog.settings, self._alerts, wait, context.now())
        self._record_outcome(error)  # 7, continued
        if error is None or isinstance(error, CredentialChanged):
            self._queue_next_slice(must_go_on=only_noted or error is not None)
        return self._schedule_entry(check_at)

    def _make_due(self) -> tuple[float, Sequence[str]]:
        """The message and the controls say what to read. Returns the time, and what an operator asked for."""
        context, scheduler, planner = self._context, self._scheduler, self._planner
        commanded = self._events.schedule(self._catalog, scheduler, self._alerts)
        self._events.wake_watch(self._watch.queue)
        if context.message.begins_command and context.message.full:
            self._watch.queue.want_all()
        began = context.now()
        wake_announcer(context, planner.controls.revision)
        scheduler.want_ahead(load.newly_blocked(context, planner), began)
        scheduler.note_controls(context.connection, planner.followed_controls(), began)
        scheduler.note_revision(planner.controls.revision)
        return began, commanded

    def _visit_platform(self, began: float, skip_backoff: Collection[str]) -> None:
        """Polls the audit feed, and repairs what is due. Raises what stops the whole connection."""
        context, catalog, scheduler = self._context, self._catalog, self._scheduler
        is_event, is_command = context.message.trigger is Trigger.WEBHOOK, context.message.begins_command
        sweeping = not is_event and scheduler.starts_sweep(began)
        poll_is_due = is_command or sweeping or context.state.poll_at <= began
        polling = catalog.settings.poll and not is_event and poll_is_due
        if not is_event:
            self._watch.queue.want_due(began, swept=False)
        looks_around = context.state.watch.queue or (context.state.discovery and not is_event)
        if not (polling or looks_around or scheduler.has_work(began, only_named=is_event)):
            return

        with open_platform(context, catalog, insist=is_command, fresh=sweeping) as (reader, writer):
            feed_problem = self._events.poll(reader, catalog, scheduler, self._alerts) if polling else None
            self._events.wake_watch(self._watch.queue)
            targets = scheduler.begin(self._outcomes.begin(), only_named=is_event)
            proven = UnchangedTargets(context, self._planner, scheduler, targets)
            try:
                self._repair(reader, writer, targets, skip_backoff, proven)
            except PlatformError as error:
                # What makes the targets unreadable may be the very change that the watch must report.
                if not isinstance(error, NO_ANSWERS):
                    self._watch.queue.want_older(began, catalog.settings.sweep_every - TICK_SECONDS)
                    self._watch.read(reader, until=began + SLICE_SECONDS)
                raise
            if scheduler.end(context.now()):
                self._watch.queue.want_due(context.now(), swept=True)
                discovery.begin_if_due(context.state, context.now())
                unchanged.end_turn(context.state)
                coverage.note_sweep(context, catalog.settings.sweep_every)
                context.counts["Sweeps"] += 1
            self._watch.read(reader, until=self._watch_until(began, proven.was_bulk_read))
            if not (self._outcomes.cut_short or context.state.watch.queue):
                discovery.go_on(reader, self._planner, context.state, until=began + SLICE_SECONDS)

        if scheduler.finished or not catalog.documents:
            self._alerts.set_problem("read", None)
        if polling:
            self._alerts.set_problem("feed", feed_problem)

    def _watch_until(self, began: float, was_bulk_read: bool) -> float:
        """The watch yields to repairs. Beside a long sweep it gets half a slice, or it might never finish.

        So it does after a large bulk read, which it would have to repeat in the next slice.
        """
        state, now = self._context.state, self._context.now()
        if not self._outcomes.cut_short:
            return max(began + SLICE_SECONDS, now + SLICE_SECONDS / 2 if was_bulk_read else 0)
        repairs_wait = state.pressing or state.changed or any(at <= now for at in state.due.values())
        return now if repairs_wait else now + SLICE_SECONDS / 2

    def _repair(
        self,
        reader: Reader,
        writer: Writer,
        targets: Sequence[str],
        skip_backoff: Collection[str],
        proven: UnchangedTargets,
    ) -> None:
        """Reads and writes in rounds, so that the read-back is the same code as the first read."""
        rounds = Rounds(self._context, self._planner, self._scheduler, self._log, skip_backoff, proven)
        to_read = targets
        try:
            while True:
                # 2 and 3. Read. A target with nothing to do is finished at once, to keep memory small.
                # A sweep does not even plan one that is proven unchanged.
                self._outcomes.add(rounds.read(reader, to_read))
                # 4. Judge the limits for all the targets together, and complete their plans.
                rounds.judge()
                for batch in rounds.batches():
                    # 5. Store the run record, ownership and holds before the first write.
                    self._watch.expect(turn.plan for turn in batch)
                    rounds.record_intent(writer, batch)
                    # 6. Write, rogue access first.
                    rounds.write(writer, batch)
                # 7. Whatever was written is read back in the next round.
                if not (to_read := rounds.to_read_again()):
                    break
        except PlatformError as error:
            self._end(rounds, proven, rounds.abandon(error), targets, reader=None)
            raise
        self._end(rounds, proven, rounds.remaining(), targets, reader)

    def _end(
        self,
        rounds: Rounds,
        proven: UnchangedTargets,
        last: Sequence[TargetProgress],
        due: Sequence[str],
        reader: Reader | None,
    ) -> None:
        proven.store()
        self._outcomes.add_skipped(proven.skipped)
        self._outcomes.end(last, due, reader)
        left = (progress.target for progress in last if progress.unfinished and progress.is_urgent)
        self._scheduler.note_urgent(left, now := self._context.now())
        timers = {progress.target: progress.next_timer(now) for progress in rounds.unwritten()}
        self._scheduler.note_backlog(timers, len(rounds.had_turn), now)
        self._watch.note_moved(rounds.moved.values())
        for target in rounds.lost:
            self._alerts.warn(Finding("state_lost", f"the stored state of `{target}` {STATE_LOST}"))

    def _record_outcome(self, error: PlatformError | None) -> None:
        """Stores the run record and then the states, and answers the commands that wait."""
        context, watch = self._context, self._watch
        watch.baselines.store(context.now())
        self._alerts.add_watched(watch.changes.take_events(), watch.baselines.lost)
        load.store_routes(context, self._planner)
        self._log.close(self._planner.followed_controls())
        self._alerts.enqueue()
        self._outcomes.store()
        waiters.reply(
            context, self._outcomes.reports(error), self._log.stored_id, error.finding if error else None
        )

    def _queue_next_slice(self, *, must_go_on: bool) -> None:
        """The next slice goes behind any event that is waiting. Only one is in the queue at a time."""
        context, now = self._context, self._context.now()
        state, message = context.state, context.message
        # A tick of the schedule replaces the queued slice, which starts the count of hops again.
        if self._events.slice_is_queued and message.trigger is not Trigger.SCHEDULE:
            return
        unfinished = (
            must_go_on
            or self._outcomes.cut_short
            or bool(state.changed or state.verdicts or state.discovery or state.watch.queue)
        )
        command_asks_itself = message.trigger is Trigger.COMMAND and message.request in state.waiters
        if queued := unfinished and not command_asks_itself and message.hops < MAX_HOPS:
            context.ports.queue.send(
                Message(context.connection, Trigger.SCHEDULE, now, hops=message.hops + 1)
            )
        self._scheduler.note_slice(now, unfinished=unfinished, queued=queued)

    def _schedule_entry(self, check_at: float) -> ScheduleEntry:
        """A wait that the platform asks for never puts off the alert that work is overdue."""
        state, settings, now = self._context.state, self._catalog.settings, self._context.now()
        due_at = self._scheduler.due_at(self._planner.controls.current, now, polls=settings.poll)
        due_at = min(due_at, max(self._watch.queue.due_at(), state.idle_until))
        return ScheduleEntry(
            max(due_at, min(state.not_before, check_at)), overdue.sweep_deadline(state, settings.sweep_every)
        )
