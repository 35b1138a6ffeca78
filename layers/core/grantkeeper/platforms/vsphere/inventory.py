"""What was read from vCenter: objects, their permissions, and roles."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from grantkeeper.model.documents import Name
from grantkeeper.model.errors import Unavailable
from grantkeeper.model.text import bulk_digest, digest
from grantkeeper.platforms.names import NameIndex


def fits_a_document(name: str) -> bool:
    """Documents lose outer spaces, and XML cannot carry most control characters."""
    return name == name.strip() and not re.search(r"[\x00-\x1f\ufffe\uffff]", name)


def _printable(text: str) -> str:
    if not fits_a_document(text):
        raise ValueError("a name may hold no control characters")
    return text


Text = Annotated[Name, AfterValidator(_printable)]  # a name in a document


def plain_path(path: str) -> str:
    """vCenter ignores outer slashes, and the case of the hex digits in `%2f` and `%5c`."""
    return path.strip("/").replace("%2F", "%2f").replace("%5C", "%5c")


# vCenter puts these in every role that someone creates.
IMPLICIT_PRIVILEGES = frozenset({"System.Anonymous", "System.Read", "System.View"})


def gives_admin(privileges: Iterable[str]) -> bool:
    """Whether their holder can change access: permissions, roles or a host's accounts, or act as another."""
    starts = ("Authorization.", "Host.Local.ManageUserGroups", "Sessions.ImpersonateUser", "Sso.")
    return any(privilege.startswith(starts) for privilege in privileges)


class PermissionRow(NamedTuple):
    """A permission as vCenter lists it."""

    principal: str
    group: bool
    role_id: int
    propagate: bool


@dataclass(frozen=True)
class Role:
    """A named set of privileges."""

    id: int
    name: str
    label: str
    system: bool
    privileges: frozenset[str]
    renamed_to: str | None = None  # its name in vCenter, if `name` is only the one in its document

    @cached_property
    def is_admin(self) -> bool:
        return gives_admin(self.privileges)


class RoleIndex:
    """All roles, and the ids of all privileges if those were asked for."""

    def __init__(self, roles: Iterable[Role], catalogue: Iterable[str]) -> None:
        self._by_id = {role.id: role for role in roles}
        # A role's exact name serves as its id here, so it beats a name that differs in case alone.
        self.names = NameIndex("role", self._by_id.values(), id=attrgetter("name"), fold=str.casefold)
        self.by_name = {role.renamed_to: role for role in self.names if role.renamed_to} | self.names.by_id
        self.catalogue = {privilege.casefold(): privilege for privilege in catalogue}

    @property
    def stamp(self) -> str:
        """A digest of every role."""
        return digest({r.id: asdict(r) | {"privileges": sorted(r.privileges)} for r in self.names})

    def under_names(self, names: Mapping[int, str]) -> "RoleIndex":
        """With these roles, by id, under the names that they had. Either name then finds them."""
        roles = (
            replace(role, name=names[role.id], renamed_to=role.name) if role.id in names else role
            for role in self.names
        )
        return RoleIndex(roles, self.catalogue.values())

    def __contains__(self, role_id: object) -> bool:
        return role_id in self._by_id

    def __getitem__(self, role_id: int) -> Role:
        if role_id not in self._by_id:
            raise Unavailable(f"role {role_id} went away while it was read", "incomplete_read")
        return self._by_id[role_id]


@dataclass(frozen=True, slots=True)
class Node:
    """One object of the inventory, with its links to those above it."""

    name: str
    parent: str | None  # None for the root, a VM in a vApp, and an object that we may not see
    vapp: str | None
    pool: str | None
    roles: tuple[int, ...] | None  # our own on it: empty if the server does not say, None if it denied us


def object_type(ref: str) -> str:
    return ref.partition(":")[0]


class Inventory:
    """All objects or one object's ancestry, by moref."""

    def __init__(self, root: str, nodes: Mapping[str, Node]) -> None:
        self.root = root
        self.nodes = {**nodes, root: nodes.get(root, Node("", None, None, None, ()))}
        self.rows: dict[str, list[PermissionRow]] = {}
        self.all_rows: list[PermissionRow] = []  # every permission as listed, if this is the whole inventory
        self._paths: dict[str, str | None] = {root: ""}
        self._mirroring: set[str] = set()

    def add_rows(self, rows: Iterable[tuple[str, PermissionRow]]) -> None:
        """vCenter may report a permission under an object that only mirrors its owner, or under both."""
        vars(self).pop("stamp", None)
        for ref, row in rows:
            self.rows.setdefault(ref, []).append(row)
        self._move_to_owners()
        self._mirroring |= {
            ref
            for ref, held in self.rows.items()
            if self.may_mirror(ref) and set(held) == set(self.rows.get(self.container(ref) or "", ()))
        }
        self._move_to_owners()

    def _move_to_owners(self) -> None:
        for ref in list(self.rows):
            if (owner := self.owner(ref)) != ref:
                self.rows[owner] = list(dict.fromkeys([*self.rows.get(owner, ()), *self.rows.pop(ref)]))

    def may_mirror(self, ref: str) -> bool:
        """A datacenter's own folders. Only `vm` and `host` are sure to."""
        return object_type(self.container(ref) or "") == "Datacenter"

    def owner(self, ref: str) -> str:
        """The object whose permissions this one mirrors, or itself."""
        parent = self.container(ref) or ""
        mirrors = (
            ref in self._mirroring
            or (self.may_mirror(ref) and self.nodes[ref].name in ("vm", "host"))
            or (object_type(ref) == "ResourcePool" and object_type(parent).endswith("ComputeResource"))
            or (object_type(ref), object_type(parent)) == ("HostSystem", "ComputeResource")
        )
        return parent if mirrors else ref

    def container(self, ref: str) -> str | None:
        node = self.nodes.get(ref)
        return node.parent or node.vapp if node else None

    def sources(self, ref: str) -> list[str]:
        """Where it inherits from: a VM has both its folder and its resource pool."""
        node = self.nodes.get(ref)
        return [source for source in (node.parent or node.vapp, node.pool) if source] if node else []

    def has_unknown_pool(self, ref: str) -> bool:
        node = self.nodes[ref]
        return object_type(ref) == "VirtualMachine" and not (node.pool or node.vapp or node.roles)

    @cached_property
    def pools(self) -> list[str]:
        """All that a VM's second line of inheritance can start from."""
        return [ref for ref in self.nodes if object_type(ref).endswith(("ResourcePool", "ComputeResource"))]

    def ancestors(self, ref: str) -> Iterator[str]:
        while parent := self.container(ref):
            yield parent
            ref = parent

    def below(self, ref: str) -> Iterator[str]:
        for child in self._children.get(ref, ()):
            yield child
            yield from self.below(child)

    def path(self, ref: str) -> str | None:
        """None when the way up does not end at the root."""
        if ref not in self._paths:
            node = self.nodes.get(ref)
            above = self.path(node.parent) if node and node.parent else None
            self._paths[ref] = plain_path(f"{above}/{node.name}") if node and above is not None else None
        return self._paths[ref]

    def shown(self, ref: str) -> str:
        return "/" if ref == self.root else self.path(ref) or ref

    def address(self, ref: str) -> dict[str, str]:
        """The field of a document that leads to the object, and to no other."""
        path = self.path(ref)
        usable = path is not None and fits_a_document(path) and len(self.by_path[path]) == 1
        return {"path": self.shown(ref)} if usable else {"moref": ref}

    @cached_property
    def stamp(self) -> str:
        """A digest of every object and permission, in whatever order vCenter has listed them."""
        as_tuple = attrgetter(*(field.name for field in fields(Node)))
        nodes = sorted((ref, as_tuple(node)) for ref, node in self.nodes.items())
        rows = ((ref, sorted(map(tuple, self.rows[ref]))) for ref in sorted(self.rows))
        return bulk_digest(chain([self.root, nodes, sorted(self._mirroring)], rows))

    def hide(self, ref: str) -> None:
        vars(self).pop("stamp", None)
        self.nodes[ref] = replace(self.nodes[ref], roles=None)

    def is_hidden(self, ref: str, roles: RoleIndex) -> bool:
        """vCenter leaves the permissions of such an object out of its list without a word."""
        held = self.nodes[ref].roles
        return held is None or (bool(held) and not any("System.Read" in roles[id].privileges for id in held))

    @cached_property
    def by_path(self) -> dict[str, list[str]]:
        by_path = defaultdict(list)
        for ref in self.nodes:
            if (path := self.path(ref)) is not None:
                by_path[path].append(ref)
        return by_path

    @cached_property
    def _children(self) -> dict[str | None, list[str]]:
        children = defaultdict(list)
        for ref in sorted(self.nodes):
            children[self.container(ref)].append(ref)
        return children
