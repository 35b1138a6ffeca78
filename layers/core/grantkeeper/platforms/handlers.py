"""A handler for each kind, behind the one Reader and Writer that every platform can share."""

import gc
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, TypeVar

from grantkeeper.hooks.hint import Hint
from grantkeeper.model.contract import (
    CatchAll,
    Found,
    IsKnown,
    Kind,
    Observation,
    Reader,
    Reading,
    Repair,
    Step,
    Unreadable,
    Wanted,
    Writer,
)
from grantkeeper.model.documents import Document
from grantkeeper.model.entries import Principal, PrincipalNames
from grantkeeper.model.errors import InternalError, NotResolved, PlatformError, adapter_errors
from grantkeeper.model.findings import Check
from grantkeeper.model.watch import BlindSpot, CannotSee, Watcher


class Connector(ABC):
    """What a platform's handlers share during one pass: its client, its reads in bulk and its audit feed.

    It is made from a `Link`, and makes no request until one is needed.
    """

    @abstractmethod
    def directory(self, wanted: Sequence[Wanted], documents: Mapping[str, Document]) -> Any:
        """What the handlers look things up in while they read these targets. Each read gets a new one.

        `documents` is every valid document of the connection, by target id, and is costly to go through.
        """

    @abstractmethod
    def checkup(self) -> Iterable[Check]:
        """For `doctor`: identity, privileges and the event feed."""

    def poll(self, cursor: dict[str, Any], targets_of: Callable[[Any], tuple[str, ...]]) -> Iterable[Hint]:
        """As `Reader.poll`. `targets_of` asks every handler which targets an event concerns."""
        return ()

    def blind_spots(self) -> Iterable[BlindSpot]:
        """For `who` and `import`: what discovery's lists leave out without an error. It may make requests."""
        return ()

    def actor_name(self, actor: str) -> str | None:
        """A readable name for an event's actor, or None if that is us."""
        return actor

    def close(self) -> None:  # noqa: B027
        """Ends any session that the platform would count."""


C = TypeVar("C", bound=Connector)
R = TypeVar("R")


class Handler(ABC, Generic[C]):
    """Reads and writes the targets of one kind. Its `kind` holds all that needs no request."""

    kind: ClassVar[Kind[Any]]

    def __init__(self, connector: C) -> None:
        self.connector = connector

    @abstractmethod
    def observe(self, wanted: Wanted, directory: Any) -> Reading:
        """Reads one target completely, or raises `PlatformError`."""

    def stamp(self, wanted: Wanted, directory: Any) -> str | None:
        """A digest of all that `observe` would learn from the platform, if that is much cheaper to make.

        A sweep does not observe a target that was in sync with the same stamp. One stamp may serve a whole
        bulk read. It need not cover the documents, the settings, the known ids or `Link.notes`. Give none
        if the observation depends on the time in any way but by `expires`.
        """
        return None

    @abstractmethod
    def discover(self) -> Iterable[Found]:
        """Every target of this kind that a document could manage.

        `CannotSee` makes the kind a blind spot, and the other kinds are still discovered.
        """

    def catch_alls(self) -> Iterable[CatchAll]:
        """As `Reader.catch_alls`. It may raise `CannotSee` too."""
        return ()

    def needed_by(self, found: Sequence[Found]) -> Iterable[Found]:
        """As `Reader.needed_by`, for targets of this kind. It may raise `CannotSee` too."""
        return ()

    def groups_of(self, names: PrincipalNames) -> Iterable[tuple[Principal, Principal]]:
        """As `Reader.groups_of`. It may raise `CannotSee` too."""
        return ()

    def discover_from(self, cursor: dict[str, Any]) -> Iterable[Found | None]:
        """As `Reader.discover_from`. Override it if discovery costs a request for each project or scope."""
        return self.discover()

    @abstractmethod
    def steps(self, repair: Repair) -> Iterator[Step]:
        """As `Writer.steps`: single writes, in an order that is safe to stop at any point."""

    def intend(self, repair: Repair) -> None:
        """As `Writer.intend`: notes that are stored before the first write."""

    def finish(self, observation: Observation) -> Iterator[Step]:
        """As `Writer.finish`: follow-up writes for a target that is verified in sync."""
        return iter(())

    def isolates(self, error: PlatformError) -> bool:
        """Whether this error from `observe` makes only its own target unreadable. Others end the read."""
        return isinstance(error, NotResolved | CannotSee)

    def targets_of(self, event: Any) -> Iterable[str]:
        """The targets of this kind that an event in the audit feed concerns. Ids may hold `*`."""
        return ()


class SharedReader(Reader):
    """Hands each target to its kind's handler, and keeps one target's error from stopping the others."""

    def __init__(
        self,
        connector: Connector,
        handlers: Mapping[str, Handler[Any]],
        watchers: Sequence[type[Watcher[Any]]],
    ) -> None:
        self._connector, self._handlers = connector, handlers
        self._watchers = {watcher.name: watcher(connector) for watcher in watchers}
        self._blind_spots: dict[str, BlindSpot] = {}

    def observe(self, wanted: Sequence[Wanted], documents: Mapping[str, Document]) -> Iterator[Reading]:
        return self._each(wanted, documents, lambda handler, one, directory: handler.observe(one, directory))

    def observe_unless(
        self, wanted: Sequence[Wanted], documents: Mapping[str, Document], is_known: IsKnown
    ) -> Iterator[Reading | None]:
        def read(handler: Handler[Any], one: Wanted, directory: Any) -> Reading | None:
            stamp = handler.stamp(one, directory)
            return None if stamp and is_known(one.target, stamp) else handler.observe(one, directory)

        return self._each(wanted, documents, read)

    def _each(
        self,
        wanted: Sequence[Wanted],
        documents: Mapping[str, Document],
        read: Callable[[Handler[Any], Wanted, Any], R],
    ) -> Iterator[R | Unreadable]:
        with _no_garbage_collection():
            directory = self._connector.directory(wanted, documents) if wanted else None
        for one in wanted:
            handler = self._handlers[one.document.kind]
            try:
                with adapter_errors():
                    reading: R | Unreadable = read(handler, one, directory)
            except PlatformError as error:
                if not (isinstance(error, InternalError) or handler.isolates(error)):
                    raise
                reading = Unreadable(one.target, error.finding)
            yield reading

    def discover(self) -> Iterator[Found]:
        for kind, handler in self._handlers.items():
            with self._or_blind_spot(kind):
                yield from handler.discover()

    def discover_from(
        self, cursor: dict[str, Any], kinds: Container[str] | None = None
    ) -> Iterator[Found | None]:
        done = cursor.setdefault("done", [])
        for kind, handler in self._handlers.items():
            if kind not in done and (kinds is None or kind in kinds):
                with self._or_blind_spot(kind):
                    yield from handler.discover_from(cursor.setdefault(kind, {}))
                done.append(kind)

    def catch_alls(self) -> Iterator[CatchAll]:
        for kind, handler in self._handlers.items():
            with self._or_blind_spot(kind):
                yield from handler.catch_alls()

    def needed_by(self, found: Sequence[Found]) -> Iterator[Found]:
        for kind, handler in self._handlers.items():
            with self._or_blind_spot(kind):
                yield from handler.needed_by([one for one in found if one.document.kind == kind])

    def groups_of(self, names: PrincipalNames) -> Iterator[tuple[Principal, Principal]]:
        for kind, handler in self._handlers.items():
            with self._or_blind_spot(kind):
                yield from handler.groups_of(names)

    def blind_spots(self) -> Iterable[BlindSpot]:
        return [*self._blind_spots.values(), *self._connector.blind_spots()]

    @contextmanager
    def _or_blind_spot(self, kind: str) -> Iterator[None]:
        try:
            yield
        except CannotSee as error:
            self._blind_spots[kind] = BlindSpot(f"`{kind}` targets: {error}", error.fix)

    def checkup(self) -> Iterable[Check]:
        return self._connector.checkup()

    def poll(self, cursor: dict[str, Any]) -> Iterable[Hint]:
        handlers = self._handlers.values()
        return self._connector.poll(
            cursor, lambda event: tuple(t for h in handlers for t in h.targets_of(event))
        )

    def watcher(self, name: str) -> Watcher[Any]:
        return self._watchers[name]

    def lookups(self) -> Connector:
        return self._connector

    def actor_name(self, actor: str) -> str | None:
        return self._connector.actor_name(actor)


class SharedWriter(Writer):
    """Hands each repair to its kind's handler."""

    def __init__(self, handlers: Mapping[str, Handler[Any]]) -> None:
        self._handlers = handlers

    def steps(self, repair: Repair) -> Iterator[Step]:
        return self._handlers[repair.observation.document.kind].steps(repair)

    def intend(self, repair: Repair) -> None:
        self._handlers[repair.observation.document.kind].intend(repair)

    def finish(self, observation: Observation) -> Iterator[Step]:
        return self._handlers[observation.document.kind].finish(observation)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A bulk reply is up to a million objects, which are freed once it is indexed and need no walk before."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
