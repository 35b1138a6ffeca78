"""The watch's share of a pass: read what is queued, compare it with the baseline, and open changes."""

import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from grantkeeper.engine.catalog.code_version import code_version
from grantkeeper.engine.context import Context
from grantkeeper.engine.planner import Planner
from grantkeeper.engine.state import EventOrigin, FormerCatalog
from grantkeeper.engine.watch import blind_spots
from grantkeeper.engine.watch.baselines import Baselines, WatchBaseline
from grantkeeper.engine.watch.changes import OpenChanges
from grantkeeper.engine.watch.former import FormerDocuments
from grantkeeper.engine.watch.governance import Governed, governed
from grantkeeper.engine.watch.queue import WatchQueue
from grantkeeper.hooks.hint import Hint
from grantkeeper.model.contract import Reader, readable_actor
from grantkeeper.model.entries import Nature
from grantkeeper.model.errors import (
    InternalError,
    LoginRefused,
    PlatformError,
    Throttled,
    adapter_errors,
    aws_errors,
    own_errors,
)
from grantkeeper.model.text import digest, matches_any
from grantkeeper.model.watch import BlindSpot, Fact, Part, Watcher, WatchLevel
from grantkeeper.planning.plan import Plan
from grantkeeper.planning.watch import (
    BLIND,
    NEVER_READ,
    Difference,
    Doubts,
    Seen,
    differences,
    is_unknown,
    judged,
    kept_while_open,
    snapshot,
)

# A read that has failed for this long is no passing failure: we have lost sight of what it shows.
FAILING_SECONDS = 3600
# Stands for a watcher's list of parts, which can be a blind spot like any of them.
LISTING = "*"
# Our own removal of a restriction is remembered until every watcher has surely read again.
LIFTED_SECONDS = 86_400
# A part with fewer facts is compared at every read, which costs less than storing a stamp.
FEWEST_STAMPED = 1000


class Watch:
    """One connection's watch, for one pass."""

    def __init__(self, context: Context, planner: Planner) -> None:
        self._context, self._planner, self._state = context, planner, context.state.watch
        self._level = planner.settings.watch
        offered = planner.documents.platform.watchers
        watchers = blind_spots.in_use(planner.settings, offered)
        self.queue = WatchQueue(self._state, watchers)
        self.changes = OpenChanges(self._state, context.connection)
        self.baselines = Baselines(context.cache, self._state)
        self._former = FormerDocuments(context, planner)
        self.changes.acknowledge(planner.controls.current)
        if self._state.endpoint != (endpoint := planner.endpoint if watchers else ""):
            self.changes.close_all(
                "the connection points at another server" if watchers else "the watch is off"
            )
            self.baselines.forget()
            self._state.endpoint, self._state.wrote_at, self._state.former = endpoint, 0, []
            self.queue.want_all()
        if self._level is WatchLevel.ADMIN:  # what `watch: all` has left
            idle = {one.name for one in offered if one.ordinary}
            self.changes.close_all(
                "`watch` is no longer `all`",
                lambda one: one.change.severity != "critical" or one.item.partition("/")[0] in idle,
            )
            for name in idle:
                for by_watcher in (self._state.rounds, self._state.baselines, self._state.blind):
                    by_watcher.pop(name, None)

    def note_moved(self, moved: Iterable[EventOrigin | None]) -> None:
        """Takes the events of the targets whose kept entries have changed."""
        now = self._context.now()
        for origin in moved:
            for actor in (origin and origin.by_actor) or [""]:
                self.queue.note_event(Hint(actor=actor), self.queue.every_sweep, origin.at if origin else now)

    def note_deletion(self, former: FormerCatalog) -> None:
        """What we wrote by a deleted document is read now, while that document can still account for it."""
        if self._state.wrote_at and self.queue.want_unread_since(self._state.wrote_at):
            self._former.keep(former)

    def expect(self, plans: Iterable[Plan]) -> None:
        """Notes our removals that would otherwise be reported. They are stored with the intent."""
        now, grant_ids = self._context.now(), list[str]()
        self._state.wrote_at = now
        for plan in plans:
            kind = self._planner.documents.kind(plan.observation.target)
            gone = (change.entry for change, _ in plan.changes if not change.after)
            watched = (e for e in gone if e.nature is not Nature.GRANT or self._level is WatchLevel.ALL)
            with suppress(InternalError), own_errors():
                grant_ids += (kind.grant_id(plan.observation, entry) for entry in watched)
        if lifted := dict.fromkeys(map(digest, grant_ids), now):
            self._state.lifted = {
                key: at for key, at in self._state.lifted.items() if at > now - LIFTED_SECONDS
            } | lifted

    def read(self, reader: Reader, until: float) -> None:
        """Works through the queue until the slice ends. It always reads one part, so nothing starves it."""
        has_read = False
        # In a cycle with its watchers, the reader would keep all that it has read until the next collection.
        owner = weakref.proxy(reader)
        while self._state.queue and not (has_read and self._context.now() > until):
            name, is_part, part = self._state.queue[0].partition("/")
            watcher = reader.watcher(name)
            watcher.notes_of = lambda other: self._notes(owner.watcher(other))
            notes = dict(watcher.notes)
            if is_part:
                self._read_part(reader, watcher, part)
                has_read = True
            else:
                self._list_parts(reader, watcher)
            if watcher.notes != notes:
                self.baselines.changed.add(name)
        if not self._state.queue:
            self._state.former = []

    def _notes(self, watcher: Watcher[Any]) -> dict[str, Any]:
        with aws_errors():
            return self.baselines.of(watcher).notes

    def _list_parts(self, reader: Reader, watcher: Watcher[Any]) -> None:
        baseline, began = self.baselines.of(watcher), self._context.now()
        try:
            with adapter_errors():
                listed = sorted(watcher.parts())
        except PlatformError as error:
            self._fail(reader, watcher, LISTING, error, None)
            self.queue.begin_round(watcher.name, (), began)
            return
        self._compare(reader, watcher, LISTING, (), None)
        if baseline.listed is None:  # the first read of each is its baseline; a later part is itself new
            baseline.parts = {part: dict(NEVER_READ) for part in listed} | baseline.parts
        if listed != baseline.listed:
            baseline.listed = listed
            self.baselines.changed.add(watcher.name)
        known = {*baseline.parts, *self.changes.of(watcher)} - {LISTING}
        self.queue.begin_round(watcher.name, dict.fromkeys([*listed, *sorted(known)]), began)

    def _read_part(self, reader: Reader, watcher: Watcher[Any], part: str) -> None:
        item, began = f"{watcher.name}/{part}", self._context.now()
        origin = self._state.origins.get(item) or self._state.origins.get(watcher.name)
        further: list[Part] = []
        doubted: list[str | BlindSpot] = []
        baseline, stamp = self.baselines.of(watcher), None
        known = baseline.stamps.pop(part, None)
        try:
            is_settled = bool(known) and known == self._stamp(watcher, part)
            if not is_settled:
                facts, doubts = _facts(watcher, part, further), partial(_doubts, watcher, part, doubted)
                is_settled = self._compare(reader, watcher, part, facts, origin, doubts)
            if (
                is_settled
                and not (further or doubted)
                and len(baseline.parts.get(part, ())) >= FEWEST_STAMPED
            ):
                stamp = self._stamp(watcher, part)
        except PlatformError as error:
            self._fail(reader, watcher, part, error, origin)
        baseline.stamps |= {part: stamp} if stamp else {}
        if stamp != known:
            self.baselines.changed.add(watcher.name)
        self._follow(watcher, further, self._state.origins.get(item))
        self.queue.finish(item, began)

    def _stamp(self, watcher: Watcher[Any], part: str) -> str | None:
        """The watcher's own, with all else that its facts depend on."""
        with adapter_errors():
            stamp = watcher.stamp(part)
        planner, state = self._planner, self._context.state
        code, settings = code_version(planner.documents.platform), planner.settings.model_dump(mode="json")
        return stamp and digest(stamp, code, settings, state.credential, state.notes, watcher.notes)

    def _follow(self, watcher: Watcher[Any], parts: Sequence[Part], origin: EventOrigin | None) -> None:
        """Queues the parts that a read has found. Without an event, known ones wait for their turn."""
        baseline = self.baselines.of(watcher)
        if new := [part for part in parts if part.name not in baseline.parts]:
            baseline.parts |= {part.name: {} if part.is_new else dict(NEVER_READ) for part in new}
            self.baselines.changed.add(watcher.name)
        if wanted := parts if origin else new:
            self.queue.want_next([f"{watcher.name}/{part.name}" for part in wanted], origin)

    def _fail(
        self,
        reader: Reader,
        watcher: Watcher[Any],
        part: str,
        error: PlatformError,
        origin: EventOrigin | None,
    ) -> None:
        """A failed read changes no fact and closes nothing. If refused or lasting, it is a loss of sight."""
        if isinstance(error, LoginRefused | Throttled):
            raise error
        baseline, now = self.baselines.of(watcher), self._context.now()
        spot = blind_spots.of_failure(watcher, "" if part == LISTING else part, error)
        since = None if blind_spots.is_refusal(error) else min(baseline.failing.get(part, now), now)
        if since is None or now - since > FAILING_SECONDS:
            # A new part that is refused from the start was never ours to see. One that fails should be.
            if part not in baseline.parts and part != LISTING and since is None:
                baseline.parts[part] = dict(NEVER_READ)
            self._compare(reader, watcher, part, [spot], origin)
        if since == now and watcher.hourly:  # once, so that a passing failure does not cost an hour
            self.queue.retry(watcher.name if part == LISTING else f"{watcher.name}/{part}")
        if since is not None:
            baseline.failing[part], baseline.blind[part] = since, [spot]
            self.baselines.changed.add(watcher.name)

    def _compare(
        self,
        reader: Reader,
        watcher: Watcher[Any],
        part: str,
        found: Iterable[Fact | BlindSpot],
        origin: EventOrigin | None,
        doubts: Doubts | None = None,
    ) -> bool:
        """Returns whether all was seen, and nothing is open or was worth a look.

        Without `doubts` no fact was read, so only a loss of sight can open or close.
        """
        baseline, item = self.baselines.of(watcher), f"{watcher.name}/{part}"
        last = baseline.parts.get(part, NEVER_READ if baseline.listed is None else {})
        is_all = self._level is WatchLevel.ALL
        current, spots = snapshot(found, last, watcher.name, keep_text=is_all, doubts=doubts)
        was_open = {
            key: one
            for key, one in self.changes.of(watcher)[part].items()
            if (doubts or key.startswith(BLIND)) and not is_unknown(key, current, spots)
        }
        changes = list(differences(last, current, {key: one.before for key, one in was_open.items()}))
        # An open change stands while its fact is as it left it, even if that is not privileged just now.
        standing = {
            one.key: one for one in changes if one.key in was_open and was_open[one.key].after == one.digest
        }
        news = {one.key: one for one in judged(changes, watcher.judge) if one.is_privileged or is_all}
        reportable = list((standing | news).values())
        table = self._context.ports.table
        verdicts = (
            governed(self._planner, reader, table, reportable, self._state.lifted) if reportable else {}
        )
        unexplained = [one for one in reportable if one.key not in verdicts and one.key not in was_open]
        verdicts |= self._former.declared(reader, unexplained)

        # Nothing above has changed any state, so an error there leaves all as it was.
        new = []
        for change in reportable:
            earlier, verdict = was_open.pop(change.key, None), verdicts.get(change.key)
            if verdict is Governed.PENDING and not earlier:
                _put(current, change.key, change.before)
            elif verdict is Governed.DECLARED and earlier:
                self.changes.close(earlier, "declared")
            elif not verdict and not earlier:
                new.append(change)
            elif not verdict and earlier:
                is_worse = (
                    change.key in news and change.is_privileged and earlier.change.severity != "critical"
                )
                if is_worse or change.key not in standing:  # acknowledging the first must not cover this
                    self.changes.close(earlier, "dropped")
                    new.append(change)
        for reverted in was_open.values():
            self.changes.close(reverted, "reverted")
        self._open(reader, item, watcher.version, new, origin)

        if left := self.changes.of(watcher)[part].values():
            gone = {one.key for one in left if one.after is None}
            current |= kept_while_open(last, current, gone, {one.change.subject for one in left})
        if _store(baseline, part, current, spots):
            self.baselines.changed.add(watcher.name)
        return not (spots or reportable or left)

    def _open(
        self, reader: Reader, item: str, version: int, new: Sequence[Difference], origin: EventOrigin | None
    ) -> None:
        now, connection = self._context.now(), self._context.connection
        told = origin.by_actor if origin and new else {}
        actors = [name for actor in told if actor and (name := readable_actor(reader, actor))]
        # An event may name nobody. With changes in several places, an event may explain only one of them.
        certain = all(told) and len({change.fact.subject for change in new}) == 1
        for change in new:
            described = self.changes.describe(
                item, change, min(origin.at, now) if origin else now, actors, certain=certain
            )
            if matches_any(
                self._planner.settings.watch_ignore, (described.subject, f"{connection}/{described.subject}")
            ):
                self.changes.note(described, "ignored")
            else:
                self.changes.open(item, change, described, version)


def _facts(watcher: Watcher[Any], part: str, further: list[Part]) -> Iterable[Fact | BlindSpot]:
    """The parts that the read finds are added to `further`."""
    with adapter_errors():
        for found in watcher.read(part):
            if isinstance(found, Part):
                further.append(found)
            else:
                yield found


def _doubts(
    watcher: Watcher[Any], part: str, doubted: list[str | BlindSpot], missing: Mapping[str, str]
) -> Iterable[str | BlindSpot]:
    """They are added to `doubted` too."""
    with adapter_errors():
        doubted += watcher.doubts(part, missing)
    return doubted


def _put(facts: dict[str, Seen], key: str, seen: Seen | None) -> None:
    if seen:
        facts[key] = seen
    else:
        facts.pop(key, None)


def _store(baseline: WatchBaseline, part: str, facts: dict[str, Seen], spots: list[BlindSpot]) -> bool:
    """Returns whether that has changed the baseline. A part that is empty and not listed is forgotten."""
    before = (
        baseline.parts.pop(part, None),
        baseline.blind.pop(part, None),
        baseline.failing.pop(part, None),
    )
    if facts or part in (baseline.listed or ()):
        baseline.parts[part] = facts
    if spots:
        baseline.blind[part] = spots
    return before != (baseline.parts.get(part), baseline.blind.get(part), None)
