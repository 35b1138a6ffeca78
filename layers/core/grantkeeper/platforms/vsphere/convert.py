"""What `import --from` makes of Terraform's `vsphere_role` and `vsphere_entity_permissions`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from grantkeeper.conversion.contract import Converter, DocumentDraft, Item
from grantkeeper.conversion.resources import Block, CannotConvert, Resource
from grantkeeper.platforms.vsphere import queries
from grantkeeper.platforms.vsphere.connector import VSphereConnector
from grantkeeper.platforms.vsphere.directory import ENTITY_KIND, ROLE_KIND
from grantkeeper.platforms.vsphere.inventory import IMPLICIT_PRIVILEGES, RoleIndex, gives_admin
from grantkeeper.platforms.vsphere.principals import Principals, VimPrincipal, split
from grantkeeper.platforms.vsphere.soap import ref_of, tag

_ROLE, _PERMISSIONS, _MACHINE = "vsphere_role", "vsphere_entity_permissions", "vsphere_virtual_machine"
_NOT_CONVERTED = ("vsphere_sso_group", "vsphere_sso_user")
_SYSTEM_ROLES = {"-1": "Admin", "-2": "ReadOnly", "-5": "NoAccess"}
_ROOT = "Folder:group-d1"
# The provider takes a UUID for a virtual machine, and one with spaces in it for a distributed switch.
_UUID = re.compile(r"(?:[0-9a-f]{2}[ -]?){16}", re.IGNORECASE)


class VSphereConverter(Converter[VSphereConnector]):
    """Gives each role and each inventory object one document."""

    prefix = "vsphere_"

    def from_terraform(self) -> Iterator[DocumentDraft]:
        self.note_left_out(_NOT_CONVERTED, "`import` without --from writes the members of groups")
        for role in self.resources.managed(_ROLE):
            with self.placing(role):
                name = role.text("name").strip()
                if role.origin.is_plan and not (role.prior and role.prior.if_known("name") == name):
                    self.note(f"apply `{role}` before its document is enforced, or we create the role first")
                yield DocumentDraft(ROLE_KIND, {"role": name}, partial(_privileges, role), [role])
        by_object: dict[str, list[Resource]] = defaultdict(list)
        for resource in self.resources.managed(_PERMISSIONS):
            with self.placing(resource, part_of=f"entity/{_type_if_given(resource)}"):
                by_object[f"{resource.text('entity_type')}:{self._object_id(resource)}"].append(resource)
        for ref, resources in by_object.items():
            address = {"path": "/"} if ref == _ROOT else {"moref": ref}
            content = partial(self._permissions, resources, at_root=ref == _ROOT)
            yield DocumentDraft(ENTITY_KIND, address, content, resources, [f"entity/{ref}"])

    def _object_id(self, resource: Resource) -> str:
        if id := resource.if_known("id"):
            return id
        # A plan that creates or replaces the resource has only what its author gave.
        given, prior = resource.text("entity_id"), resource.prior
        if not _UUID.fullmatch(given):
            return given
        if prior and prior.if_known("entity_id") == given:
            return prior.text("id")
        known = (machine.if_known("moid") for machine in self.resources.with_id(given, _MACHINE))
        return next(filter(None, known), None) or self._look_up(resource, given)

    def _look_up(self, resource: Resource, uuid: str) -> str:
        """Asks what the provider will ask."""
        client = self.ask("its `entity_id` is a UUID, and a document needs the object's id").client
        if resource.text("entity_type") == "VirtualMachine":
            found = client.read("FindByUuid", "searchIndex", tag("uuid", uuid) + tag("vmSearch", True))
        else:
            found = client.read("QueryDvsByUuid", "dvSwitchManager", tag("uuid", uuid))
        if not found:
            raise CannotConvert("no object has the UUID in its `entity_id`; give the object's id")
        return ref_of(found[0]).partition(":")[2]

    def _permissions(self, resources: Sequence[Resource], *, at_root: bool) -> dict[str, Any]:
        items: dict[str, Item] = {}
        local_accounts = set()
        for block in (block for resource in resources for block in resource.blocks("permissions")):
            spelling = block.text("user_or_group").strip()
            who = self._principals.parse(spelling, bool(block.flag("is_group")))
            if who.is_vcenters_own({who.vcf_role_id} - {None}):
                self.note(f"`{block.resource}` has `{who.label}`, which is built in and is left out")
            elif not split(spelling)[0]:
                self.note(f"`{block.resource}` has `{who.label}`, which lacks a domain and goes in `ignore`")
                self.keep(block.resource)
                local_accounts.add(who.label)
            else:
                item = self._item(block, spelling, who)
                if _access(items.setdefault(who.key, item)) != _access(item):
                    cause = ", as when one of them is global" if at_root else ""
                    raise CannotConvert(f"`{who.label}` has two permissions here{cause}; write it by hand")
        # The root folder's list also has the global permissions, and Terraform owns only some of it.
        permissions = [items[key] for key in sorted(items)]
        return {"authoritative": not at_root, "ignore": sorted(local_accounts), "permissions": permissions}

    def _item(self, block: Block, spelling: str, who: VimPrincipal) -> Item:
        if who.unmapped:
            self.note(f"vCenter may show `{split(spelling)[0]}` under an alias; put it in `domain_aliases`")
        role, is_admin = self._role_of(block)
        if (propagates := block.flag("propagate")) is None:
            raise CannotConvert(f"`{block.place('propagate')}` is not set; set it, or export the file again")
        group, propagate = {"group": True} if who.group else {}, {} if propagates else {"propagate": False}
        fields = {"principal": spelling, **group, "role": role, **propagate}
        return Item(fields, [who.label, *who.spellings], is_admin)

    def _role_of(self, block: Block) -> tuple[str, bool]:
        """The role's name, and whether it gives admin rights."""
        if (id := block.if_known("role_id")) in _SYSTEM_ROLES:
            return _SYSTEM_ROLES[id], _SYSTEM_ROLES[id] == "Admin"
        if role := self.resources.named_by(block, "role_id", _ROLE):
            privileges = role.texts("role_privileges") if role.is_known("role_privileges") else ()
            return role.text("name"), gives_admin(privileges)
        place = block.place("role_id")
        self.ask(f"no `{_ROLE}` resource or data source in the files has the id in `{place}`")
        if live := next((one for one in self._live_roles.names if str(one.id) == id), None):
            return live.name, live.is_admin
        raise CannotConvert(f"vCenter has no role with the id in `{place}`; correct it, and plan again")

    @cached_property
    def _live_roles(self) -> RoleIndex:
        return queries.roles(self.ask("a role has no name").client)

    @cached_property
    def _principals(self) -> Principals:
        principals: Principals = self.settings.principals()
        return principals


def _type_if_given(resource: Resource) -> str:
    with suppress(CannotConvert):  # `placing` reports it
        return f"{resource.text('entity_type')}:"
    return ""


def _privileges(role: Resource) -> dict[str, Any]:
    names = sorted(set(role.texts("role_privileges")) - IMPLICIT_PRIVILEGES)
    return {"authoritative": True, "privileges": [Item(name, [name], gives_admin([name])) for name in names]}


def _access(item: Item) -> tuple[str, bool]:
    return item.value["role"], item.value.get("propagate", True)
