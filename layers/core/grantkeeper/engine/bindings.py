"""Binds pauses and exceptions to endpoints and platform ids, so that they follow a renamed target.

A control holds only the TARGET that was typed. The first pass that sees it, on any connection, stores what
that TARGET selects in the table. A pass that is about to delete state adds what it selects by then. Bindings
are kept in the bucket, since they must outlive a connection's state, and each is written once.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Literal

from grantkeeper.engine.controls import Control, ControlType, concerns, covers_connection, selects
from grantkeeper.engine.messages import ESTATE
from grantkeeper.engine.ports import Bucket, Table
from grantkeeper.engine.records import STATE_PREFIX
from grantkeeper.engine.state import TargetState, existing_states
from grantkeeper.model.reports import JsonModel
from grantkeeper.model.text import digest

PREFIX = f"{STATE_PREFIX}.controls/"  # no connection's name begins with a dot
_ENDED_SECONDS = 86_400  # an ended control is followed for so long, so that its end wakes its targets


class ControlBinding(JsonModel):
    """What a control selected on one connection."""

    format: Literal[1] = 1
    connection: str = ""  # as it was called then; empty if the control selected nothing that had been read
    endpoint: str = ""
    ids: dict[str, str] = {}  # target -> platform id
    existing: list[str] = []  # the connections that there were, none of which is this one renamed

    @cached_property
    def objects(self) -> frozenset[tuple[str, str]]:
        return frozenset((kind_word(target), id) for target, id in self.ids.items())


Bindings = Mapping[str, Sequence[ControlBinding]]  # by control id


class Matcher:
    """Says which targets of one connection a control applies to, however they are spelt now."""

    def __init__(self, connection: str, endpoints: Mapping[str, str], bindings: Bindings) -> None:
        """`endpoints` is by connection, and has this one."""
        self._connection, self._endpoints, self._bindings = connection, endpoints, bindings

    def reaches(self, control: Control, target: str, platform_id: str | None) -> bool:
        names = (self._connection, *self._former_names(control, self._connection))
        return any(selects(control.target, f"{name}/{target}") for name in names) or self.is_bound_to(
            control, kind_word(target), platform_id
        )

    def is_bound_to(self, control: Control, word: str, platform_id: str | None) -> bool:
        endpoint = self._endpoints[self._connection]
        return any(
            (word, platform_id) in binding.objects
            for binding in self._bindings.get(control.id, ())
            if binding.endpoint == endpoint or binding.connection == self._connection
        )

    def new_names(self, control: Control, ids: Mapping[str, str | None]) -> list[str]:
        """What the control applies to here that its TARGET does not select. `ids` is by target."""
        if control.id not in self._bindings or covers_connection(control.target, self._connection):
            return []
        if any(covers_connection(control.target, n) for n in self._former_names(control, self._connection)):
            return [self._connection]
        reached = (f"{self._connection}/{t}" for t, id in ids.items() if self.reaches(control, t, id))
        return [target for target in reached if not selects(control.target, target)]

    def may_mean(self, control: Control, target: str, platform_id: str | None, known: Container[str]) -> bool:
        """Whether the control has lost what it was made for, and nothing rules out that this is it.

        That is so if its document went before an id was read, or its connection's name and URL both changed.
        """
        if not (bindings := self._bindings.get(control.id)):
            return False
        head, _, rest = control.target.partition("/")
        if not any(concerns(control.target, n) or self._former_names(control, n) for n in self._endpoints):
            platform = self._endpoints[self._connection].partition(" ")[0]
            return any(
                binding.endpoint.partition(" ")[0] in (platform, "")
                and (
                    selects(control.target, f"{binding.connection or head}/{target}")
                    or (kind_word(target), platform_id) in binding.objects
                )
                for binding in bindings
            )
        return (
            head in (self._connection, *self._former_names(control, self._connection))
            and kind_word(rest) == kind_word(target)
            and not ("*" in rest or any(binding.ids for binding in bindings) or rest in known)
        )

    def _former_names(self, control: Control, connection: str) -> list[str]:
        """Connections that have left this one's endpoint, if this one is newer than the control."""
        endpoint = self._endpoints[connection]
        return [
            binding.connection
            for binding in self._bindings.get(control.id, ())
            if binding.endpoint == endpoint != self._endpoints.get(binding.connection)
            and connection not in binding.existing
        ]


def kind_word(target: str) -> str:
    return target.partition("/")[0]


def stored_bindings(bucket: Bucket, controls: Iterable[Control], now: float) -> Bindings:
    ids = {control.id for control in controls if _is_bindable(control, now - _ENDED_SECONDS)}
    found = defaultdict(list)
    for key, _ in bucket.list(PREFIX, after=PREFIX + min(ids)) if ids else ():
        id = key.removeprefix(PREFIX).partition("/")[0]
        if id in ids and (binding := _read(bucket, key)):  # type: ignore[arg-type]  # hashed by identity
            found[id].append(binding)
    return dict(found)


def bind(
    bucket: Bucket, table: Table, controls: Sequence[Control], now: float, stored: Bindings | None = None
) -> Bindings:
    """The controls' bindings, after storing those that are missing. `stored` saves listing them first."""
    found = stored_bindings(bucket, controls, now) if stored is None else stored
    if not (new := [one for one in controls if _is_bindable(one, now) and one.id not in found]):
        return found
    schedule = table.schedule()
    existing = sorted(name for name, entry in schedule.items() if entry.due_at and name != ESTATE)
    for control in new:
        head, slash, rest = control.target.partition("/")
        named = [rest] if slash and "*" not in control.target else None
        made = []
        for name in (name for name in schedule if concerns(control.target, name)):
            states = existing_states(table, name, named if head == name else None)
            chosen = {t: state for t, state in states.items() if selects(control.target, f"{name}/{t}")}
            made += _bindings_of(name, chosen, existing)
        for binding in made or [ControlBinding(existing=existing)]:
            _write(bucket, control, binding)
    # Listed again, since another pass may have bound them and deleted the state in the meantime.
    return stored_bindings(bucket, controls, now)


def bind_before_deleting(
    bucket: Bucket, table: Table, connection: str, targets: Sequence[str] | None, now: float
) -> None:
    """Binds the controls on these targets, or on all of the connection's, whose state is about to go."""
    controls = [control for control in table.controls().current if _is_bindable(control, now)]
    bindings = bind(bucket, table, controls, now)
    states = existing_states(table, connection, targets) if controls else {}
    for control in controls:
        old = bindings.get(control.id, ())
        chosen = {
            target: state
            for target, state in states.items()
            if Matcher(connection, {connection: state.endpoint}, bindings).reaches(control, target, None)
        }
        for binding in _bindings_of(connection, chosen, old[0].existing if old else []):
            if not any(one.endpoint == binding.endpoint and one.objects >= binding.objects for one in old):
                _write(bucket, control, binding)


def _is_bindable(control: Control, now: float) -> bool:
    named = control.type in (ControlType.PAUSE, ControlType.ALLOW) and control.target != "*"
    return named and control.active(now)


def _bindings_of(
    connection: str, states: Mapping[str, TargetState], existing: list[str]
) -> list[ControlBinding]:
    """One for each endpoint, since states from before a change of URL stay until their targets are read."""
    by_endpoint: dict[str, dict[str, str]] = {s.endpoint: {} for s in states.values() if s.endpoint}
    for target, state in states.items():
        if state.endpoint and state.memory.platform_id:
            by_endpoint[state.endpoint][target] = state.memory.platform_id
    return [
        ControlBinding(connection=connection, endpoint=endpoint, ids=ids, existing=existing)
        for endpoint, ids in by_endpoint.items()
    ]


def _write(bucket: Bucket, control: Control, binding: ControlBinding) -> None:
    text = binding.model_dump_json()
    bucket.put(f"{PREFIX}{control.id}/{digest(text)}.json", text.encode())


@lru_cache(maxsize=256)
def _read(bucket: Bucket, key: str) -> ControlBinding | None:
    """The key holds a digest of the content, so a copy never goes stale."""
    blob = bucket.get(key)
    return ControlBinding.model_validate_json(blob.data) if blob else None
