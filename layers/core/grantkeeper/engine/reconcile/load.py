"""Step 1 of a pass: finds the documents that are in force, and takes up what has changed in them."""

from collections.abc import Iterable, Sequence
from functools import partial

from grantkeeper.engine import connect, discovery, limits
from grantkeeper.engine.bindings import stored_bindings
from grantkeeper.engine.catalog.contents import SETTINGS_GONE, Catalog
from grantkeeper.engine.catalog.routes import Routes
from grantkeeper.engine.context import Context
from grantkeeper.engine.controls import ControlType, blocked_names
from grantkeeper.engine.planner import Planner
from grantkeeper.engine.reconcile import unchanged, waiters
from grantkeeper.engine.reconcile.events import EventRouter
from grantkeeper.engine.schedule import Scheduler
from grantkeeper.engine.state import (
    STATES_AT_ONCE,
    FormerCatalog,
    existing_states,
    stored_states,
)
from grantkeeper.estate.types import SETTINGS_KEY, InvalidEstate
from grantkeeper.model.text import format_time

# Up to this many documents are checked one by one, which is cheaper than listing them all.
MOST_CHECKED = 8


def current_catalog(context: Context, events: EventRouter) -> Catalog | None:
    """None if the settings do not name this connection. Raises `InvalidEstate` for bad or lost ones."""
    old = events.last_catalog
    if old and (targets := events.few_targets(old)) is not None:
        paths = {old.documents.source(target).path for target in targets}
        if len(paths) <= MOST_CHECKED and _check_and_read_ahead(context, old, paths, targets):
            return old
    began = context.now()
    new = context.cache.latest_catalog(old)
    if new is None and context.state.catalog and context.ports.bucket.etag(SETTINGS_KEY) is None:
        raise InvalidEstate([SETTINGS_GONE])
    context.state.listed_at = began
    return new


def _check_and_read_ahead(
    context: Context, catalog: Catalog, paths: Iterable[str], targets: Sequence[str]
) -> bool:
    """Whether the catalog is current for these files. The same round trip reads what the pass needs next.

    If it is not, all that is dropped: compiling takes time, and may delete states.
    """
    if not catalog.has_current_code:
        return False
    bucket, table, ahead = context.ports.bucket, context.ports.table, context.ahead
    first, guess = targets[:STATES_AT_ONCE], context.cache.controls
    controls, bindings, states, *same = context.ports.together(
        table.controls,
        partial(stored_bindings, bucket, guess, context.now()),
        partial(table.target_states, context.connection, first) if first else dict,
        *catalog.checks(bucket, paths),
    )
    if is_current := all(same):
        ahead.controls, ahead.bindings = controls, bindings if controls.current == guess else None
        ahead.states = {target: states.get(target) for target in first}
    return is_current


def take_up(
    context: Context, old: Catalog | None, new: Catalog, routes: Routes, scheduler: Scheduler
) -> FormerCatalog | None:
    """Makes the changed targets due, and forgets the deleted ones. Deleting a document revokes nothing.

    Returns what was in force until now, if a document of it has been deleted.
    """
    if new is old:
        return None
    state, table, documents, now = context.state, context.ports.table, new.documents, context.now()
    former = FormerCatalog(catalog=state.catalog, routes=state.routes, until=now)
    before = old.documents.known if old else table.target_states(context.connection).keys()
    if deleted := sorted(before - documents.known):
        if unchanged.forget(state, deleted):
            table.save(context.keeper.lease, {}, state.encode())
        discovery.make_due(state)
        if _changed_since_sweep(context, deleted):
            state.last_deletion = now
        if [target for target in deleted if routes.learn(target, None)]:
            state.routes = context.cache.store(routes)
        context.bind_controls(deleted)
        table.save(context.keeper.lease, dict.fromkeys(deleted))

    scheduler.want(state.candidates, now)  # in case the rest of their publish is gone
    scheduler.forget_deleted()
    limits.forget_all_but(state, documents.known)
    waiters.forget_all_but(state, documents.known)
    discovery.forget_documented(state, documents.known)

    if old and old.has_settings_of(new):
        changed = [t for t in documents.targets if t not in before or documents.differs(old.documents, t)]
        scheduler.note_changed([*changed, *(documents.catch_alls if changed or deleted else ())], now)
    else:
        scheduler.note_changed(documents.targets, now)
        scheduler.want_sweep(now)
    if old and (old.settings.platform, old.settings.url) != (new.settings.platform, new.settings.url):
        context.bind_controls()
        connect.forget_platform(state)
        discovery.make_due(state)
    state.catalog = context.cache.store(new)
    return former if deleted else None


def newly_blocked(context: Context, planner: Planner) -> list[str]:
    """The targets on which a principal whose block has just begun is known to hold something."""
    now, seen = context.now(), context.state.controls
    blocks = [c for c in planner.controls.current if c.type is ControlType.BLOCK and c.id not in seen]
    if not (
        blocks := [block for block in blocks if block.active(now) and block.concerns(context.connection)]
    ):
        return []
    names = blocked_names(blocks, planner.people)
    return [
        target
        for target, state in stored_states(context.ports.table, context.connection, planner.documents.targets)
        if any(names.cover(entry.principals, group=entry.group) for entry in state.memory.incumbents)
    ]


def store_routes(context: Context, planner: Planner) -> None:
    if planner.routes_changed:
        context.state.routes = context.cache.store(planner.routes)


def _changed_since_sweep(context: Context, targets: Sequence[str]) -> bool:
    """If one of these has, a catch-all may not know of the entries that now fall to it."""
    states = existing_states(context.ports.table, context.connection, targets).values()
    swept = format_time(context.state.swept_at)
    return any(
        state.open_run or (state.report and (state.report.verified or "") >= swept) for state in states
    )
