"""What the engine needs from the outside. A failure of the service itself is raised as it comes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:  # the webhook and dispatch functions use this module, and load no pydantic
    from grantkeeper.engine.alerts import Alert
    from grantkeeper.engine.controls import Control, Controls
    from grantkeeper.engine.messages import Message
    from grantkeeper.platforms.budget import Clock


# What the table gives for a state that it cannot restore, such as one whose overflow is gone from the bucket.
LOST_STATE = b'{"format":1,"lost":true}'
# No lease lasts longer than a function can run, so one that claims to was taken on a wrong clock.
LONGEST_LEASE_SECONDS = 3600
NEVER = 4e9  # as a time in a `ScheduleEntry`
CALLS_AT_ONCE = 10  # to the bucket, when there are many to make


class LeaseLost(Exception):
    """Another worker holds the connection now, and nothing was written."""


class Forbidden(Exception):
    """The object may not be read."""


class AlreadyExists(Exception):
    """The object was to be created only if absent."""


class Changed(Exception):
    """The object was to be written only if it had a given ETag, and it has another or is gone."""


@dataclass(frozen=True, slots=True)
class Blob:
    """One version of an object in the bucket."""

    data: bytes
    etag: str
    version: str


class Bucket(Protocol):
    """The versioned bucket that holds the estate and the records."""

    def get(self, key: str, version: str | None = None, limit: int | None = None) -> Blob | None:
        """None if absent, and `Forbidden` if not readable. With `limit`, only so many bytes are read."""

    def etag(self, key: str) -> str | None:
        """None if absent, and `Forbidden` if not readable."""

    def list(self, prefix: str, after: str = "", *, shallow: bool = False) -> Iterator[tuple[str, str]]:
        """(key, etag), in key order. `shallow` leaves out the keys in folders below the prefix."""

    def put(self, key: str, data: bytes, *, only_if_absent: bool = False, if_match: str | None = None) -> str:
        """Returns the new version. May raise `AlreadyExists`, or with `if_match`, an ETag, `Changed`."""

    def delete(self, key: str, *, if_match: str | None = None) -> None:
        """With `if_match`, an ETag, it may raise `Changed`."""


@dataclass(frozen=True)
class Lease:
    """The right to work on one connection."""

    connection: str
    token: str
    counter: int  # rises with each holder
    state: bytes | None  # the `ConnectionState` when it was taken
    missed: int  # how many messages have found the lease busy and were dropped


@dataclass(frozen=True)
class ScheduleEntry:
    """When a connection is next due."""

    due_at: float
    stale_at: float  # with no whole sweep by then, an alarm goes off
    missed: int = 0
    as_of: float = 0  # when it was written, by the writer's clock
    unreviewed: int = 0  # how many of the watch's changes are open, for an alarm


class Table(Protocol):
    """The table of leases, states and controls. States are JSON that it does not look into.

    A method that takes a `Lease` raises `LeaseLost` unless the lease is still held. Targets are named
    without their connection.
    """

    def take(self, connection: str, token: str, now: float, until: float) -> Lease | None:
        """None while someone else's lease has not run out."""

    def renew(self, lease: Lease, until: float) -> None: ...

    def confirm(self, lease: Lease) -> int:
        """In one consistent call: checks the token, and returns the controls' revision."""

    def save(self, lease: Lease, targets: Mapping[str, bytes | None], state: bytes | None = None) -> None:
        """None deletes a target's state. The connection's `state`, if given, is written first."""

    def release(self, lease: Lease, state: bytes | None = None, entry: ScheduleEntry | None = None) -> None:
        """With `state` and `entry` it stores them, and takes `lease.missed` off the count."""

    def retire(self, lease: Lease) -> None:
        """Deletes all state of a connection that is no longer in the settings, and so the lease too."""

    def note_missed(self, connection: str) -> None:
        """Needs no lease. Makes the connection due."""

    def schedule(self) -> dict[str, ScheduleEntry]:
        """Of every connection with an item. One that was never released is due at 0."""

    def connection_state(self, connection: str) -> bytes | None: ...

    def target_states(self, connection: str, targets: Sequence[str] | None = None) -> dict[str, bytes]:
        """Consistent, and without those that have none. None asks for all."""

    def controls(self) -> Controls: ...

    def put_controls(self, controls: Sequence[Control]) -> None:
        """Each replaces its slot and joins the log, and the revision rises."""

    def control_log(self) -> list[Control]:
        """The latest form of every control ever written, by id and so oldest first."""


class Queue(Protocol):
    """The work queue, which keeps each connection's messages in order."""

    def send(self, message: Message) -> None:
        """Drops a message if one with the same `dedup_id` was sent in the last few minutes."""


@dataclass(frozen=True)
class StoredCredential:
    """A platform credential, bound to the origin that it was entered for."""

    version: str  # changes with the credential, and is not derived from it
    origin: str  # the only place it may be sent, as `model.settings.origin` spells it
    platform: str
    fields: Mapping[str, Any]

    def __repr__(self) -> str:
        return f"StoredCredential({self.version})"


class Secrets(Protocol):
    """The store of credentials."""

    def credential(self, connection: str, *, fresh: bool) -> StoredCredential | None:
        """Unless `fresh`, one read in the last few minutes will do."""


class Notifier(Protocol):
    """The alert channels."""

    def send(self, alert: Alert, channels: Sequence[str] | None = None) -> list[str]:
        """To the given channels, or to all. Never raises: returns the channels that failed."""


class Together(Protocol):
    """Makes calls to the other ports that do not depend on each other, so that their waits may overlap."""

    def __call__(self, *calls: Callable[[], Any]) -> list[Any]:
        """Their results, in the order given. It returns or raises only when none is running.

        They may run in any order, and one that fails says nothing about which others took effect.
        """


def in_turn(*calls: Callable[[], Any]) -> list[Any]:
    """The simplest `Together`."""
    return [call() for call in calls]


@dataclass(frozen=True)
class Ports:
    """All that a worker uses of the outside world, apart from the platforms."""

    bucket: Bucket
    table: Table
    queue: Queue
    secrets: Secrets
    notifier: Notifier
    clock: Clock
    together: Together = in_turn
