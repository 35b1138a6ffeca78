"""Looks up what documents refer to: users, groups, permissions and policies."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from functools import cached_property
from typing import Any

from grantkeeper.model.contract import Wanted
from grantkeeper.model.documents import Document
from grantkeeper.model.findings import Finding
from grantkeeper.model.text import closest
from grantkeeper.platforms.harness.bindings import Binding, PrincipalType
from grantkeeper.platforms.harness.client import GROUPS, PERMISSIONS, POLICIES, Client, Json, RequestRefused
from grantkeeper.platforms.harness.holdings import Holdings, RoleHolding, changes_access
from grantkeeper.platforms.harness.owner import TokenOwner, token_owner
from grantkeeper.platforms.harness.resource_groups import ResourceGroups, holds_everything
from grantkeeper.platforms.harness.scope_tree import ScopeTree
from grantkeeper.platforms.harness.scopes import (
    Level,
    Scope,
    ScopedDocument,
    dereference,
    path_of,
    reference,
    scope_of_row,
)

# Above this many policies of one scope, listing them is taken to be cheaper than asking for each.
_SINGLE_LOOKUPS = 5
# The resource groups of more scopes than this are not looked up for one target, at a request each.
_MOST_SCOPES_LOOKED_UP = 3
EVERYONE = tuple(f"_{level}_all_users" for level in Level)


class Directory:
    """Remembers the answers to lookups, and so lasts for one read or one repair."""

    def __init__(
        self, client: Client, documents: Mapping[str, Document], wanted: Sequence[Wanted] = ()
    ) -> None:
        self.emails: dict[str, str] = {}  # by user id
        self.user_ids: dict[str, str] = {}  # by email
        self.client, self.documents, self.wanted = client, documents, wanted
        self.tree = ScopeTree(client)
        self.holdings = Holdings(client, self.tree)
        self.resource_groups = ResourceGroups(client)
        self._permissions: dict[Level, dict[str, Json]] = {}
        self._by_kind: dict[str, list[Any]] = {}
        self._groups: dict[tuple[Scope, str], Json | None] = {}
        self._listed: dict[Scope, set[str]] = {}
        self._asked: dict[tuple[Scope, str], bool] = {}

    @cached_property
    def owner(self) -> TokenOwner:
        return token_owner(self.client)

    @cached_property
    def account_holdings(self) -> list[RoleHolding]:
        """The account's own assignments to users and groups."""
        return self.holdings.read_alone((), (PrincipalType.USER, PrincipalType.USER_GROUP))

    def documents_of(self, kind: str) -> list[Any]:
        """The connection's valid documents of one kind."""
        if kind not in self._by_kind:
            self._by_kind[kind] = [one for one in self.documents.values() if one.kind == kind]
        return self._by_kind[kind]

    def look_up_users(self, names: Set[str]) -> None:
        """Adds those of these ids and emails that exist to `emails` and `user_ids`."""
        self._find_users(
            {name for name in names if name not in self.emails and name not in self.user_ids}, ()
        )

    def declared_outsiders(self, document: ScopedDocument, live: Set[str], declared: Set[str]) -> set[str]:
        """Looks up a target's users. Returns the ids of the declared ones who are no members of its scope."""
        self.look_up_users(live)
        new = {name for name in declared if self.user_ids.get(name, name) not in live}
        outsiders = self._outsiders(document.scope, new)
        patterns = (*document.ignore, *self.client.link.settings.protect)
        needed = min((text for text in (*declared, *patterns) if "@" in text), default=None)
        if (live or declared) and needed and not self.client.offers_emails:
            message = f"this server does not look up emails; write the user's id in place of `{needed}`"
            raise RequestRefused("no_email_lookup", message)
        return outsiders

    def _outsiders(self, scope: Scope, names: Set[str]) -> set[str]:
        """As `look_up_users`. Returns the ids of those who are in the account but no members of the scope."""
        members = None
        with suppress(RequestRefused):  # then only a write can tell
            members = self._find_users(names, scope) if scope else None
        self.look_up_users(names)
        ids = {self.user_ids.get(name, name) for name in names}
        return set() if members is None else {id for id in ids - members if id in self.emails}

    def _find_users(self, names: Set[str], scope: Scope) -> set[str]:
        emails = {name for name in names if "@" in name}
        found = self.client.emails("identifiers", names - emails, scope)
        found |= self.client.emails("emails", emails, scope)
        self.emails |= found
        self.user_ids |= {email: id for id, email in found.items()}
        return set(found)

    def owner_is_in(self, home: Scope, group: str) -> bool | None:
        """Whether our token's owner is a member. None if Harness does not list the group's members."""
        if group in EVERYONE:
            return True
        members = (self.group(home, group) or {}).get("users")
        return None if members is None else not self.owner.identifiers.isdisjoint(members)

    def group(self, home: Scope, identifier: str) -> Json | None:
        if (home, identifier) not in self._groups:
            self._groups[home, identifier] = self.client.get(GROUPS, home, identifier)
        return self._groups[home, identifier]

    def admins_among(self, holdings: Iterable[RoleHolding]) -> set[Binding]:
        """Those whose role can change access, unless the resource group is known to hold none of that."""
        by_role = [one for one in holdings if one.is_admin]
        limited = {one.binding.scope for one in by_role if not holds_everything(one.binding)}
        return {
            one.binding
            for one in by_role
            if len(limited) > _MOST_SCOPES_LOOKED_UP
            or one.permissions is None
            or any(
                self.resource_groups.may_reach(one.binding, p)
                for p in filter(changes_access, one.permissions)
            )
        }

    def permissions(self, scope: Scope) -> dict[str, Json]:
        """By identifier, those that Harness knows for a role at the scope's level."""
        if (level := Level.of(scope)) not in self._permissions:
            rows = (row["permission"] for row in self.client.unpaged(PERMISSIONS, scope))
            self._permissions[level] = {row["identifier"]: row for row in rows}
        return self._permissions[level]

    def missing_policies(self, scope: Scope, references: Iterable[str]) -> dict[str, Finding]:
        """A finding, by reference, for each policy that does not exist."""
        policies = {text: dereference(scope, text) for text in references}
        for depth, count in Counter(depth for depth, _ in policies.values()).items():
            if count > _SINGLE_LOOKUPS:
                self._policies(scope[:depth])
        return {
            key: self._unknown_policy(scope, depth, identifier)
            for key, (depth, identifier) in policies.items()
            if not self._policy_exists(scope[:depth], identifier)
        }

    def _policies(self, home: Scope) -> set[str]:
        if home not in self._listed:
            rows = self.client.governance_list(POLICIES, home, excludeRegoFromResponse="true")
            self._listed[home] = {row["identifier"] for row in rows}
        return self._listed[home]

    def _policy_exists(self, home: Scope, identifier: str) -> bool:
        if home in self._listed:
            return identifier in self._listed[home]
        if (home, identifier) not in self._asked:
            row = self.client.get(POLICIES, home, identifier, show_summary="true")
            found = row is not None and (scope_of_row(row), row["identifier"]) == (home, identifier)
            self._asked[home, identifier] = found
        return self._asked[home, identifier]

    def _unknown_policy(self, scope: Scope, depth: int, identifier: str) -> Finding:
        text = reference(scope, depth, identifier)
        try:
            visible = {
                reference(scope, at, name): name
                for at in range(len(scope) + 1)
                for name in self._policies(scope[:at])
            }
        except RequestRefused:  # we may not list a parent's policies, which costs only the suggestion
            visible = {}
        guess = closest(next((known for known, name in visible.items() if name == identifier), text), visible)
        advice = f"did you mean `{guess}`?" if guess else "create it first, or correct the document"
        message = f"there is no policy `{identifier}` in {path_of(scope[:depth])}; {advice}"
        return Finding("unknown_policy", message, entries=(text, guess) if guess else (text,))
