"""Reads the assignments of one scope or of many, and judges which of them make an admin."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from grantkeeper.model.errors import LoginRefused, PlatformError, Throttled, adapter_errors
from grantkeeper.model.watch import CannotSee
from grantkeeper.platforms.harness.bindings import Binding, PrincipalType, assignment_rows
from grantkeeper.platforms.harness.client import (
    ASSIGNMENTS_ACROSS,
    PAGE_SIZE,
    ROLES,
    Client,
    Json,
    RequestRefused,
)
from grantkeeper.platforms.harness.scope_tree import BATCH, ScopeTree, grant
from grantkeeper.platforms.harness.scopes import Level, Scope, dereference, scope_in_envelope
from grantkeeper.platforms.paging import all_pages

MOST_ROWS = 5 * PAGE_SIZE  # of a read across scopes, so that it fits in a slice
MOST_ROWS_BELOW = 100 * PAGE_SIZE  # for one type of principal in a scope and all below it
MOST_READ_ALONE = 50  # scopes, where the server has no read across them
VIEW_PERMISSIONS = ("core_user_view", "core_usergroup_view", "core_serviceaccount_view")
VIEW_ASSIGNMENTS = grant(*VIEW_PERMISSIONS)
RETRY_SECONDS = 3600  # after a read across scopes has failed

_RETRY_AT = "across_scopes_retry_at"  # in the link's warm values
_BUILT_IN = "built_in_roles"  # there too
_ACCESS_RESOURCES = (
    *("role", "resourcegroup", "user", "usergroup", "serviceaccount", "authsetting"),
    *("governancePolicy", "governancePolicySets"),
)
_HARMLESS_VERBS = ("view", "list", "evaluate")


def changes_access(permission: str) -> bool:
    """Whether it can change roles, assignments, members, policies or keys. An unknown verb is taken to."""
    resource, _, verb = permission.removeprefix("core_").partition("_")
    return resource in _ACCESS_RESOURCES and verb not in _HARMLESS_VERBS


class TooManyRows(PlatformError):
    """A read across scopes would not fit in a slice."""

    def __init__(self) -> None:
        super().__init__("too_many_rows", "there are too many assignments to read at once")


@dataclass(frozen=True)
class RoleHolding:
    """One assignment."""

    binding: Binding
    disabled: bool
    permissions: Sequence[str] | None  # its role's; None if they cannot be read
    id: str  # the handle for deleting it
    managed: bool
    email: str | None = None

    @property
    def is_admin(self) -> bool:
        """By its role alone. `Directory.admins_among` looks at the resource group too."""
        if self.disabled:
            return False
        if self.permissions is None:
            return self.binding.role.casefold().endswith("admin")
        return any(map(changes_access, self.permissions))


class Holdings:
    """Lasts for one read, or one pass of the watch. It reads across scopes where it can."""

    def __init__(self, client: Client, tree: ScopeTree) -> None:
        self._client, self._tree = client, tree
        self._across: dict[Scope, list[Json]] = {}
        self._holdings: dict[Scope, list[RoleHolding]] = {}
        self._roles: dict[Scope, list[Json]] = {}
        self._below: dict[tuple[Scope, PrincipalType], list[RoleHolding]] = {}
        self._hidden_roles: set[Scope] = set()
        self._batch = BATCH

    def at(self, scope: Scope) -> list[RoleHolding]:
        """For the watch, which asks for one scope after another."""
        if scope not in self._holdings:
            if scope not in self._across:
                self._read_across(scope)
            found = [holding_of(scope, row) for row in self._across[scope]]
            # No rows may mean that the server has mistaken the filter, so the plain read has the last word.
            whole = [one for one in found if one] if found and all(found) else self._read_for_watch(scope)
            self._holdings[scope] = whole
        return self._holdings[scope]

    def roles(self, scope: Scope) -> list[Json]:
        """The scope's custom roles, and the built-in ones."""
        if scope not in self._roles:
            self._roles[scope] = self._client.pages(
                ROLES, scope, None, lambda row: (str(row.get("scope")), row["role"]["identifier"]), "roles"
            )
        return self._roles[scope]

    def permissions(self, scope: Scope, role: str) -> Sequence[str] | None:
        """A built-in role is the same in every scope, so it is read once."""
        built_in = self._client.link.warm.setdefault(_BUILT_IN, {})
        if role in built_in:
            return list(built_in[role])
        depth, identifier = dereference(scope, role)
        for row in self._readable_roles(scope[:depth]):
            if row["role"]["identifier"] == identifier:
                permissions = list(row["role"].get("permissions") or ())
                built_in |= {role: permissions} if row.get("harnessManaged") else {}
                return permissions
        return None

    def read_alone(self, scope: Scope, types: Iterable[PrincipalType] = PrincipalType) -> list[RoleHolding]:
        """By the plain read of one scope."""
        rows = [(row["roleAssignment"], row) for row in assignment_rows(self._client, scope, types)]
        bindings = [Binding.live(scope, inner) for inner, _ in rows]
        permissions = {role: self.permissions(scope, role) for role in sorted({b.role for b in bindings})}
        return [
            RoleHolding(
                binding,
                bool(inner.get("disabled")),
                permissions[binding.role],
                inner["identifier"],
                bool(row.get("harnessManaged") or inner.get("managed")),
            )
            for binding, (inner, row) in zip(bindings, rows, strict=True)
        ]

    def within(self, top: Scope, type: PrincipalType) -> list[RoleHolding]:
        """Those of one type of principal in the scope and below it. Raises `TooManyRows`."""
        if (top, type) not in self._below:
            is_project = Level.of(top) is Level.PROJECT
            rows = None if is_project else self.rows_across(top, None, [type], MOST_ROWS_BELOW)
            found = None if rows is None else [holding_of(scope_in_envelope(r["scope"]), r) for r in rows]
            if found is None or not all(found):
                scopes = [top, *self._tree.below(top)]
                if len(scopes) > MOST_READ_ALONE:
                    raise TooManyRows
                found = [one for scope in scopes for one in self.read_alone(scope, [type])]
            self._below[top, type] = [one for one in found if one and one.binding.scope[: len(top)] == top]
        return self._below[top, type]

    def rows_across(
        self, top: Scope, scopes: Sequence[Scope] | None, types: Iterable[PrincipalType], most: int
    ) -> list[Json] | None:
        """The rows of these scopes, or of `top` and all below it. None if the server cannot do that.

        It may give rows of other scopes too. Raises `TooManyRows` if one type has more than `most`.
        """
        link = self._client.link
        if link.clock.now() < link.warm.get(_RETRY_AT, 0):
            return None
        try:
            with adapter_errors():
                return self.fetch_across(top, scopes, types, most)
        except (LoginRefused, Throttled, TooManyRows):
            raise
        except PlatformError:
            link.warm[_RETRY_AT] = link.clock.now() + RETRY_SECONDS
            return None

    def fetch_across(
        self, top: Scope, scopes: Sequence[Scope] | None, types: Iterable[PrincipalType], most: int
    ) -> list[Json]:
        """As `rows_across`, but it always asks, and raises whatever goes wrong."""
        reach = "EXCLUDING_CHILD_SCOPES" if scopes else "INCLUDING_CHILD_SCOPES"
        filters = [self._client.envelope_scope(at) | {"filter": reach} for at in scopes or [top]]
        return [row for type in types for row in self._rows(top, filters, type, most)]

    def _read_across(self, scope: Scope) -> None:
        """The first scope of a pass is read by itself, since an event asks for no other."""
        scopes = self._tree.batch(scope, self._batch) if self._across else [scope]
        self._across[scope] = []
        try:
            rows = self.rows_across((), scopes, PrincipalType, MOST_ROWS)
        except TooManyRows:
            self._batch = max(self._batch // 4, 1)
            return
        if rows is not None:
            self._across |= by_scope(rows, scopes)

    def _rows(self, top: Scope, filters: Sequence[Json], type: PrincipalType, most: int) -> Iterable[Json]:
        """One type at a time, since a mixed list silently leaves out the types that we may not view."""
        body = {"scopeFilters": filters, "principalTypeFilter": [type]}

        def fetch(index: int, _: int) -> tuple[list[Json], int]:
            rows, total = self._client.page(ASSIGNMENTS_ACROSS, top, body, index)
            if total > most:
                raise TooManyRows
            return rows, total

        rows = all_pages(
            fetch, lambda row: (scope_in_envelope(row["scope"]), row["identifier"]), "assignments"
        )
        return (row for row in rows if row["principal"]["type"] == type)

    def _read_for_watch(self, scope: Scope) -> list[RoleHolding]:
        try:
            return self.read_alone(scope)
        except RequestRefused as error:
            if error.code != "forbidden":
                raise
            raise CannotSee(str(error), VIEW_ASSIGNMENTS) from None  # whichever watcher has asked

    def _readable_roles(self, scope: Scope) -> list[Json]:
        """The watcher of roles shows a refusal as a blind spot."""
        if scope not in self._hidden_roles:
            with suppress(RequestRefused):
                return self.roles(scope)
            self._hidden_roles.add(scope)
        return []


def by_scope(rows: Iterable[Json], scopes: Iterable[Scope]) -> dict[Scope, list[Json]]:
    """The rows of a read across scopes, without those of other scopes."""
    found: dict[Scope, list[Json]] = {scope: [] for scope in scopes}
    for row in rows:
        found.get(scope_in_envelope(row["scope"]), []).append(row)
    return found


def holding_of(scope: Scope, row: Json) -> RoleHolding | None:
    """None if the row says too little to give the key that a repair gives the assignment."""
    role, home = (row.get("role") or {}).get("role"), (row.get("role") or {}).get("scope")
    if not (role and row.get("resourceGroup")):
        return None
    if not home and len(scope) == 2 and role["identifier"].startswith("_organization_"):
        return None
    plain = {
        "principal": row["principal"],
        "roleIdentifier": role["identifier"],
        "roleReference": {"scopeLevel": Level.of(scope_in_envelope(home))} if home else None,
        "resourceGroupIdentifier": row["resourceGroup"]["identifier"],
    }
    email = row["principal"].get("email") if row["principal"]["type"] == PrincipalType.USER else None
    disabled, managed = bool(row.get("disabled")), bool(row.get("harnessManaged"))
    binding = Binding.live(scope, plain)
    return RoleHolding(binding, disabled, role.get("permissions"), row["identifier"], managed, email)
