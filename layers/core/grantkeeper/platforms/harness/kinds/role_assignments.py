"""`harness.role_assignments`: who has which role in one scope."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from pydantic import Field

from grantkeeper.model.contract import TEAM_MEMBER, CatchAll, Found, Kind, Observation, Wanted
from grantkeeper.model.entries import Entry, Nature, Principal
from grantkeeper.model.errors import NotResolved
from grantkeeper.model.findings import Finding, Flaw, Severity
from grantkeeper.model.text import glob
from grantkeeper.platforms.harness.administrators import (
    LAST_ADMIN,
    STAYS_AS_LAST,
    Administrator,
    administrators,
    ends_all,
    if_all_known,
)
from grantkeeper.platforms.harness.assignment_writes import NOT_A_MEMBER, AssignmentWrites, not_a_member
from grantkeeper.platforms.harness.bindings import (
    FILTER,
    WORDS,
    Assignment,
    Binding,
    PrincipalType,
    account_of,
    binding_of,
    compared_role,
    scope_of,
    scoped_holder,
    user_holder,
    user_ids,
    written_role,
)
from grantkeeper.platforms.harness.client import Json
from grantkeeper.platforms.harness.descendants import in_its_scope, label_below, read_below, target_at
from grantkeeper.platforms.harness.directory import Directory
from grantkeeper.platforms.harness.doctor import Privileges, Probes
from grantkeeper.platforms.harness.events import LEFT_SCOPE, SCOPE_TYPES, scope_named_by
from grantkeeper.platforms.harness.holdings import RoleHolding
from grantkeeper.platforms.harness.owner import OWN_ACCESS, PERHAPS_OURS
from grantkeeper.platforms.harness.protection import ASSIGNMENTS_KIND, live_entries
from grantkeeper.platforms.harness.read_ahead import ReadAhead
from grantkeeper.platforms.harness.scopes import (
    Level,
    Scope,
    ScopedDocument,
    misspelt_identifiers,
    out_of_reach,
    path_of,
    scope_fields,
    scope_in_envelope,
)
from grantkeeper.platforms.names import declared_twice
from grantkeeper.platforms.sets import Listing

# The level of a built-in role, alone or before the resource group of a key or a label.
_BUILT_IN_LEVEL = re.compile(r"(?<![^:])account\.(?=_[^:]*(:[^:]*)?$)")


class RoleAssignmentsDocument(ScopedDocument):
    """The role assignments of the account, an organization or a project."""

    descendants: bool = Field(
        False, description="Also govern the scopes below: what no document declares there is drift."
    )
    assignments: tuple[Assignment, ...]


class RoleAssignmentsKind(Kind[RoleAssignmentsDocument]):
    """How assignments are spelt, and which goals would lock someone out."""

    name = ASSIGNMENTS_KIND
    model = RoleAssignmentsDocument
    has_principals = True
    slow_catch_all = True
    team_fields = {"assignments": {"principal": {"type": "USER", "identifier": TEAM_MEMBER}}}

    def target_name(self, document: RoleAssignmentsDocument) -> str:
        return path_of(document.scope)

    def is_catch_all(self, document: RoleAssignmentsDocument) -> bool:
        return document.descendants

    def is_apart(self, catch_all: str, other: str) -> bool:
        """Only the assignments in another organization are."""
        ours, theirs = (one.casefold().split("/")[:3] for one in (catch_all, other))
        in_organizations = len(ours) == len(theirs) == 3 and ours[:2] == theirs[:2]
        return in_organizations and not glob(theirs[2], ours[2])

    def export(self, observation: Observation, entries: Sequence[Entry]) -> Json:
        scope, assignments = observation.document.scope, []
        for entry in sorted(entries, key=lambda entry: entry.label):
            if entry.detail.get("repeats") or "scope" in entry.detail:
                continue
            live = entry.detail["principal"]
            principal = {"type": live["type"], "identifier": entry.detail["email"] or live["identifier"]}
            if live.get("scopeLevel") not in (None, Level.of(scope)):
                principal["scope_level"] = live["scopeLevel"]
            given = {name: value for name, value in entry.value.items() if value}
            assignments.append({"principal": principal, **given, "role": written_role(entry)})
        return {**scope_fields(scope), "assignments": assignments}

    def flaws(self, document: RoleAssignmentsDocument, settings: Any) -> Iterator[Flaw]:
        scope = document.scope
        bindings = [Binding.declared(scope, assignment) for assignment in document.assignments]
        yield from misspelt_identifiers(document)
        yield from declared_twice("assignments", ((binding, binding.spelt()) for binding in bindings))
        if document.descendants and document.project:
            yield Flaw(("descendants",), "a project has no scopes below it; remove `descendants`")
        elif document.descendants and not document.authoritative:
            message = "without `authoritative: true`, what `descendants` finds is only listed"
            yield Flaw(("descendants",), message, warning=True)
        for index, assignment in enumerate(document.assignments):
            where, level = ("assignments", index), assignment.principal.scope_level
            if level and level.depth > len(scope):
                message = f"a principal of a {level} cannot hold a role in the {Level.of(scope)} above it"
                yield Flaw(
                    (*where, "principal", "scope_level"), f"{message}; move it to that scope's document"
                )
            if why := out_of_reach(scope, assignment.role):
                yield Flaw((*where, "role"), why)
            if assignment.expires and assignment.disabled:
                yield Flaw((*where, "expires"), "a disabled assignment grants nothing; remove `expires`")

    def entry_name(self, typed: str, settings: Any) -> str:
        parts = typed.split(":")
        if len(parts) < 4 or parts[0].casefold() not in WORDS.values():
            raise ValueError(
                f"`{typed}` is not an assignment; write `user:EMAIL:ROLE:RESOURCE_GROUP`, "
                "or begin with `group:` or `service_account:`"
            )
        return typed

    def grant_id(self, observation: Observation, entry: Entry) -> str:
        """Below a catch-all, the key begins with the path that ends that scope's platform id."""
        if "scope" in entry.detail:
            return f"{account_of(observation)}:{entry.key}"
        return super().grant_id(observation, entry)

    def also_shown_on(self, observation: Observation, entry: Entry) -> Iterator[tuple[str, str, str]]:
        scope = scope_of(observation, entry)
        label = entry.label.removesuffix(label_below("", path_of(scope)))
        for depth in range(len(scope) + 1):
            shown = label if depth == len(scope) else label_below(label, path_of(scope))
            yield self.word, f"{account_of(observation)}:{path_of(scope[:depth])}", shown

    def declared_below(self, observation: Observation, entry: Entry) -> tuple[Found, Entry] | None:
        if "scope" not in entry.detail:
            return None
        scope = scope_of(observation, entry)
        id = f"{account_of(observation)}:{path_of(scope)}"
        return Found.of(self, id, assignments=(), **scope_fields(scope)), in_its_scope(entry)

    def holder(self, observation: Observation, entry: Entry) -> Principal:
        binding = binding_of(observation, entry)
        if binding.type == PrincipalType.USER:
            return user_holder(binding.identifier, entry.detail["email"])
        return scoped_holder(binding.type, binding.home, binding.identifier)

    def why_it_stays(self, observation: Observation, entry: Entry) -> str | None:
        present, held = observation.context.administrators, binding_of(observation, entry)
        is_last = any(one.binding == held for one in present) and ends_all(
            present, lambda one: one.is_through(held.type, held.identifier) or one.user == held.identifier
        )
        return STAYS_AS_LAST if is_last and not entry.protection else None

    def restated(self, stored: Entry) -> Entry:
        """The first release kept the level of a built-in role."""
        role, name = stored.value["role"], self.restated_name
        if role == compared_role(role):
            return stored
        return replace(
            stored,
            key=name(stored.key),
            label=name(stored.label),
            value=stored.value | {"role": compared_role(role)},
            detail=stored.detail | {"role": role},
            aliases=(stored.label,),
        )

    def restated_name(self, stored: str) -> str:
        return _BUILT_IN_LEVEL.sub("", stored)

    def findings(self, observation: Observation, goal: Sequence[Entry]) -> Iterator[Finding]:
        ours = {e.key for e in observation.live if e.protection == OWN_ACCESS and e.nature is Nature.GRANT}
        for entry in observation.declared:
            if entry.key in ours and (entry.expires or entry.nature is not Nature.GRANT):
                message = f"`{entry.label}` is our own access; remove its `disabled` or `expires`"
                yield Finding("lockout", message, Severity.REFUSAL, (entry.label,))
        if observation.document.scope:
            return
        present, successors = observation.context.administrators, observation.context.successors
        staying = {
            binding_of(observation, e) for e in goal if e.nature is Nature.GRANT and "scope" not in e.detail
        }
        if staying.isdisjoint(successors) and ends_all(present, lambda one: one.binding not in staying):
            yield LAST_ADMIN
        elif _has_human_admin(observation.live) and not _has_human_admin(goal):
            message = (
                "no user or group would be left as `_account_admin`; declare one, or no person can get in"
            )
            yield Finding("no_human_admin", message, Severity.NOTE)


def _has_human_admin(entries: Sequence[Entry]) -> bool:
    return any(
        entry.nature is Nature.GRANT
        and entry.value["role"] == "_account_admin"
        and "scope" not in entry.detail
        and entry.detail["principal"]["type"] != PrincipalType.SERVICE_ACCOUNT
        for entry in entries
    )


def _successors(seen: Observation, directory: Directory) -> set[Binding]:
    declared = (binding_of(seen, entry) for entry in seen.declared if entry.nature is Nature.GRANT)
    holdings = (
        RoleHolding(one, False, directory.holdings.permissions((), one.role), "", False) for one in declared
    )
    return {one.binding for one in administrators(directory, holdings) if one.user}


class _Context(NamedTuple):
    scope: Scope
    live: set[Binding]
    directory: Directory
    outsiders: set[str]  # the ids of declared users who are no members of the scope
    administrators: Set[Administrator]  # empty below the account, or if a group cannot be read
    is_from_batch: bool  # it was read with other scopes
    successors: Set[Binding] = frozenset()  # the declared assignments that make one


class RoleAssignmentsHandler(AssignmentWrites):
    """Reads a scope's assignments, and with `descendants` those below it."""

    kind = RoleAssignmentsKind()
    field = "assignments"
    privileges = Privileges("descendants", read=("core_organization_view", "core_project_view"))
    # Deleting one of these, or leaving a scope, takes assignments along, perhaps with no event of their own.
    audit_resources = ("USER_GROUP", "SERVICE_ACCOUNT", "ROLE", "RESOURCE_GROUP", *SCOPE_TYPES)
    audit_actions = (
        *(f"ROLE_ASSIGNMENT_{verb}" for verb in ("CREATED", "UPDATED", "DELETED")),
        *("ADD_COLLABORATOR", LEFT_SCOPE),
    )
    _ahead: ReadAhead | None = None  # of the latest read

    def listing(self, wanted: Wanted, directory: Directory) -> Listing:
        document: RoleAssignmentsDocument = wanted.document
        scope = document.scope
        if self._ahead is None or self._ahead.directory is not directory:
            self._ahead = ReadAhead(directory)
        from_batch = self._ahead.confirmed(document)
        holdings = from_batch or directory.holdings.read_alone(scope)
        if not holdings:
            self.client.require_scope(scope)
        bindings = [one.binding for one in holdings]
        declared = [Binding.declared(scope, assignment) for assignment in document.assignments]
        outsiders = directory.declared_outsiders(document, user_ids(bindings), user_ids(declared))
        self._ahead.note(document, holdings)
        entries = live_entries(
            holdings, directory.admins_among(holdings), {binding.spelt() for binding in declared}, directory
        )
        present = if_all_known(administrators(directory, () if scope else holdings))
        context = _Context(scope, set(bindings), directory, outsiders, present, bool(from_batch))
        return Listing(self.client.platform_id(scope), entries, context)

    def resolve(self, item: Assignment, listing: Listing) -> Entry:
        scope, live, directory, outsiders, *_ = listing.context
        binding = Binding.declared(scope, item)
        if binding.type == PrincipalType.USER:
            given = binding.identifier
            binding = replace(binding, identifier=directory.user_ids.get(given, given))
            if (
                self.client.offers_emails
                and binding.identifier not in directory.emails
                and binding not in live
            ):
                message = f"the account has no user `{given}`; invite them, or correct the document"
                raise NotResolved("unknown_principal", message)
            if binding.identifier in outsiders and not item.has_expired(self.client.link.clock.now()):
                label = binding.spelt(directory.emails[binding.identifier])
                raise NotResolved(NOT_A_MEMBER, not_a_member(scope, label), entries=(label,))
        return binding.entry(directory.emails, disabled=item.disabled, expires=item.expires_at)

    def declared_again(self, entry: Entry) -> Finding:
        message = f"`{entry.label}` is declared both by email and by id; remove one"
        return Finding("declared_twice", message, Severity.REFUSAL, (entry.label,))

    def observe(self, wanted: Wanted, directory: Directory) -> Observation:
        seen = super().observe(wanted, directory)
        if seen.context.administrators:
            seen = replace(seen, context=seen.context._replace(successors=_successors(seen, directory)))
        if wanted.document.descendants:
            below = read_below(wanted.document, directory, wanted.known_ids)
            seen = replace(seen, live=[*seen.live, *below.entries], skipped=below.skipped)
        # An assignment that is declared twice did resolve, so no live one is held as its misspelling.
        findings = [finding for finding in seen.unresolved if finding.code == "declared_twice"]
        # One for a non-member is spelt right too, but an incumbent that it replaces must wait for it.
        unresolved = [
            replace(finding, severity=Severity.DRIFT) if finding.code == NOT_A_MEMBER else finding
            for finding in seen.unresolved
            if finding not in findings
        ]
        doubtful = {entry.key for entry in seen.live if entry.protection == PERHAPS_OURS}
        if wanted.document.authoritative and doubtful - {entry.key for entry in seen.declared}:
            message = (
                "Harness does not say who owns our token, or which groups they are in, so every assignment "
                "that may be ours is protected; use a service account's token, and name it as "
                "`service_account` in the settings"
            )
            findings.append(Finding("own_access_unknown", message, Severity.DRIFT))
        return replace(seen, unresolved=unresolved, findings=findings)

    def discover_in(self, scope: Scope, cursor: Json) -> Iterator[Found]:
        yield self.found(scope, self.client.platform_id(scope), assignments=())

    def catch_alls(self) -> Iterator[CatchAll]:
        found = self.found((), self.client.platform_id(()), descendants=True, assignments=())
        yield CatchAll(found, "role assignments in new organizations and projects")

    def targets_of(self, event: Json) -> Iterator[str]:
        action, resource = event.get("action"), event["resource"]
        if resource["type"] in SCOPE_TYPES:  # its creator may become its admin with no event of its own
            yield target_at(scope_named_by(event))
            return
        if action == LEFT_SCOPE or (action == "DELETE" and resource["type"] in self.audit_resources):
            endings = ["", "/*"]
        else:  # an assignment's event has its principal as the resource
            endings = [""] if action in self.audit_actions else []
        for ending in endings:
            yield target_at(scope_in_envelope(event["resourceScope"])) + ending

    def probes(self) -> Probes:
        page = partial(self.client.page, FILTER, ())
        return {
            f"{type} assignments": partial(page, {"principalTypeFilter": [type]}) for type in PrincipalType
        }
