"""Handles one message: decodes it, takes the lease, routes it, and releases the lease."""

import logging
import re
from contextlib import suppress
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from grantkeeper.engine import run_index
from grantkeeper.engine.catalog.cache import CatalogCache
from grantkeeper.engine.catalog.contents import Catalog
from grantkeeper.engine.catalog.snapshot import NoSnapshot
from grantkeeper.engine.context import Context
from grantkeeper.engine.lease import LeaseKeeper
from grantkeeper.engine.messages import ESTATE, FORMAT, Message, Trigger
from grantkeeper.engine.ports import (
    LOST_STATE,
    NEVER,
    AlreadyExists,
    Forbidden,
    LeaseLost,
    Ports,
    ScheduleEntry,
)
from grantkeeper.engine.reconcile import coverage, load, unchanged, waiters
from grantkeeper.engine.reconcile.alerts import Alerts
from grantkeeper.engine.reconcile.attribution import note_covered
from grantkeeper.engine.reconcile.audit import RunLog
from grantkeeper.engine.reconcile.events import EventRouter
from grantkeeper.engine.reconcile.problems import invalid_settings
from grantkeeper.engine.reconcile.run import Pass
from grantkeeper.engine.records import RequestReply, reply_key
from grantkeeper.engine.schedule import TICK_SECONDS
from grantkeeper.engine.state import STATE_LOST, open_state
from grantkeeper.engine.watch.changes import OpenChanges
from grantkeeper.estate.types import CONNECTION_NAME, InvalidEstate
from grantkeeper.hooks.hint import Malformed, json_object
from grantkeeper.model.errors import log_frames
from grantkeeper.model.findings import Finding, Severity
from grantkeeper.model.text import plural

log = logging.getLogger(__name__)
_messages = TypeAdapter(Message)

# A message that kills the function blocks its connection's queue, so it is dropped after this many tries.
MAX_TRIES = 3


class Worker:
    """The reconcile function's one object. It lasts while the process is warm, and so do its caches."""

    def __init__(self, ports: Ports) -> None:
        self._ports = ports
        self._caches: dict[str, CatalogCache] = {}

    def handle(self, body: str, seconds_left: float, tries: int = 1) -> dict[str, int]:
        """Returns counts for metrics. Raises only if the work could not even be recorded as due."""
        message = _decode(body)
        if message is None:
            log.error("Dropped a message that is not of format %s", FORMAT)
            return {"BadMessages": 1}
        message = self._wait_for(message)
        keeper = LeaseKeeper.take(self._ports, message.connection, seconds_left)
        if keeper is None:
            return self._postpone(message, "BusyLeases")
        cache = self._caches.setdefault(
            message.connection, CatalogCache(self._ports.bucket, message.connection)
        )
        try:
            state = open_state(keeper.lease.state, self._ports.clock.now())
            context = Context(self._ports, message, keeper, state, cache)
            (_drop if tries > MAX_TRIES else _work)(context)
            return dict(+context.counts)
        except LeaseLost:
            cache.forget_changes()
            return self._postpone(message, "LostLeases")
        except NoSnapshot:
            cache.forget_changes()
            self._ports.table.release(keeper.lease)
            return self._postpone(message, "BusyLeases")
        except Exception as error:
            cache.forget_changes()
            log_failure(f"The pass over {message.connection} failed, and is due again", error)
            with suppress(Exception):  # it runs out by itself
                self._ports.table.release(keeper.lease)
            return self._postpone(message, "Errors")

    def _wait_for(self, message: Message) -> Message:
        """Waits out the second that a change in the bucket is dated to. No later date is believed."""
        clock = self._ports.clock
        if message.trigger is Trigger.DOCUMENTS and (early := message.received - clock.now()) > 0:
            clock.sleep(min(early, 1))
        return replace(message, received=min(message.received, clock.now()))

    def _postpone(self, message: Message, why: str) -> dict[str, int]:
        """Marks the connection as due, so that the message can be acknowledged. `why` is the metric."""
        if not message.trigger.only_reads:
            self._ports.table.note_missed(message.connection)
        # A command that has begun gets its next reply from whichever pass comes next.
        if message.request and not (message.trigger is Trigger.COMMAND and message.cursor):
            with suppress(AlreadyExists):
                key = reply_key(message.request, message.part)
                self._ports.bucket.put(key, RequestReply(done=False, busy=True).encode(), only_if_absent=True)
        return {why: 1}


def _work(context: Context) -> None:
    """Routes the message to a query, the settings check or a pass, and releases the lease."""
    table, lease, state = context.ports.table, context.keeper.lease, context.state
    if context.message.trigger.only_reads:
        context.answer(_query(context))
        table.save(lease, {}, state.encode())  # the request budget, and a refused login
        table.release(lease)
        return
    events = EventRouter(context)
    if events.is_covered():
        context.counts["CoveredEvents"] += 1
        note_covered(context, events.hinted_targets)
        table.release(lease)
        return

    run_log = RunLog(context)
    alerts = Alerts(context, run_log)
    if lease.state == LOST_STATE:
        watch = "The watch has lost its baselines and its open changes, which `grantkeeper history` lists"
        alerts.warn(Finding("state_lost", f"the connection's stored state {STATE_LOST}. {watch}"))
    is_settings = context.connection == ESTATE
    entry = (
        _check_settings(context, run_log, alerts)
        if is_settings
        else _reconcile(context, events, run_log, alerts)
    )
    if entry is None:
        _announce_removal(context, run_log, alerts)
    alerts.deliver()
    if entry is None and not state.outbox:
        if unchanged.forget_all(state):
            table.save(lease, {}, state.encode())
        table.retire(lease)
        return
    entry = entry or ScheduleEntry(NEVER, NEVER)
    goes_on = (is_settings and _index_runs(context)) or state.outbox
    due_at = min(entry.due_at, context.now() + TICK_SECONDS) if goes_on else entry.due_at
    entry = replace(entry, due_at=due_at, as_of=context.now(), unreviewed=len(state.watch.open))
    table.release(lease, state.encode(), entry)


def _check_settings(context: Context, run_log: RunLog, alerts: Alerts) -> ScheduleEntry:
    from grantkeeper.engine.settings_check import check_settings  # a repair starts sooner without the parser

    return check_settings(context, run_log, alerts)


def _index_runs(context: Context) -> bool:
    """Returns whether more runs wait. The index only saves time, so its failure fails nothing else."""
    try:
        return run_index.extend(context.ports.bucket, context.state, context.ports.clock)
    except Exception as error:
        log_failure("The index of runs could not be extended", error)
        return False


def _drop(context: Context) -> None:
    """Gives up on a message that no try has survived. Whatever it asked for, a sweep will find."""
    message = (
        f"a `{context.message.trigger}` message was dropped after {MAX_TRIES} tries, in which the function "
        "failed, timed out or ran out of memory; look at its log"
    )
    finding, run_log = Finding("message_dropped", message), RunLog(context)
    alerts = Alerts(context, run_log)
    alerts.warn(finding)
    run_log.close()
    alerts.enqueue()
    alerts.deliver()
    context.answer(RequestReply(findings=[finding]))
    context.ports.table.note_missed(context.connection)
    context.ports.table.release(context.keeper.lease, context.state.encode())
    context.counts["DroppedMessages"] += 1


def _reconcile(
    context: Context, events: EventRouter, run_log: RunLog, alerts: Alerts
) -> ScheduleEntry | None:
    """None if the settings no longer name the connection."""
    try:
        catalog = load.current_catalog(context, events)
    except InvalidEstate as error:
        return _wait_for_valid_settings(context, alerts, invalid_settings(error))
    coverage.note_pass(context.state, context.now())
    return Pass(context, events, catalog, run_log, alerts).run() if catalog else None


def _wait_for_valid_settings(context: Context, alerts: Alerts, finding: Finding) -> ScheduleEntry:
    """The alert is left to the settings check, which sends one for all connections."""
    state = context.state
    if "settings" not in state.problems:
        context.ports.table.note_missed(ESTATE)
    alerts.set_problem("settings", finding, alert=False)
    waiters.reply(context, {}, None, finding)
    context.answer(RequestReply(findings=[finding]))
    return ScheduleEntry(context.now() + TICK_SECONDS, state.swept_at + coverage.allowed_gap(300, state))


def _query(context: Context) -> RequestReply:
    from grantkeeper.engine.queries import answers  # a repair does not need it, and starts sooner without

    try:
        catalog = context.cache.latest_catalog(context.cache.load(Catalog, context.state.catalog))
        return answers.answer(context, catalog) if catalog else RequestReply(findings=[_unknown(context)])
    except InvalidEstate as error:
        return RequestReply(findings=[invalid_settings(error)])


def _announce_removal(context: Context, run_log: RunLog, alerts: Alerts) -> None:
    """A connection that leaves the settings is no longer managed, and nothing is revoked."""
    if context.state.coverage:
        coverage.save(context.ports.bucket, context.state.coverage)
    context.answer(RequestReply(findings=[_unknown(context)]))
    context.bind_controls()
    if context.state.catalog:
        message = "it has left the settings, so its targets are no longer guarded; nothing was revoked"
        if count := len(context.state.watch.open):
            message += f". It had {plural(count, 'unreviewed change')}, which no new name takes over"
        changes = OpenChanges(context.state.watch, context.connection)
        changes.close_all("its connection has left the settings")
        alerts.add_watched(changes.take_events(), ())
        alerts.set_problem("settings", Finding("connection_removed", message, Severity.NOTE))
        run_log.close()
        alerts.enqueue()


def _unknown(context: Context) -> Finding:
    return Finding("unknown_connection", f"the published settings have no connection `{context.connection}`")


def _decode(body: str) -> Message | None:
    try:
        fields = json_object(body.encode())
        message = _messages.validate_python(fields)
    except (Malformed, ValidationError):
        return None
    names = message.connection == ESTATE or re.fullmatch(CONNECTION_NAME, message.connection)
    request = message.request is None or re.fullmatch("[0-9A-Z]{26}", message.request)
    return message if fields.get("format") == FORMAT and names and request else None


def log_failure(what: str, error: Exception) -> None:
    """If it was AWS that failed, adds its answer: the operation, the code and any denial."""
    chain = (error, error.__cause__, error.__context__)
    answer = next((one for one in chain if hasattr(one, "operation_name")), None)
    log_frames(f"{what}: {answer or error}" if answer or isinstance(error, Forbidden) else what, error, log)
