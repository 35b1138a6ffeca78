"""Reads a deployed stack's settings and stored state for an operator."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

from grantkeeper.engine.bindings import Bindings, Matcher, stored_bindings
from grantkeeper.engine.catalog.cache import CatalogCache
from grantkeeper.engine.catalog.contents import Catalog
from grantkeeper.engine.catalog.endpoints import endpoints_in
from grantkeeper.engine.catalog.snapshot import BucketSnapshot, NoSnapshot, read_whole
from grantkeeper.engine.controls import Control, ControlType, selects
from grantkeeper.engine.messages import ESTATE
from grantkeeper.engine.ports import Bucket, Queue, Table
from grantkeeper.engine.records import PUBLISHING_KEY, Publishing
from grantkeeper.engine.state import ConnectionState, TargetState, existing_states
from grantkeeper.estate.settings import load_settings
from grantkeeper.estate.types import SETTINGS_KEY, InvalidEstate, Settings
from grantkeeper.platforms.budget import Clock

T = TypeVar("T")
R = TypeVar("R")

DEFAULT_TIMEOUT_SECONDS = 300
_THREADS = 10  # the size of an AWS client's connection pool


class Refused(Exception):
    """An operator's command cannot be carried out. The message gives the cause and the fix."""


class InvalidSettings(Refused):
    """The published settings cannot be used. Passes cannot use them either, and write nothing."""


@dataclass(frozen=True)
class StackClient:
    """The client that operator commands use to read and write a deployed stack."""

    bucket: Bucket
    table: Table
    queue: Queue
    clock: Clock
    identity: str  # the operator's AWS identity, which controls and runs record
    timeout: float = DEFAULT_TIMEOUT_SECONDS  # how long a connection may go without progress
    progress: Callable[[str], object] = len  # called with a line of progress, and with "" at the end

    def published(self, read: Callable[[BucketSnapshot], T]) -> T:
        """Runs `read` on the view of the bucket that a pass would have."""
        try:
            return read_whole(self.bucket, read, raises_denials=True)
        except NoSnapshot:
            raise Refused("publishes kept beginning or ending while the bucket was read; try again") from None
        except InvalidEstate as invalid:
            if (problem := invalid.problems[0]).path == PUBLISHING_KEY:
                raise InvalidSettings(str(problem)) from None
            raise InvalidSettings(
                f"the published settings are invalid ({problem}); correct them and run `grantkeeper publish`"
            ) from None

    def settings(self) -> Settings:
        """The settings that are in force."""
        return self.published(self._settings_in)

    def _settings_in(self, snapshot: BucketSnapshot) -> Settings:
        if snapshot.changes_settings:
            return self._compiled_settings()
        if blob := snapshot.get(SETTINGS_KEY):
            return load_settings(blob.data)
        if self._known_connections():
            raise InvalidSettings(
                f"{SETTINGS_KEY} has vanished from the bucket, so nothing is written; "
                "put it back with `grantkeeper publish`"
            )
        raise Refused("the stack has no settings yet; upload an estate with `grantkeeper publish`")

    def _compiled_settings(self) -> Settings:
        """While a publish is changing the settings, each connection keeps to those in its catalog."""
        states = {name: self.connection_state(name) for name in self._known_connections()}
        catalogs = [
            catalog
            for name in sorted(states, key=lambda name: states[name].listed_at)
            if (catalog := CatalogCache(self.bucket, name).load(Catalog, states[name].catalog))
        ]
        if not catalogs:
            raise InvalidSettings(
                "no settings are in force until the publish that is changing them ends; wait for it or, "
                "if it has died, run `grantkeeper publish --take-over`"
            )
        connections = {catalog.connection: catalog.settings for catalog in catalogs}
        return replace(catalogs[-1].estate, connections=dict(sorted(connections.items())))

    def _known_connections(self) -> list[str]:
        return sorted(self.table.schedule().keys() - {ESTATE})

    def publishing(self) -> Publishing | None:
        """The marker of a publish that is under way, or that died."""
        return self.published(lambda snapshot: snapshot.publishing)

    def connections(self) -> list[str]:
        """The connections' names.

        If the settings are invalid, these are the connections that have state, so that `pause` still works.
        """
        try:
            return list(self.settings().connections)
        except InvalidSettings:
            if known := self._known_connections():
                return known
            raise

    def connection_state(self, connection: str) -> ConnectionState:
        data = self.table.connection_state(connection)
        return ConnectionState.model_validate_json(data) if data else ConnectionState()

    def target_states(self, connection: str, names: Sequence[str] | None = None) -> dict[str, TargetState]:
        """Stored states by full target id. `names`, which lack the connection, limit it to those targets."""
        states = existing_states(self.table, connection, names)
        return {f"{connection}/{name}": states[name] for name in sorted(states)}

    def active_controls(self, *types: ControlType) -> list[Control]:
        """Oldest first. One whose target or connection was renamed has `applies_to`."""
        now = self.clock.now()
        found = [one for one in self.table.controls().current if one.type in types and one.active(now)]
        if bindings := stored_bindings(self.bucket, found, now):
            found = self._followed(found, bindings)
        return sorted(found, key=lambda control: control.id)

    def _followed(self, controls: Sequence[Control], bindings: Bindings) -> list[Control]:
        try:
            endpoints = endpoints_in(self.settings())
        except Refused:  # so that the controls can still be listed and ended
            return list(controls)
        renamed: dict[str, list[str]] = {control.id: [] for control in controls}
        known: list[str] = []
        for name in endpoints:
            matcher, states = Matcher(name, endpoints, bindings), self.target_states(name)
            ids = {full_id.partition("/")[2]: state.memory.platform_id for full_id, state in states.items()}
            known += states
            for control in controls:
                renamed[control.id] += matcher.new_names(control, ids)
        followed = []
        for control in controls:
            if (names := renamed[control.id]) and any(selects(control.target, one) for one in known):
                names = [control.target, *names]
            followed.append(control.model_copy(update={"applies_to": names}))
        return followed

    def in_parallel(self, doing: str, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Maps `work` over `items` in threads, keeping their order.

        After an error or an interrupt it starts nothing more, and waits for what is running.
        """
        items = list(items)
        results: list[R] = []
        pool = ThreadPoolExecutor(_THREADS)
        try:
            for result in pool.map(work, items):
                results.append(result)
                self.progress(f"{doing}: {len(results)} of {len(items)}")
        finally:
            pool.shutdown(cancel_futures=True)
            self.progress("")
        return results
