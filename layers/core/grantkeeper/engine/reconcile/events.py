"""Works out which targets an event concerns, and whether an earlier read has covered it."""

from collections.abc import Sequence
from functools import cached_property

from grantkeeper.engine.catalog.contents import Catalog
from grantkeeper.engine.catalog.routes import Routes
from grantkeeper.engine.connect import read_feed
from grantkeeper.engine.context import Context
from grantkeeper.engine.messages import Trigger
from grantkeeper.engine.reconcile import waiters
from grantkeeper.engine.reconcile.alerts import Alerts
from grantkeeper.engine.schedule import MARGIN_SECONDS, TICK_SECONDS, Scheduler
from grantkeeper.engine.watch.queue import WatchQueue, has_seen
from grantkeeper.hooks.hint import Hint
from grantkeeper.model.contract import Reader
from grantkeeper.model.errors import LoginRefused, PlatformError, Throttled
from grantkeeper.model.findings import Finding
from grantkeeper.model.watch import WatchLevel

# An event that names more targets than this causes a sweep.
MOST_HINTED = 100


class EventRouter:
    """Routes one message, loading as little as it can: most events are covered, or name one target."""

    def __init__(self, context: Context) -> None:
        self._context, self._state, self._message = context, context.state, context.message
        # Each event, its time, and whether it is undocumented.
        self._for_watch: list[tuple[Hint, float, bool]] = []

    @cached_property
    def last_catalog(self) -> Catalog | None:
        """The documents as the last pass compiled them."""
        return self._context.cache.load(Catalog, self._state.catalog)

    @cached_property
    def routes(self) -> Routes:
        return self._context.routes()

    def is_covered(self) -> bool:
        """Whether earlier passes have already done all that the message asks."""
        message, state = self._message, self._state
        if self._context.missed_messages or message.hint.warning:
            return False
        if message.trigger is Trigger.DOCUMENTS:
            # They were listed since, and the next slice is already queued.
            return self._saw(state.listed_at) and (self.slice_is_queued or self._has_just_failed())
        if message.hops:  # the schedule has queued another slice in its place
            return message.received < state.slice_at
        if message.trigger is Trigger.COMMAND and message.cursor:
            waiter = state.waiters.get(message.request or "")
            return waiter is None or waiter.part > message.part
        if message.trigger is not Trigger.WEBHOOK:
            return False
        if not has_seen(state.watch, self._watchers(message.hint), message.received, self._context.now()):
            return False
        if self._saw(state.swept_at) and not state.pressing:
            return True
        targets = self._route(message.hint, self.last_catalog) if self.last_catalog else None
        return bool(targets) and all(
            target not in state.pressing and self._saw(max(state.swept_at, state.read_at.get(target, 0)))
            for target in targets or ()
        )

    @cached_property
    def slice_is_queued(self) -> bool:
        """Whether the next slice of a long job is waiting behind this message."""
        return self._message.hops == 0 and self._context.now() < self._state.slice_at + TICK_SECONDS

    @cached_property
    def waits_for_slice(self) -> bool:
        """Whether the message is only noted, for the next slice to act on first.

        A long job's own writes raise many events. A pass for each would keep an intruder's event waiting.
        """
        trigger, waited = self._message.trigger, self._context.now() - self._message.received
        is_backlog = trigger is Trigger.WEBHOOK and self._state.unfinished and waited > MARGIN_SECONDS
        return is_backlog or (self.slice_is_queued and trigger is not Trigger.COMMAND)

    def hinted_targets(self) -> list[str] | None:
        """The targets that a webhook names, by the last catalog. None for any other message, or for all."""
        is_event = self._message.trigger is Trigger.WEBHOOK
        return self._route(self._message.hint, self.last_catalog) if is_event and self.last_catalog else None

    def few_targets(self, catalog: Catalog) -> Sequence[str] | None:
        """The targets that this pass will read, or None if it has reason to list every document."""
        message, state, now = self._message, self._state, self._context.now()
        if self._context.missed_messages or "settings" in state.problems:
            return None
        if message.trigger is Trigger.WEBHOOK:
            if self.waits_for_slice:
                return ()
            targets = None if self._is_behind() else self._route(message.hint, catalog)
            return None if targets is None else [*state.pressing, *targets]
        if state.listed_at < now - catalog.settings.sweep_every:  # an event from S3 can be lost
            return None
        if state.controls or (catalog.settings.poll and state.poll_at <= now + MARGIN_SECONDS):
            return None  # the end of a control, or the feed, may add any target
        listed_since = message.trigger is Trigger.DOCUMENTS and self._saw(state.listed_at)
        if not (listed_since or message.trigger is Trigger.SCHEDULE) or state.sweep or state.sweep_at <= now:
            return None
        due = [*state.pressing, *(target for target, at in state.due.items() if at <= now)]
        return [target for target in due if target in catalog.documents.known]

    def schedule(self, catalog: Catalog, scheduler: Scheduler, alerts: Alerts) -> Sequence[str]:
        """Makes due what the message asks for. Returns the targets that an operator asked for."""
        message, now = self._message, self._context.now()
        # Events were dropped while the lease was busy or the settings were invalid.
        if self._context.missed_messages or "settings" in self._state.problems:
            scheduler.want_sweep(now)
            alerts.set_problem("settings", None, alert=False)
        if message.trigger is Trigger.WEBHOOK:
            self._note(message.hint, message.received, catalog, scheduler, alerts, settled=False)
            if self._is_behind() and not self.waits_for_slice:
                scheduler.want_sweep(now)
        if not message.begins_command:
            return ()
        patterns = message.hint.targets
        targets = catalog.documents.matching(patterns) if patterns else catalog.documents.targets
        scheduler.want(targets, now, first=bool(patterns))
        if not patterns:
            scheduler.want_sweep(now)
        waiters.add(self._context, targets)
        return targets

    def poll(self, reader: Reader, catalog: Catalog, scheduler: Scheduler, alerts: Alerts) -> Finding | None:
        """Makes due what the audit feed tells of. Returns why the feed cannot be read, if it cannot."""
        now = self._context.now()
        try:
            hints = read_feed(reader, self._state)
        except (LoginRefused, Throttled):
            raise
        except PlatformError as error:
            scheduler.note_poll(now)
            if "feed" not in self._state.problems:
                scheduler.want_sweep(now)  # it backs the feed up, and shows whether more is broken
            return Finding(
                "feed_unreadable", f"changes are found by sweeps alone, as the audit feed fails: {error}"
            )
        scheduler.note_poll(now)
        for hint in hints:
            self._note(hint, now, catalog, scheduler, alerts, settled=True)
        return None

    def wake_watch(self, queue: WatchQueue) -> None:
        """Queues the watchers that events name, and for an event about no document, all that read in bulk."""
        for hint, at, is_undocumented in self._for_watch:
            queue.note_event(
                hint, [*self._watchers(hint), *(queue.every_sweep if is_undocumented else ())], at
            )
        self._for_watch = []

    def _watchers(self, hint: Hint) -> tuple[str, ...]:
        """Those that an event names. The echo of our own removal tells them nothing."""
        return () if hint.entry in self._state.removed else hint.watch

    def _note(
        self, hint: Hint, at: float, catalog: Catalog, scheduler: Scheduler, alerts: Alerts, *, settled: bool
    ) -> None:
        targets = self._route(hint, catalog)
        scheduler.note_event(hint, targets, at, settled=settled)
        is_undocumented = targets is None or (
            bool(hint.targets) and not catalog.documents.matching(hint.targets)
        )
        self._for_watch.append((hint, at, is_undocumented))
        if hint.warning and not (hint.unless_watched and self._is_watched(hint, catalog)):
            alerts.warn(Finding("event_warning", hint.warning))

    def _is_watched(self, hint: Hint, catalog: Catalog) -> bool:
        """Whether the watchers that the event names have a baseline, and no blind spot."""
        watch, names = self._state.watch, (item.partition("/")[0] for item in hint.watch)
        return catalog.settings.watch is not WatchLevel.OFF and all(
            name in watch.baselines and not watch.blind.get(name) for name in names
        )

    def _route(self, hint: Hint, catalog: Catalog) -> list[str] | None:
        """The targets that an event concerns, or None for all."""
        documents = catalog.documents
        if hint.entry in self._state.removed:
            hint = Hint(targets=(self._state.removed[hint.entry],))
        by_ref = [self.routes.targets_of(ref) & documents.known for ref in hint.refs]
        if hint.watch and not (hint.targets or hint.refs):
            return []
        if hint.never_sweeps and not all(by_ref):  # only a target whose id is unknown can be that object
            by_ref.append(set(documents.known) - self.routes.ids.keys())
        elif not (hint.targets or hint.refs) or not all(by_ref):
            return None
        targets = [
            *documents.matching(hint.targets),
            *sorted(self.routes.renamed_to(hint.targets) & documents.known),
            *(target for found in by_ref for target in sorted(found)),
        ]
        if len(targets) > MOST_HINTED and not hint.never_sweeps:
            return None
        catch_alls = (
            one
            for one in documents.catch_alls
            if hint.refs or not all(documents.kind(one).is_apart(one, other) for other in hint.targets)
        )
        return list(dict.fromkeys([*targets, *catch_alls]))

    def _saw(self, read_at: float) -> bool:
        """Whether a read that began then is sure to have seen the change behind the message."""
        return read_at > self._message.received + MARGIN_SECONDS

    def _is_behind(self) -> bool:
        """Whether the message has waited longer than a sweep takes. A sweep covers every event behind it."""
        waited = self._context.now() - self._message.received
        can_sweep = self._state.sweep is None and not self._has_just_failed()
        return can_sweep and waited > max(MARGIN_SECONDS, self._state.sweep_seconds)

    def _has_just_failed(self) -> bool:
        return max(self._state.idle_until, self._state.not_before) > self._context.now()
