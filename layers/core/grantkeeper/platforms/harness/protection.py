"""Which assignments no repair may take away."""

from collections.abc import Iterable, Set
from dataclasses import replace

from grantkeeper.model.entries import Entry
from grantkeeper.platforms.harness.bindings import Binding, PrincipalType
from grantkeeper.platforms.harness.directory import Directory
from grantkeeper.platforms.harness.holdings import RoleHolding
from grantkeeper.platforms.harness.owner import OWN_ACCESS, PERHAPS_OURS
from grantkeeper.platforms.harness.scopes import Level

ASSIGNMENTS_KIND = "harness.role_assignments"

_ORGANIZATION_VIEWER = ("_organization_viewer", "_all_organization_level_resources")


def live_entries(
    holdings: Iterable[RoleHolding], admins: Set[Binding], declared: Set[str], directory: Directory
) -> list[Entry]:
    """One scope's assignments, with those that must stay marked. `declared` has its document's keys."""
    live: dict[str, Entry] = {}
    # Should Harness hold two rows for one binding, the one that grants is the one that is compared.
    for one in sorted(holdings, key=lambda one: one.disabled):
        why = _why_protected(one, declared, directory)
        admin = one.is_admin and one.binding in admins
        entry = one.binding.entry(directory.emails, disabled=one.disabled, protection=why, admin=admin)
        entry.detail["id"] = one.id
        if entry.key in live:
            entry = replace(entry, key=f"{entry.key}#{one.id}", label=f"{entry.label}#{one.id}")
            entry.detail["repeats"] = True
        live[entry.key] = entry
    return sorted(live.values(), key=lambda entry: entry.label)


def _why_protected(holding: RoleHolding, declared: Set[str], directory: Directory) -> str | None:
    binding = holding.binding
    if holding.managed:
        return "managed by Harness"
    if (ours := is_ours(binding, directory)) is not False:
        return OWN_ACCESS if ours else PERHAPS_OURS
    is_viewer = (binding.role, binding.resource_group) == _ORGANIZATION_VIEWER
    is_automatic = is_viewer and len(binding.scope) == 1 and binding.level is Level.ACCOUNT
    if is_automatic and binding.spelt() not in declared and _has_project_role(binding, directory):
        return "added by Harness for a declared project role"
    return None


def is_ours(binding: Binding, directory: Directory) -> bool | None:
    """Whether it gives access to our token's owner. None if Harness does not say."""
    owners, client = directory.owner.identifiers, directory.client
    if (binding.type == PrincipalType.SERVICE_ACCOUNT) == client.token_is_personal:
        return False
    if not owners:
        return None
    if binding.type == PrincipalType.USER_GROUP:
        return directory.owner_is_in(binding.home, binding.identifier)
    level = client.link.settings.service_account_level
    return (level is None or binding.level in (None, level)) and binding.identifier in owners


def _has_project_role(viewer: Binding, directory: Directory) -> bool:
    """Whether a document gives this account-level principal a role in a project of the organization."""
    return any(
        (item.principal.type, item.principal.identifier) == (viewer.type, viewer.identifier)
        for document in directory.documents_of(ASSIGNMENTS_KIND)
        if document.project and document.org == viewer.scope[0]
        for item in document.assignments
        if item.principal.scope_level is Level.ACCOUNT
    )
