"""Who has which role, in every scope."""

from collections.abc import Iterable, Iterator, Sequence

from grantkeeper.model.entries import Nature
from grantkeeper.model.watch import Fact
from grantkeeper.platforms.harness.bindings import PrincipalType
from grantkeeper.platforms.harness.client import Json
from grantkeeper.platforms.harness.events import SCOPE_TYPES, is_about_assignment, scope_named_by
from grantkeeper.platforms.harness.holdings import VIEW_ASSIGNMENTS, RoleHolding
from grantkeeper.platforms.harness.scopes import Level, Scope, path_of, scope_in_envelope
from grantkeeper.platforms.harness.watchers.base import ScopeWatcher

# These take assignments along.
_CASCADES = {("DELETE", type) for type in ("USER_GROUP", "SERVICE_ACCOUNT", "RESOURCE_GROUP")}


def admin_groups(holdings: Iterable[RoleHolding]) -> dict[tuple[Scope, str], str]:
    """By each group's own scope and identifier, an admin role that it holds."""
    return {
        (one.binding.home, one.binding.identifier): one.binding.role
        for one in holdings
        if one.is_admin and one.binding.type == PrincipalType.USER_GROUP
    }


class AssignmentsWatcher(ScopeWatcher):
    """An admin's assignment is privileged, and so is each of ours.

    A scope's note has the admin role there of each group of a higher scope. Finding those anew for each read
    of a group would take the assignments of every scope below it.
    """

    name = "assignments"
    what = "role assignments"
    needs = VIEW_ASSIGNMENTS
    # A new scope's creator may become its admin with no event of its own.
    audit_resources = SCOPE_TYPES

    @classmethod
    def parts_of(cls, event: Json) -> Iterable[str]:
        scope, resource, action = (
            scope_in_envelope(event["resourceScope"]),
            event["resource"],
            event["action"],
        )
        if resource["type"] in cls.audit_resources:
            yield path_of(scope_named_by(event))
        elif (
            is_about_assignment(event)
            or action.endswith("_COLLABORATOR")
            or resource["type"] == "ROLE"
            or (action, resource["type"]) in _CASCADES
        ):
            yield path_of(scope)

    def read_scope(self, scope: Scope) -> Iterator[Fact]:
        holdings, place = self.holdings.at(scope), self.client.platform_id(scope)
        self._note_admin_groups(scope, holdings)
        unnamed = [one for one in holdings if one.binding.type == PrincipalType.USER and not one.email]
        emails = self.emails(
            {one.binding.identifier for one in unnamed if one.is_admin},
            {one.binding.identifier for one in unnamed},
        )
        # Should Harness hold two rows for one binding, the one that grants comes last and counts.
        for one in sorted(holdings, key=lambda one: not one.disabled):
            binding, is_ours = one.binding, self.is_ours(one.binding)
            state = ", disabled" if one.disabled else ""
            who = binding.spelt(one.email or emails.get(binding.identifier)).split(":")
            yield Fact(
                f"{place} {binding.spelt()}",
                f"role_assignments/{path_of(scope)}",
                f"{'our own ' if is_ours else ''}{who[0].replace('_', ' ')} `{who[1]}` has `{binding.role}` "
                f"on `{binding.resource_group}` in the {Level.of(scope)}{state}",
                one.disabled,
                Nature.SETTING if is_ours else Nature.GRANT,
                is_ours or one.is_admin,
                (place,),
            )

    def _note_admin_groups(self, scope: Scope, holdings: Sequence[RoleHolding]) -> None:
        self.notes.pop(path_of(scope), None)
        if above := {
            path_of(at, id): role for (at, id), role in admin_groups(holdings).items() if at != scope
        }:
            self.notes[path_of(scope)] = above
