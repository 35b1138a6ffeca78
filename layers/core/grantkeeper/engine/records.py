"""What is stored in the bucket besides the estate, and under which keys."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from grantkeeper.engine.messages import PUBLISHING_KEY as PUBLISHING_KEY
from grantkeeper.engine.messages import Trigger
from grantkeeper.model.adoption import Adoption
from grantkeeper.model.entries import Entry, Principal
from grantkeeper.model.findings import Check, Finding
from grantkeeper.model.reports import JsonModel, RunReport, TargetReport
from grantkeeper.model.watch import BlindSpot, WatchEvent

RUNS_PREFIX = "runs/"
COVERAGE_PREFIX = "coverage/"
STATE_PREFIX = "state/"
PUBLISHED_KEY = "publish/last.json"

# Readers and publishers can upload these objects, so a function reads no more of one than this.
MAX_PUBLISH_RECORD_BYTES = 16 * 2**20  # the marker, and the record of the last publish
MAX_PROPOSAL_BYTES = 16 * 2**20
MAX_PROPOSAL_FILES = 20_000
PROPOSAL_TOO_LARGE = Finding(
    "proposal_too_large",
    f"a remote plan takes at most {MAX_PROPOSAL_FILES:,} files and about "
    f"{MAX_PROPOSAL_BYTES * 3 // 4 >> 20} MB of documents for one connection; plan it without --remote",
)


def run_key(run: str) -> str:
    return f"{RUNS_PREFIX}{run}.json"


def run_ids_of(keys: Iterable[str]) -> Iterator[str]:
    return (key.removeprefix(RUNS_PREFIX).removesuffix(".json") for key in keys if key.endswith(".json"))


def coverage_key(day: str, connection: str) -> str:
    return f"{COVERAGE_PREFIX}{day}/{connection}.json"


def reply_key(request: str, part: int) -> str:
    return f"replies/{request}/{part}.json"


def proposal_key(request: str) -> str:
    return f"proposals/{request}.json"


class Stored(JsonModel):
    """Anything that is stored, and so has a format version."""

    format: Literal[1] = 1

    def encode(self) -> bytes:
        """Compact JSON, for what only Grantkeeper reads. It can be large, so it is never made text."""
        fields = memoryview(self.__pydantic_serializer__.to_json(self, exclude_defaults=True))[1:]
        return b'{"format":%d%s' % (self.format, b"," if len(fields) > 1 else b"") + fields


class Publishing(Stored):
    """The marker of a publish that is under way. Passes read the `previous` versions while it exists."""

    by: str
    at: float
    previous: dict[str, str | None]  # each key that it changes -> the version before, if there was one


class Published(Stored):
    """The record of the last publish, written just before its marker is deleted."""

    id: str
    by: str
    at: float
    revision: str | None = None


class Pin(NamedTuple):
    """One version of a file."""

    version: str
    etag: str


class PinnedPublish(Published):
    """The record as it is stored. After a take-over it pins the files that the other publish may yet write.

    A conditional upload would not stop that publish: a file that the winner leaves alone keeps its ETag.
    """

    taken_over_at: float = 0
    pins: dict[str, Pin | None] = {}  # by key: the version in force, or None if the file is not to exist


class Proposal(Stored):
    """A connection's documents for `plan --remote`."""

    files: dict[str, str]  # key -> base64; the files of teams and lists too
    connections: list[str] = []  # of the proposed settings: a team may name one that is not published yet


class Coverage(Stored):
    """The stretches of one UTC day in which a connection was swept on time."""

    connection: str
    day: str
    sweeps: int = 0
    spans: list[tuple[float, float]] = []


class Undo(JsonModel):
    """How to take back what a document made a run do to one target."""

    goal: list[Entry]
    ownership: list[str]  # the keys that the run came to own
    instance: str = ""  # the server on which it did so
    withheld: list[str] = []  # `Memory.withheld` before the run


class Reverted(JsonModel):
    """The changes by hand that a run took back on one target, as it found them, for `adopt`."""

    platform_id: str | None
    instance: str = ""
    entries: dict[str, Entry | None] = {}  # by key; None if it was missing
    moved: list[str] = []
    expired: list[str] = []  # those of `entries` that went because their `expires` ran out
    labels: dict[str, str] = {}  # of `entries` and `moved`
    order: list[str] = []  # in an ordered list: every key


class RunRecord(Stored, RunReport):
    """What one pass meant to do, and what it did."""

    connection: str
    time: str
    trigger: Trigger
    actor: str | None = None  # as the event or command names it
    finished: str | None = None  # None: only the intent is known, and any of the writes may have been made
    revision: str | None = None  # these two are of the latest `publish`
    published_by: str | None = None
    findings: list[Finding] = []  # about the connection as a whole
    unreviewed: list[WatchEvent] = []  # the watch's changes that opened or closed
    resolved: list[str] = []  # the codes of such findings that have ended
    notices: list[str] = []  # the controls that began or ended, in words
    controls: list[str] = []  # the ids of those that bore on these targets
    undo: dict[str, Undo] = {}  # by full target id; left out of what commands print
    reverted: dict[str, Reverted] = {}  # the same

    @property
    def is_about_the_connection(self) -> bool:
        return bool(self.findings or self.resolved or self.notices)


class Holding(JsonModel):
    """One line of `who`."""

    target: str
    entry: str
    value: dict[str, Any]
    nature: str
    managed: bool  # the target has a document
    declared: bool
    removable: bool  # `block` would take it away now
    why_not: str = ""
    principals: list[str] = []
    group: bool = False
    admin: bool = False
    via: list[str] = []  # the groups that lead to it, from the person's own to the one that holds it
    needs_document: bool = False  # `block` would take it away if its target had a document


class Grant(JsonModel):
    """A live grant, as one target shows it. The command line joins these by their principals' ids."""

    id: str  # `Kind.grant_id`, which is the same on every target that shows it
    holding: Holding
    holder: Principal
    joins: Principal | None = None  # the group, if it is a membership
    claimed: bool = False  # a catch-all shows it, and another document decides it
    as_declared: bool = False  # a document declares it with this value, and that has not expired
    protection: str | None = None  # as `Entry.protection`
    target_keys: list[str] = []  # the keys of its value that only repeat its target's id
    owner: str | None = None
    reason: str | None = None
    expires: float | None = None


class RequestReply(Stored):
    """One part of the answer to a request.

    Until `done`, send the request again with the next `part` and this `cursor`. After `busy`, do the same
    a little later. A later part's report of a target replaces an earlier one's.
    """

    done: bool = True
    busy: bool = False
    cursor: str = ""
    remaining: int = 0
    run: str | None = None
    targets: list[TargetReport] = []  # who: only the unreadable ones
    findings: list[Finding] = []  # about the connection as a whole
    holdings: list[Holding] = []
    similar: list[str] = []  # who: principals with a grant whose name is like the one asked for
    checks: list[Check] = []
    adoptions: list[Adoption] = []
    follows_groups: bool = False  # who: the next three are filled. An older function leaves them out
    grants: list[Grant] = []  # see `Message.groups` and `Message.everyone`
    memberships: list[tuple[Principal, Principal]] = []  # member and group, where no entry stands for that
    blind_spots: list[BlindSpot] = []
