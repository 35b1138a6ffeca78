"""One trusted read of an account, and the look-up of names in it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from itertools import chain
from operator import attrgetter
from sys import intern
from types import MappingProxyType
from typing import Any, TypeVar

from grantkeeper.model.documents import Document
from grantkeeper.model.text import bulk_digest
from grantkeeper.platforms.names import NameIndex, looks_like_a_pattern
from grantkeeper.platforms.spacelift.client import NEEDS_ROOT_ADMIN, ErrorWithFix
from grantkeeper.platforms.spacelift.principal_types import (
    API_KEY,
    GROUP,
    LOGIN_GROUPS,
    PRINCIPAL_TYPES,
    PrincipalSort,
)

ROOT = "root"
SPACE_ADMIN = "space-admin"
ADMIN_ACTION = "SPACE_ADMIN"
USER_MANAGEMENT = "MANAGED_USERS"
NOT_ENFORCEABLE = "not_enforceable"
LEVELS = {"READ": "space-reader", "WRITE": "space-writer", "ADMIN": SPACE_ADMIN}
# A principal's bindings are kept as one text, since a quiet sweep only digests them.
_BETWEEN_IDS, _BETWEEN_BINDINGS = "\0", "\1"


@dataclass(eq=False, slots=True)
class Named:
    """A space, or a role under its slug."""

    id: str
    name: str
    reference: str = ""  # what a document calls it: the name if that finds it, and otherwise the id


@dataclass(eq=False, slots=True)
class SpaceliftPrincipal(Named):
    """A user, group, API key or stack, with the bindings that it holds."""

    type: str = "stack"
    spellings: tuple[str, ...] = ()
    can_log_in: bool = False  # an active user or group
    flagged_admin: bool = False
    teams: Sequence[str] = ()  # the names of a key's groups, or of those at a user's last login
    protection: str | None = None
    held: str = ""  # from `_packed`
    _bindings: dict[tuple[str, str], list[str]] | None = None

    @property
    def bindings(self) -> Mapping[tuple[str, str], list[str]]:
        """(space id, role id) -> binding ids, since a grant may be made twice. A quiet sweep needs few."""
        if self._bindings is None:
            self._bindings = {}
            for binding in filter(None, self.held.split(_BETWEEN_BINDINGS)):
                space_id, role_id, id = binding.split(_BETWEEN_IDS)
                # Interned, since a copy of these two for every binding would take much memory.
                self._bindings.setdefault((intern(space_id), intern(role_id)), []).append(id)
        return self._bindings


def binding_key(principal: SpaceliftPrincipal, space_id: str, role_id: str) -> str:
    return f"{principal.type}:{principal.id}/{space_id}/{role_id}"


def membership_key(group: SpaceliftPrincipal, key: SpaceliftPrincipal) -> str:
    return f"group:{group.id}/api_key:{key.id}"


def action_key(role_id: str, action: str) -> str:
    return f"role:{role_id}/{action}"


def written(reference: str, id: str) -> str:
    """What `import` calls something. A document may not hold a name that looks like a pattern."""
    return id if looks_like_a_pattern(reference) else reference


N = TypeVar("N", bound=Named)


class SpaceliftIndex(NameIndex[N]):
    """A name index that notes on each object what a document calls it."""

    def __init__(self, noun: str, things: Iterable[N], code: str = "") -> None:
        super().__init__(noun, things, code=code)
        for thing in self:
            thing.reference = self.reference(thing)


class SpaceliftRoleIndex(SpaceliftIndex[Named]):
    """Finds a role by its slug, its id or one of the levels READ, WRITE and ADMIN."""

    def matches(self, name: str) -> list[Named]:
        """`ADMIN` is always the system role. `admin` is ambiguous if a custom role has that slug."""
        if name in LEVELS:
            return super().matches(LEVELS[name])
        level = super().matches(LEVELS[name.upper()]) if name.upper() in LEVELS else []
        return level + (super().matches(name) or super().matches(name.lower()))


def require_enforceable(strategy: str) -> None:
    if strategy != USER_MANAGEMENT:
        raise ErrorWithFix(
            NOT_ENFORCEABLE,
            "login policies decide access on this account, so role bindings have no effect",
            "switch its access management strategy to user management",
        )


def require_root_admin(data: Any) -> None:
    if not data["root"] or data["root"]["accessLevel"] != "ADMIN":
        raise ErrorWithFix("not_root_admin", "our API key may not see every binding", NEEDS_ROOT_ADMIN)


def _packed(bindings: Iterable[tuple[str, str, str]]) -> str:
    """Takes each binding's space id, role id and own id, in any order of the bindings."""
    return _BETWEEN_BINDINGS.join(sorted(map(_BETWEEN_IDS.join, bindings)))


def _principal(type: PrincipalSort, row: Any) -> SpaceliftPrincipal:
    spellings = (row["name"], row.get("email"), row["id"], f"{type.word}:{row['name']}")
    if type is API_KEY:
        held = [(one["space"]["id"], one["role"]["id"], one["id"]) for one in row["bindings"]]
    else:
        held = [(one["space"]["id"], one["roleID"], one["id"]) for one in row["bindings"]]
    return SpaceliftPrincipal(
        row["id"],
        row["name"],
        type=type.word,
        spellings=tuple(filter(None, spellings)),
        can_log_in=row.get("status") == "ACTIVE",
        flagged_admin=bool(row.get("admin")) or row.get("rank") in ("ADMIN", "OWNER"),
        teams=sorted(row["teams"] if type is API_KEY else row.get(LOGIN_GROUPS) or ()),
        held=_packed(held),
    )


def admin_roles_in(roles: Any) -> set[str]:
    """The ids of the roles that make their holder the admin of a space, whatever they are called."""
    return {row["id"] for row in roles if ADMIN_ACTION in row["actions"] or row["slug"] == SPACE_ADMIN}


def stacks_in(roles: Any) -> list[SpaceliftPrincipal]:
    names: dict[str, str] = {}
    held = defaultdict(list)
    for role in roles:
        for binding in role.get("roleBindings", ()):
            if binding["__typename"] == "StackRoleBinding":
                names.setdefault(slug := binding["stackID"], binding["stackName"])
                held[slug].append((binding["space"]["id"], role["id"], binding["id"]))
    return [
        SpaceliftPrincipal(
            slug, name, slug, spellings=(slug, name), protection="held by a stack", held=_packed(held[slug])
        )
        for slug, name in names.items()
    ]


class Directory:
    """The spaces, roles and principals that one read found, and the connection's documents at that time."""

    known_ids: Mapping[str, str] = MappingProxyType({})  # by target; given where spaces are read

    def __init__(
        self, data: Any, own_key_id: str, documents: Mapping[str, Document], *, any_strategy: bool = False
    ) -> None:
        """`data` has the shape of the snapshot query, though it may list only some principals.

        With `any_strategy`, it also holds bindings that have no effect under login policies.
        """
        if not any_strategy:
            require_enforceable(data["authorizationScheme"])
        require_root_admin(data)
        self.strategy: str = data["authorizationScheme"]
        self.actions: dict[str, Sequence[str]] = {row["id"]: row["actions"] for row in data["roles"]}
        self.documents = documents
        self.spaces = SpaceliftIndex("space", (Named(row["id"], row["name"]) for row in data["spaces"]))
        self.roles = SpaceliftRoleIndex("role", (Named(row["id"], row["slug"]) for row in data["roles"]))
        # Thousands of bindings name the same few spaces and roles.
        self.find_space, self.find_role = cache(self.spaces.find), cache(self.roles.find)
        self.principals = {
            word: SpaceliftIndex(
                type.noun,
                (_principal(type, row) for row in data[f"{type.field}s"] if not row.get("deleted")),
                code="principal",
            )
            for word, type in PRINCIPAL_TYPES.items()
        }
        self._stacks = stacks_in(data["roles"])
        own_key = self.principals[API_KEY.word].by_id.get(own_key_id)
        admin_roles = self.roles.matches(SPACE_ADMIN)
        if own_key is None or not admin_roles or ROOT not in self.spaces.by_id:
            raise ErrorWithFix(
                "incomplete_read",
                "Spacelift's lists lack our own API key, the role `space-admin` or the space `root`, so they "
                "cannot be trusted",
                "use an organisation API key that may list API keys",
            )
        # Every account has a space with the id `root`, so the id of a system role tells accounts apart.
        self.instance = admin_roles[0].id
        self.admin_roles = admin_roles_in(data["roles"])
        self.system_roles = {row["id"] for row in data["roles"] if row["isSystem"]}
        self.own_key = own_key
        own_key.protection = "our own API key"
        for group in self.principals[GROUP.word]:
            if group.name in own_key.teams:
                group.protection = "a group of our own API key"

    def everyone(self) -> Iterator[SpaceliftPrincipal]:
        for index in self.principals.values():
            yield from index
        yield from self._stacks

    def root_admin_keys(self, principal: SpaceliftPrincipal) -> list[str]:
        """The keys of the bindings that make it an admin of `root`."""
        return [
            binding_key(principal, ROOT, role)
            for role in self.admin_roles
            # The first test spares nearly every principal the unpacking.
            if f"{ROOT}{_BETWEEN_IDS}{role}" in principal.held and (ROOT, role) in principal.bindings
        ]

    def has_admin_role(self, principal: SpaceliftPrincipal) -> bool:
        """Whether one of its own bindings makes it the admin of a space."""
        return any(role in self.admin_roles for _, role in principal.bindings)

    def space(self, space_id: str) -> Named:
        """A space or role that the lists leave out goes by its id, so that its bindings are still seen."""
        return self.spaces.by_id.get(space_id) or Named(space_id, space_id, space_id)

    def role(self, role_id: str) -> Named:
        return self.roles.by_id.get(role_id) or Named(role_id, role_id, role_id)

    @cached_property
    def stamp(self) -> str:
        """A digest of all that was read, in whatever order Spacelift has listed it."""
        plain = attrgetter(*(one.name for one in fields(SpaceliftPrincipal) if one.name != "_bindings"))
        principals = map(plain, sorted(self.everyone(), key=attrgetter("type", "id")))
        names = [sorted((one.id, one.name) for one in index) for index in (self.spaces, self.roles)]
        actions = sorted((role, sorted(actions)) for role, actions in self.actions.items())
        return bulk_digest(chain([self.strategy, names, actions, sorted(self.system_roles)], principals))

    @cached_property
    def own_roles(self) -> set[str]:
        """The ids of the roles that our key holds anywhere, itself or through a group."""
        groups = (group for group in self.principals[GROUP.word] if group.name in self.own_key.teams)
        return {role for who in (self.own_key, *groups) for _, role in who.bindings}

    @cached_property
    def actions_in_use(self) -> frozenset[str]:
        return frozenset(action for actions in self.actions.values() for action in actions)

    @cached_property
    def members(self) -> defaultdict[str, list[SpaceliftPrincipal]]:
        """A group's name -> the keys that name it, and the users who had it at their last login."""
        members = defaultdict(list)
        for principal in self.everyone():
            for team in set(principal.teams):
                members[team].append(principal)
        return members

    @cached_property
    def holders(self) -> defaultdict[str, list[tuple[SpaceliftPrincipal, str]]]:
        """Space id -> who holds which role id there."""
        holders = defaultdict(list)
        for principal in self.everyone():
            for space_id, role_id in principal.bindings:
                holders[space_id].append((principal, role_id))
        return holders
