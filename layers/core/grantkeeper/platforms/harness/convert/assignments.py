"""Converts role assignments, each of which is one entry of its scope's document."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from grantkeeper.conversion.contract import Item
from grantkeeper.conversion.resources import Block, CannotConvert, Resource, Resources
from grantkeeper.platforms.harness.bindings import Binding, PrincipalType, user_name
from grantkeeper.platforms.harness.convert.identifiers import (
    GROUP,
    RESOURCE_GROUP,
    ROLE,
    SERVICE_ACCOUNT,
    identifier_in,
    scope_of,
    with_identifier,
)
from grantkeeper.platforms.harness.holdings import RoleHolding
from grantkeeper.platforms.harness.scopes import Level, dereference

ASSIGNMENT = "harness_platform_role_assignments"


class Assigned(NamedTuple):
    """What one resource assigns."""

    binding: Binding
    disabled: bool
    is_admin: bool


def _first_principal(resource: Resource) -> Block:
    """The provider sends only the first."""
    if not (principals := resource.blocks("principal")):
        raise CannotConvert(f"`{resource.place('principal')}` is not set; set it, or export the file again")
    return principals[0]


def assigned_by(resource: Resource, resources: Resources) -> Assigned:
    role = identifier_in(resource, "role_identifier", resources, ROLE)
    row = {
        "principal": _principal(_first_principal(resource), resources),
        "roleIdentifier": role,
        "roleReference": {"scopeLevel": _level_of_role(resource, role, resources)},
        "resourceGroupIdentifier": identifier_in(
            resource, "resource_group_identifier", resources, RESOURCE_GROUP
        ),
    }
    binding = Binding.live(scope_of(resource, resources), row)
    disabled = not resource.is_computed("disabled") and bool(resource.flag("disabled"))
    holding = RoleHolding(binding, disabled, _permissions(binding, resources), id="", managed=False)
    return Assigned(binding, disabled, holding.is_admin)


def assignments_content(sources: Sequence[Resource], resources: Resources) -> dict[str, Any]:
    """Never authoritative, since Terraform knows only the assignments that it made."""
    found: dict[Binding, Assigned] = {}
    for resource in sources:
        one = assigned_by(resource, resources)
        if found.setdefault(one.binding, one).disabled != one.disabled:
            raise CannotConvert(f"`{resource}` repeats an assignment, and differs in `disabled`; remove one")
    ordered = sorted(found.values(), key=lambda one: one.binding.spelt())
    return {"authoritative": False, "assignments": list(map(_item, ordered))}


def _item(assigned: Assigned) -> Item:
    binding, disabled, is_admin = assigned
    principal = {"type": binding.type, "identifier": binding.identifier}
    if binding.level and binding.level is not Level.of(binding.scope):
        principal["scope_level"] = binding.level.value
    fields = {"principal": principal, "role": binding.written_role, "resource_group": binding.resource_group}
    names = binding.entry({}, disabled=disabled).names
    return Item(fields | ({"disabled": True} if disabled else {}), names, is_admin)


def _principal(block: Block, resources: Resources) -> dict[str, str | None]:
    type = block.text("type")
    if type not in list(PrincipalType):
        raise CannotConvert(f"`{block.place('type')}` is none of {', '.join(PrincipalType)}; correct it")
    if type == PrincipalType.USER:
        return {"type": type, "identifier": user_name(block.text("identifier"))}
    holder = GROUP if type == PrincipalType.USER_GROUP else SERVICE_ACCOUNT
    identifier = identifier_in(block, "identifier", resources, holder)
    return {"type": type, "identifier": identifier, "scopeLevel": _level(block)}


def _level_of_role(resource: Resource, role: str, resources: Resources) -> str | None:
    if resource.is_computed("role_reference") or not (blocks := resource.blocks("role_reference")):
        return None
    named = "identifier" in blocks[0].names() and not blocks[0].is_computed("identifier")
    if len(blocks) > 1 or (named and identifier_in(blocks[0], "identifier", resources, ROLE) != role):
        raise CannotConvert(
            f"`{resource.place('role_reference')}` must name the role of `role_identifier` alone; correct it"
        )
    return _level(blocks[0])


def _level(block: Block) -> str | None:
    """None for the assignment's own scope."""
    level = None if block.is_computed("scope_level") else block.optional("scope_level")
    if level and level.lower() not in list(Level):
        raise CannotConvert(f"`{block.place('scope_level')}` is none of {', '.join(Level)}; correct it")
    return level and level.lower()


def _permissions(binding: Binding, resources: Resources) -> list[str] | None:
    """Those of the role, if the files have them."""
    depth, identifier = dereference(binding.scope, binding.role)
    for home, role in with_identifier(identifier, ROLE, resources):
        if home == binding.scope[:depth] and role.is_known("permissions"):
            return role.texts("permissions")
    return None
