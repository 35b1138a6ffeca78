"""What travels on the queue. Standard library only, since the webhook function sends these."""

import json
import os
import time
from dataclasses import asdict, dataclass, field
from enum import StrEnum

from grantkeeper.hooks.hint import Hint

FORMAT = 1
# Stands in for a connection in work that concerns the settings, and so all connections.
ESTATE = ".estate"
# Exists while a publish is under way.
PUBLISHING_KEY = "publish/in-progress.json"

_CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def new_id(now: float) -> str:
    """A ULID, so ids sort by time."""
    number = int(now * 1000) << 80 | int.from_bytes(os.urandom(10))
    return "".join(_CROCKFORD[number >> shift & 31] for shift in range(125, -1, -5))


def id_floor(moment: float) -> str:
    """Sorts before every id made at or after `moment`."""
    return new_id(moment)[:10]


class Trigger(StrEnum):
    """Why a message was sent."""

    WEBHOOK = "webhook"
    SCHEDULE = "schedule"
    DOCUMENTS = "documents"
    COMMAND = "command"
    # These only read, and answer with a reply.
    PLAN = "plan"
    WHO = "who"
    DOCTOR = "doctor"

    @property
    def only_reads(self) -> bool:
        return self in (Trigger.PLAN, Trigger.WHO, Trigger.DOCTOR)


@dataclass(frozen=True)
class Adopt:
    """What `adopt` asks about: an unreviewed change, what a run reverted on targets, or else their drift."""

    change: str = ""
    run: str = ""
    targets: tuple[str, ...] = ()
    entry: str | None = None
    expires: str | None = None


@dataclass(frozen=True)
class Message:
    """A hint to look at a connection again. It carries no authority, and never decides a write."""

    connection: str
    trigger: Trigger
    received: float = field(default_factory=time.time)
    hint: Hint = field(default_factory=Hint)
    hops: int = 0  # how many passes in a row have queued the next
    request: str | None = None  # an id from `new_id`, under which replies are left
    part: int = 0  # the reply that the sender waits for
    cursor: str = ""  # from the reply before
    proposal: bool = False  # plan: use the files left under the request's id, not the published ones
    name: str = ""  # who
    full: bool = False  # command: also run the whole watch, and wait for it
    groups: bool = False  # who: also send what it takes to follow groups
    everyone: bool = False  # who: send every principal's grants, for `access`
    adopt: Adopt | None = None  # plan: answer with edits to the proposal

    @property
    def begins_command(self) -> bool:
        """Whether it is the first message of a `reconcile` command. Later ones ask for its next slice."""
        return self.trigger is Trigger.COMMAND and not self.cursor

    @property
    def dedup_id(self) -> str | None:
        """Changes in the bucket within one second share a `received`, and so become one message."""
        return f"{self.connection}@{self.received}" if self.trigger is Trigger.DOCUMENTS else None

    def encode(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})
