"""What a plan depends on besides the read, and what is remembered about a target between passes."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from grantkeeper.model.contract import Kind, Observation
from grantkeeper.model.documents import Mode
from grantkeeper.model.entries import Action, Change, Entry, PrincipalNames
from grantkeeper.model.findings import Finding
from grantkeeper.model.reports import JsonModel
from grantkeeper.model.settings import Limits
from grantkeeper.model.text import digest

# The code of an addition that kept failing. Unlike other refusals, it does not suggest a misspelt name.
ADDITION_FAILED = "addition_failed"

# The key under which the order of a list is remembered. No entry has it.
ORDER = ""

# A change that was approved or begun may be written for this long without being judged again.
RELEASED_SECONDS = 3600

# How far the clocks of two passes may differ.
SKEW_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Allowance:
    """An `allow` control: one entry may differ from its document."""

    entry: str  # its label or key
    role: str | None = None  # if given, only with this role

    def covers(self, entry: Entry) -> bool:
        named = self.entry.casefold() in (entry.label.casefold(), entry.key.casefold())
        return named and (
            self.role is None or self.role.casefold() == str(entry.value.get("role")).casefold()
        )


@dataclass(frozen=True, slots=True)
class Approval:
    """An `approve` control."""

    id: str
    plan_id: str  # the hold that it releases
    at: float
    until: float


@dataclass(frozen=True, slots=True)
class PlanInputs:
    """The time, the settings and the controls, as they apply to one target."""

    now: float
    mode: Mode  # the lower of the connection's and the document's
    limits: Limits
    protect: Sequence[str] = ()  # patterns from the settings
    settings_digest: str = ""  # of the settings that decide what is protected
    paused: bool = False
    pause_ended: float = 0  # when the latest pause ended
    allowances: Sequence[Allowance] = ()
    blocked: PrincipalNames = field(default_factory=PrincipalNames)
    approvals: Sequence[Approval] = ()
    refused: Mapping[str, Finding] = field(default_factory=dict)  # by key: changes that the platform refuses
    # Only catch-alls use these:
    documented: Container[str] = ()  # every target that has a document
    any_invalid: bool = False  # whether any document of the connection is invalid
    last_deletion: float = 0  # when a document was last deleted

    @property
    def may_write(self) -> bool:
        return self.mode is not Mode.OBSERVE and not self.paused

    def blocks(self, entry: Entry) -> bool:
        return self.blocked.cover(entry.principals, group=entry.group)

    def allows(self, entry: Entry) -> bool:
        return any(allowance.covers(entry) for allowance in self.allowances)

    def has_expired(self, entry: Entry) -> bool:
        return entry.expires is not None and entry.expires <= self.now


class Hold(JsonModel):
    """A target's changes that wait for approval."""

    id: str  # what `approve` takes; shared by targets that the connection's limit holds together
    since: float
    content: str  # this target's part of the id
    outcomes: list[str]  # what an approval adds to `Memory.released`
    why: str = ""  # the limit that holds it; empty if it holds only someone else's restrictions


class Memory(JsonModel):
    """What is stored about a target, so that a pass can tell a wrong document from an intruder."""

    platform_id: str | None = None  # the object that all of this is about
    instance: str = ""  # the server that has it, where the platform tells
    server_changed: bool = False  # the URL has led to another server before
    declared: str = ""  # a digest of what the document said
    differing: dict[str, bool] = {}  # key that is not as declared, or ORDER -> whether an outsider did that
    guard: str | None = None  # a digest of `protect` and `ignore` while the target is guarded
    guarded_since: float = 0
    owned: dict[str, str] = {}  # key -> digest of the value that we own
    withheld: list[str] = []  # the `outcome` of each restriction that we leave in place of a declared grant
    incumbents: list[Entry] = []  # those that we manage, with the value and order that we restore
    # Incumbents that we leave alone: key -> the target that claims it, if any.
    bystanders: dict[str, str] = {}
    skipped: dict[str, str] = {}  # as `Observation.skipped`: bystanders that were not read
    newcomers: list[str] = []  # keys that appeared, undeclared, while the target was guarded
    joined: dict[str, float] = {}  # key -> when it became an incumbent, if that was recent
    excused: list[str] = []  # keys whose drift stands only because of an `allow`
    orphans: list[str] = []  # keys that fell to this catch-all when their document was deleted
    last_deletion: float = 0  # the latest deletion of a document that this catch-all has seen
    # Key -> a declared `expires` that we saw before it ran out, or whose grant was gone by then.
    # None until the first read by a version that keeps it.
    expiries: dict[str, float] | None = None
    # While a document's write to a list is unfinished: ORDER, and the keys that it changes.
    writing: list[str] = []
    unfinished: list[str] = []  # keys that such a write added, and that are still disabled
    hold: Hold | None = None
    limited: list[str] = []  # keys that a limit holds; a smaller change to the document does not free them
    deferred_lifts: list[str] = []  # `lifting` of each restriction that was held, and whose lift now waits
    approval: str | None = None  # the id of the last approval used, so that each counts once
    # Outcome -> until when it may be written without being judged again. An outcome gets here when it is
    # approved, and when a pass begins to write it, so that half-done work is finished after a crash.
    released: dict[str, float] = {}

    def is_of_another_server(self, instance: str) -> bool:
        return bool(self.instance and instance) and self.instance != instance

    def is_withheld(self, entry: Entry) -> bool:
        """Whether it is what we left of a declared grant. It is then ours, though it is not as declared."""
        return bool(self.withheld) and outcome(entry.key, entry) in self.withheld


@dataclass(frozen=True, slots=True)
class TargetRead:
    """One read of a target, with all else that its plan depends on."""

    kind: Kind[Any]
    observation: Observation
    inputs: PlanInputs
    memory: Memory  # as it was before this read


def is_ahead(at: float, now: float) -> bool:
    """Whether a stored time lies so far in the future that only a wrong clock can have given it."""
    return at > now + SKEW_SECONDS


def outcome(key: str, after: Entry | None) -> str:
    """Names where a change leads and not where it starts, so a half-done change needs no new approval."""
    return digest(key, after.value if after else None)


def lifting(restriction: Entry, after: Entry | None) -> str:
    """The outcome of lifting a restriction. It names the value, so a new one under that key is held again."""
    return digest(outcome(restriction.key, after), restriction.value)


def change_key(change: Change) -> str:
    """The entry's key, or ORDER for a move, since which entries a reorder moves is a matter of choice."""
    return ORDER if change.action is Action.MOVE else change.key
