"""What a plan or a pass says about its targets. This is the JSON of the commands and of run records."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from grantkeeper.model.documents import Mode
from grantkeeper.model.entries import Action, Effect, Nature
from grantkeeper.model.findings import Finding

# Made once for all models, for a quick start-up. Pydantic gives each field its own copy.
_EMPTY_FIELDS: dict[type, Any] = {list: Field(default_factory=list), dict: Field(default_factory=dict)}


class JsonModel(BaseModel):
    """The base of stored and printed models. Validators are built on first use, for a quick start-up."""

    model_config = ConfigDict(defer_build=True)

    def __init_subclass__(cls, **options: Any) -> None:
        """Turns defaults of `[]` and `{}` into factories. Copying them, as pydantic does, is slow."""
        super().__init_subclass__(**options)
        for name in cls.__annotations__:
            if (default := vars(cls).get(name)) in ([], {}):
                setattr(cls, name, _EMPTY_FIELDS[type(default)])


class Status(StrEnum):
    """How a target compares with its document, or why that is not known."""

    IN_SYNC = "in_sync"
    DRIFTED = "drifted"
    HELD = "held"
    PAUSED = "paused"
    INVALID = "invalid"
    UNREADABLE = "unreadable"
    FAILED = "failed"

    @property
    def is_error(self) -> bool:
        return self in (Status.INVALID, Status.UNREADABLE, Status.FAILED)


class Reason(StrEnum):
    """Why a live entry is kept."""

    PROTECTED = "protected"
    ALLOWED = "allowed"
    UNMANAGED = "unmanaged"
    HELD = "held"


class Holder(StrEnum):
    """What holds a change back. `approve` releases the first two."""

    RESTRICTION = "restriction"
    LIMIT = "limit"
    UNRESOLVED = "unresolved"
    MODE = "mode"  # `tighten` makes only changes that narrow access


class Cause(StrEnum):
    """Why a change is needed."""

    DRIFT = "drift"
    DOCUMENT = "document"  # also every difference at a target's first read
    EXPIRED = "expired"
    ALLOW_ENDED = "allow_ended"
    BLOCKED = "blocked"
    UNDO = "undo"


class ChangeReport(JsonModel):
    """One change that was planned, held or made."""

    action: Action
    entry: str
    effect: Effect
    held: Holder | None = None
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None
    nature: Nature = Nature.GRANT
    position_before: int | None = None
    position_after: int | None = None
    principals: list[str] = []
    group: bool = False  # the principal is a group
    admin: bool = False  # the live entry, which it removes or changes, gives admin access
    cause: Cause = Cause.DOCUMENT
    done: bool = False  # written and read back
    actor: str | None = None  # who caused the drift, if that is certain
    candidates: list[str] = []  # otherwise those whom events name; it may also have been someone else
    since: str | None = None  # when the drift began, or else was first seen
    lived_seconds: float | None = None  # from then to the verified repair
    lower_bound: bool = False  # the drift may be older than `since`, and so have lived longer

    @property
    def is_doubted(self) -> bool:
        """Whether it is held because of `Entry.doubt`."""
        return (
            self.held is Holder.RESTRICTION and self.action is Action.REMOVE and self.nature is Nature.GRANT
        )

    @property
    def suspects(self) -> list[str]:
        return [self.actor] if self.actor else self.candidates


def by_whom(actor: str | None, candidates: Sequence[str]) -> str | None:
    """`by alice`, or `possibly by alice or bob`."""
    return f"by {actor}" if actor else f"possibly by {' or '.join(candidates)}" if candidates else None


class KeptReport(JsonModel):
    """An entry that differs from the document and is left as it is, and why."""

    entry: str
    reason: Reason
    detail: str = ""  # for people; no code may depend on its wording
    claimed_by: str | None = None  # the target whose document decides this entry, if that is another one


class SharedSource(JsonModel):
    """A team or a list that a document uses."""

    kind: str
    name: str
    path: str
    line: int
    version: str | None = None  # in the bucket


class Source(JsonModel):
    """The document behind a decision."""

    path: str
    line: int | None = None
    version: str | None = None  # in the bucket
    uses: list[SharedSource] = Field(default_factory=list, exclude_if=lambda uses: not uses)


class TargetReport(JsonModel):
    """The result of planning or reconciling one target."""

    target: str  # with the connection
    mode: Mode
    status: Status
    plan_id: str | None = None
    paused_by: list[str] = []  # the TARGET of each pause on it, as `resume` takes it, widest first
    changes: list[ChangeReport] = []
    allowed: list[ChangeReport] = []  # what someone has done under an `allow`, from the document to live
    kept: list[KeptReport] = []
    findings: list[Finding] = []
    document: Source | None = None
    fingerprint: str | None = None  # of the live entries as last read
    verified: str | None = None  # when it was last read


class RunReport(JsonModel):
    """The results for all targets of a plan or a pass."""

    run: str | None = None
    targets: list[TargetReport] = []
