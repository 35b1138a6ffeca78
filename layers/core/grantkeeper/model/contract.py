"""The contract between the core and a platform.

The core computes the diff, tracks ownership and applies the limits. A platform normalises names, says what
a change does to access, orders the writes and makes the requests.

Target ids here leave out the connection: `role/operators`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from grantkeeper.hooks.hint import Hint
from grantkeeper.model.documents import Document
from grantkeeper.model.entries import Change, Effect, Entry, Principal, PrincipalNames
from grantkeeper.model.errors import PlatformError, adapter_errors
from grantkeeper.model.findings import Check, Finding, Flaw
from grantkeeper.model.subsets import ALL, Subset
from grantkeeper.model.watch import BlindSpot, Watcher

D = TypeVar("D", bound=Document)

TEAM_MEMBER = "<member>"  # in `Kind.team_fields`: where a member's name goes


@dataclass(frozen=True, slots=True)
class Wanted:
    """A target to read."""

    target: str
    document: Any  # of the kind's own model
    known_id: str | None = None  # its platform id when last read: a short cut, to be confirmed
    # In a preview only: by target id, the documents of what the same plan would create before this target.
    planned: Mapping[str, Document] = field(default_factory=dict)
    # By target id, the known ids of all the connection's targets, for a document that refers to another.
    known_ids: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The `Observation.instance` that those ids are from; on another they mean nothing.
    known_instance: str = ""
    importing: bool = False  # only `Kind.export` will see the read, so effects need not be looked up


@dataclass(frozen=True, slots=True)
class Observation:
    """A complete read of one target. Keys are unique within `live`, and within `declared`."""

    target: str
    document: Any
    platform_id: str | None  # None while a target that we may create is confirmed absent
    live: Sequence[Entry]
    declared: Sequence[Entry]  # with names resolved; expired ones too, since the core checks expiry
    # One for each entry left out of `declared`: an unknown name or, as `DRIFT`, one that cannot be added yet.
    unresolved: Sequence[Finding] = ()
    findings: Sequence[Finding] = ()
    recheck_in: float | None = None  # asks for another pass, and `Writer.finish`, in so many seconds
    context: Any = None  # whatever the platform's own Kind and Writer need; never stored
    instance: str = ""  # which server this is, if two servers can give their objects the same ids
    alias: str = ""  # the target id that events give it since it was renamed, if they do not give its own id
    # For a catch-all that does not read what other documents decide: by how those keys begin, their target.
    skipped: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A target that could not be read completely, and why."""

    target: str
    finding: Finding


Reading = Observation | Unreadable
# Takes a target and its stamp (see `Handler.stamp`), and says whether its observation can be left out.
IsKnown = Callable[[str, str], bool]


@dataclass(frozen=True, slots=True)
class Found:
    """A target on the platform that a document could manage."""

    document: Document  # authoritative, with no entries unless its kind `reads_only_declared`
    platform_id: str
    importable: bool = True  # False if only `who` and `access` need it, as for a group of all users

    @classmethod
    def of(cls, kind: "Kind[Any]", platform_id: str, /, **fields: object) -> "Found":
        """`fields` name the target, and give its empty list: `team="ops", members=()`."""
        return cls(
            kind.model.model_validate({"kind": kind.name, "authoritative": True, **fields}), platform_id
        )


@dataclass(frozen=True, slots=True)
class CatchAll:
    """A document that only `import --catch-alls` writes. It guards what has no document of its own."""

    found: Found  # it takes the place of a discovered target with the same id
    guards: str  # what plain `import` leaves unguarded: "objects that have no permission yet"


@dataclass(frozen=True, slots=True)
class Repair:
    """What a writer is asked to do to one target."""

    observation: Observation
    goal: Sequence[Entry]  # all that must be there afterwards; an unchanged entry is the live one
    changes: Sequence[Change]  # from live to goal
    kept: frozenset[str]  # keys of entries that are not ours to touch


# One write request. A generator of steps resumes after the step has run, so it can use its result.
Step = Callable[[], object]


class EntryIndex:
    """Rules out entries of one list in bulk. It may keep too many, but must never drop one that matches.

    Each answer is an `int` with a bit for each entry that is left: `0b101` for the first and the third.
    """

    def may_overlap(self, entry: Entry) -> Subset:
        return ALL

    def may_cover(self, entry: Entry) -> Subset:
        return ALL


class Kind(ABC, Generic[D]):
    """Describes one type of target, such as a CloudStack role. Its methods make no requests.

    A kind needs `name`, `model`, `target_name` and `export`. The other defaults suit a plain set of grants.
    """

    name: ClassVar[str]  # "cloudstack.role"
    model: type[D]
    ordered: ClassVar[bool] = False  # the first match decides, so order is state
    covers_both_ways: ClassVar[bool] = False  # `covers` may be given grants and restrictions in either place
    moves_kept: ClassVar[bool] = True  # a repair can change the order of entries that it must not rewrite
    has_principals: ClassVar[bool] = False
    removes_last: ClassVar[bool] = False  # so a removal of rogue access is always a repair of its own
    opt_in: ClassVar[bool] = False  # `status` does not look for its targets that have no document
    stage: ClassVar[int] = 0  # lower stages are written first
    reads_only_declared: ClassVar[bool] = False  # so an entry that a read shows first is no newcomer
    exports_reverted: ClassVar[bool] = True  # `export` can spell an entry that is no longer live, for `adopt`
    slow_catch_all: ClassVar[bool] = False  # its read can outlast a slice, so it waits for other rogue access
    # By the name of a list: the fields that `team` stands for in its items, such as
    # `{"permissions": {"principal": TEAM_MEMBER, "group": False}}`. Items with a `user` field need none.
    team_fields: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    # Documents, and `import`

    @abstractmethod
    def target_name(self, document: D) -> str:
        """The part of the target's id after the kind: `operators` in `role/operators`."""

    @property
    def word(self) -> str:
        """What its targets' ids begin with: `role`."""
        return self.name.partition(".")[2]

    def target_id(self, document: D) -> str:
        return f"{self.word}/{self.target_name(document)}"

    def flaws(self, document: D, settings: Any) -> Iterable[Flaw]:
        """Offline checks that the model cannot make, such as for an entry that is declared twice."""
        return ()

    @abstractmethod
    def export(self, observation: Observation, entries: Sequence[Entry]) -> dict[str, Any]:
        """The fields of a document that declares `entries`, which are live and unprotected.

        `import` calls it. The same entries must give the same fields. Use names in place of ids where they
        are unique, and leave out `kind` and `authoritative`. `adopt` also gives it entries that a run has
        reverted, so take an item's value from its entry, and not from `observation.context`.
        """

    def export_warnings(self, observation: Observation) -> Iterable[str]:
        """For `import` to show: what the target holds that no document can say."""
        return ()

    def extended(self, document: D, found: D) -> D:
        """With `reads_only_declared`, for `import --force`: the document, and what else `found` lists."""
        return document

    # Planning and writing

    def update_effect(self, before: Entry, after: Entry) -> Effect:
        """The effect of changing an entry's value, asked only when its nature stays the same."""
        return Effect.MIXED

    def is_secondary(self, entry: Entry) -> bool:
        """Whether it is in a second list of the target, which must not loosen the limits on the first."""
        return False

    def is_halfway(self, restriction: Entry, wanted: Entry) -> bool:
        """Whether this restriction is an intermediate state of the writer's own change to `wanted`."""
        return False

    def feasible(self, observation: Observation, goal: list[Entry]) -> list[Entry]:
        """Adjusts a goal that the platform could not store as it is. It must never widen access."""
        return goal

    def findings(self, observation: Observation, goal: Sequence[Entry]) -> Iterable[Finding]:
        """Checks a goal before it is written. One that would lock us out must get a refusal."""
        return ()

    def write_stage(self, changes: Sequence[Change]) -> int:
        """The `stage` of one repair, for a kind whose place among the others depends on what it changes."""
        return self.stage

    # Ordered lists

    def overlap(self, one: Entry, other: Entry) -> bool:
        """In an ordered kind: whether anything can match both. When unsure, True."""
        return True

    def covers(self, restriction: Entry, grant: Entry) -> bool:
        """In an ordered kind: whether the first matches all that the second does. See `covers_both_ways`."""
        return False

    def also_restricts(self, grant: Entry) -> bool:
        """In an ordered kind: whether it stops some of what it matches. It then counts as both."""
        return False

    def remainder(self, grant: Entry, goal: Mapping[str, Entry]) -> Entry | None:
        """For a grant that `also_restricts`: what to leave, if the goal keeps only that side."""
        return None

    def entry_index(self, entries: Sequence[Entry]) -> EntryIndex:
        """In an ordered kind with long lists: spares `overlap` and `covers` from being asked of each pair."""
        return EntryIndex()

    # Catch-alls

    def is_catch_all(self, document: D) -> bool:
        """Whether the document also governs entries that a more specific document could declare.

        If so, the reader sets `claimed_by` on each entry, live or declared, that another document decides.
        """
        return False

    def is_apart(self, catch_all: str, other: str) -> bool:
        """Whether an event about the target `other`, whose id may hold `*`, cannot concern this catch-all."""
        return False

    def also_shown_on(self, observation: Observation, entry: Entry) -> Iterable[tuple[str, str, str]]:
        """Where there are catch-alls: each other target that can show this entry, so that an `allow` holds.

        Each is its kind's word, its platform id, and the entry's label there.
        """
        return ()

    def declared_below(self, observation: Observation, entry: Entry) -> tuple[Found, Entry] | None:
        """If a catch-all cannot declare this entry: the target that can, and the entry as it shows there."""
        return None

    # Who has access

    def grant_id(self, observation: Observation, entry: Entry) -> str:
        """An id that is the same on every target that shows this entry, so that `who` lists it once."""
        return f"{observation.platform_id} {entry.key}"

    def holder(self, observation: Observation, entry: Entry) -> Principal:
        """Who holds an entry that has `principals`. `who` and `access` follow groups by its id."""
        sort = "group" if entry.group else "user"
        return Principal(f"{sort}:{entry.principals[0].casefold()}", entry.principals, entry.group)

    def joins(self, observation: Observation, entry: Entry) -> Principal | None:
        """If the entry is a membership: the group, as `holder` gives it for that group's own entries."""
        return None

    def other_memberships(self, observation: Observation) -> Iterable[tuple[Principal, Principal]]:
        """Each member and group that the read shows and no entry stands for, such as a login's groups."""
        return ()

    def why_it_stays(self, observation: Observation, entry: Entry) -> str | None:
        """For `who` and `block`: why the writer would refuse to remove an entry that is not protected."""
        return None

    # Other spellings of an entry: typed after `allow`, in an event, or stored by an earlier version

    def entry_name(self, typed: str, settings: Any) -> str:
        """Turns the ENTRY typed after `allow` into a label or key. Raises ValueError if it is malformed."""
        return typed

    def allowance(self, typed: str, role: str | None, settings: Any) -> tuple[str, str | None]:
        """The entry and role that `allow ENTRY --role ROLE` means. Raises ValueError as `entry_name` does."""
        return self.entry_name(typed, settings), role

    def entry_ref(self, entry: Entry) -> str | None:
        """The id by which a removal event names this live entry, if such events do not name the target."""
        return None

    def restated(self, stored: Entry) -> Entry:
        """An entry that an earlier version may have stored, as a read would give it now."""
        return stored

    def restated_name(self, stored: str) -> str:
        """The same for a key, a label or a role, so that holds, ownership and exceptions still apply."""
        return stored


class Reader(ABC):
    """Reads targets from a platform. It cannot write, and is all that `plan` and `import` are given."""

    @abstractmethod
    def observe(self, wanted: Sequence[Wanted], documents: Mapping[str, Document]) -> Iterator[Reading]:
        """One fresh reading per target, in the order given; nothing is reused from an earlier call.

        Read in bulk where the platform can, and otherwise lazily: the caller stops when its time is up.
        Yield `Unreadable` for a failure of one target, and raise `PlatformError` for one that affects all.
        `documents` is every valid document of the connection, by target id, and is costly to go through.
        """

    def observe_unless(
        self, wanted: Sequence[Wanted], documents: Mapping[str, Document], is_known: IsKnown
    ) -> Iterator[Reading | None]:
        """As `observe`, for a sweep. It may give None for a target whose stamp `is_known`."""
        return self.observe(wanted, documents)

    @abstractmethod
    def discover(self) -> Iterable[Found]:
        """Every target that a document could manage. It may reuse what `observe` last read."""

    def discover_from(
        self, cursor: dict[str, Any], kinds: Container[str] | None = None
    ) -> Iterable[Found | None]:
        """As `discover`, for a caller that works in slices. With `kinds`, other kinds may be left out.

        None marks a place where the caller may stop. `cursor` is JSON that starts empty and is updated in
        place; given again as it was at such a place, it makes the list go on from there.
        """
        return self.discover()

    def catch_alls(self) -> Iterable[CatchAll]:
        """For `import --catch-alls`. Plain `import` leaves out a discovered document that equals one."""
        return ()

    def needed_by(self, found: Sequence[Found]) -> Iterable[Found]:
        """The targets that `import` writes along with these, since their entries depend on them."""
        return ()

    def groups_of(self, names: PrincipalNames) -> Iterable[tuple[Principal, Principal]]:
        """For `who`: each named user with each group that lists no members, if the platform tells by user."""
        return ()

    def blind_spots(self) -> Iterable[BlindSpot]:
        """The kinds that discovery has so far had to leave out, for lack of a privilege or a version."""
        return ()

    @abstractmethod
    def checkup(self) -> Iterable[Check]:
        """For `doctor`: identity, privileges and the event feed. Reach, TLS and login raise as usual."""

    def poll(self, cursor: dict[str, Any]) -> Iterable[Hint]:
        """Hints for the audit events since `cursor`, which is JSON, starts empty and is updated in place."""
        return ()

    def watcher(self, name: str) -> Watcher[Any]:
        """One of `Platform.watchers`. `Platform.of` provides this."""
        raise KeyError(name)

    def lookups(self) -> Any:
        """What `Converter.ask` returns. With `Platform.of`, it is the connector."""
        return self

    def actor_name(self, actor: str) -> str | None:
        """A readable name for an event's actor, or None if that is us."""
        return actor


class Writer(ABC):
    """Makes changes on a platform. Only the reconcile function is given one."""

    @abstractmethod
    def steps(self, repair: Repair) -> Iterator[Step]:
        """Yields single writes, ordered so that no state between them allows what live and goal both deny.

        Between steps the engine checks the lease and the pause, and may stop for good. It reads back at the
        end, and after any error, so a write is never replayed here.
        """

    def intend(self, repair: Repair) -> None:  # noqa: B027
        """Called before `steps`, and makes no request. What it puts in `Link.notes` is stored first.

        So such a note outlives a crash. The steps may still never run.
        """

    def finish(self, observation: Observation) -> Iterator[Step]:
        """Follow-up writes for a target that is verified in sync, after a repair or a `recheck_in`."""
        return iter(())


def readable_actor(reader: Reader | None, actor: str) -> str | None:
    """`Reader.actor_name`, or the actor as the event gave it if the platform cannot be asked."""
    try:
        with adapter_errors():
            return reader.actor_name(actor) if reader else actor
    except PlatformError:
        return actor
