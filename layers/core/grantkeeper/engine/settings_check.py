"""Checks what concerns every connection: the settings, a publish that never ended, and shared targets."""

from collections.abc import Mapping
from functools import partial

from grantkeeper.engine.catalog import parsed_settings
from grantkeeper.engine.catalog.contents import SETTINGS_GONE
from grantkeeper.engine.catalog.snapshot import BucketSnapshot, read_ca_bundle, read_whole
from grantkeeper.engine.context import Context
from grantkeeper.engine.messages import ESTATE, Message, Trigger
from grantkeeper.engine.overlap_check import shared_target_finding
from grantkeeper.engine.ports import NEVER, ScheduleEntry
from grantkeeper.engine.reconcile.alerts import Alerts
from grantkeeper.engine.reconcile.announce import announce_controls
from grantkeeper.engine.reconcile.audit import RunLog
from grantkeeper.engine.reconcile.problems import invalid_settings
from grantkeeper.estate.settings import load_settings
from grantkeeper.estate.types import SETTINGS_KEY, InvalidEstate
from grantkeeper.model.settings import ConnectionSettings

EVERY_SECONDS = 285


def check_settings(context: Context, log: RunLog, alerts: Alerts) -> ScheduleEntry:
    """Wakes every connection after a change, and otherwise those that the schedule does not know yet."""
    ports, now = context.ports, context.now()
    known, names = ports.table.schedule().keys() - {ESTATE}, set[str]()
    try:
        connections, snapshot = read_whole(
            ports.bucket, partial(_read_settings, context, required=bool(known))
        )
    except InvalidEstate as error:
        alerts.set_problem("settings", invalid_settings(error))
    else:
        alerts.set_problem("settings", None)
        names = set(connections)
        alerts.set_problem("publish", snapshot.problem(now))
        if not snapshot.changes_settings:
            alerts.set_problem("overlap", shared_target_finding(ports, connections))
    next_end = announce_controls(context, alerts)
    log.close()
    alerts.enqueue()
    changed = context.message.trigger is Trigger.DOCUMENTS or context.missed_messages
    for name in sorted(names | known if changed else names - known):
        ports.queue.send(Message(name, Trigger.DOCUMENTS, now))
    return ScheduleEntry(min(now + EVERY_SECONDS, next_end), NEVER)


def _read_settings(
    context: Context, snapshot: BucketSnapshot, *, required: bool
) -> tuple[Mapping[str, ConnectionSettings], BucketSnapshot]:
    """A stack that never had settings idles. One that has connections requires them."""
    blob = None if snapshot.changes_settings else snapshot.get(SETTINGS_KEY)
    if required and blob is None and not snapshot.changes_settings:
        raise InvalidEstate([SETTINGS_GONE])
    if blob is None:
        return {}, snapshot
    estate = load_settings(blob.data)
    for settings in estate.connections.values():
        read_ca_bundle(snapshot, settings)
    if context.state.shared_settings != blob.etag:
        parsed_settings.share(context.ports, blob.etag, estate)
        context.state.shared_settings = blob.etag
    return estate.connections, snapshot
