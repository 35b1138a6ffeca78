"""Says which document each of Terraform's Harness resources belongs to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from grantkeeper.conversion.contract import Converter, DocumentDraft, Item
from grantkeeper.conversion.resources import CannotConvert, Resource
from grantkeeper.platforms.harness.bindings import PrincipalType, user_name
from grantkeeper.platforms.harness.connector import HarnessConnector
from grantkeeper.platforms.harness.convert.assignments import (
    ASSIGNMENT,
    assigned_by,
    assignments_content,
)
from grantkeeper.platforms.harness.convert.identifiers import (
    GROUP,
    POLICY,
    RESOURCE_GROUP,
    ROLE,
    SERVICE_ACCOUNT,
    address_of,
    scope_of,
)
from grantkeeper.platforms.harness.convert.policy_sets import PolicySet
from grantkeeper.platforms.harness.directory import EVERYONE
from grantkeeper.platforms.harness.holdings import changes_access
from grantkeeper.platforms.harness.kinds.policy import normalised_text
from grantkeeper.platforms.harness.scopes import Scope, scope_fields

_SET, _USER = "harness_platform_policyset", "harness_platform_user"
_UNWRITABLE = ("SERVICE", "API_KEY")  # types of principal
_IN_GIT = {"git_connector_ref", "git_repo", "git_path"}
_BESIDES_MEMBERS = {"notification_configs", "linked_sso_id"}  # never read: the first holds URLs and keys


class HarnessConverter(Converter[HarnessConnector]):
    """Gives each set, policy, role and group one document, and each scope one for its assignments."""

    prefix = "harness_"

    def from_terraform(self) -> Iterator[DocumentDraft]:
        self.note_left_out([RESOURCE_GROUP, SERVICE_ACCOUNT], "they are only watched")
        self.note_left_out([_USER], "a user's `user_groups` count, but not their `role_bindings`")
        drafters = {_SET: self._set, POLICY: self._policy, ROLE: self._role, GROUP: self._group}
        for resource in self.resources.managed(*drafters):
            with self.placing(resource):
                if draft := drafters[resource.type](resource, address_of(resource, self.resources)):
                    yield draft
        for scope, sources in self._assignments().items():
            content = partial(assignments_content, sources, self.resources)
            yield DocumentDraft("harness.role_assignments", scope_fields(scope), content, sources)

    def _set(self, resource: Resource, address: dict[str, str]) -> DocumentDraft:
        return DocumentDraft("harness.policy_set", address, PolicySet(self, resource).content, [resource])

    def _policy(self, resource: Resource, address: dict[str, str]) -> DocumentDraft | None:
        if any(name in _IN_GIT and not resource.is_computed(name) for name in resource.names()):
            self.note(f"`{resource}` is left out, since it lives in Git; `import` without --from pins it")
            return None
        return DocumentDraft("harness.policy", address, partial(_text, resource), [resource])

    def _role(self, resource: Resource, address: dict[str, str]) -> DocumentDraft | None:
        if address["identifier"].startswith("_"):
            return self._built_in(resource)
        return DocumentDraft("harness.role", address, partial(_permissions, resource), [resource])

    def _group(self, resource: Resource, address: dict[str, str]) -> DocumentDraft | None:
        if address["identifier"] in EVERYONE:
            return self._built_in(resource)
        group = (scope_of(resource, self.resources), address["identifier"])
        users = [*self._joining.get(group, ()), *self._joining.get((group[0], None), ())]
        self.keep(*users, *([resource] if _BESIDES_MEMBERS.intersection(resource.names()) else []))
        content = partial(self._members, resource, users, group)
        return DocumentDraft("harness.user_group", address, content, [resource, *users])

    @cached_property
    def _joining(self) -> dict[tuple[Scope, str | None], list[Resource]]:
        """The users whose own resource puts them in a group. None stands for groups that are not known."""
        found: dict[tuple[Scope, str | None], list[Resource]] = defaultdict(list)
        for user in self.resources.managed(_USER):
            for group in user.texts("user_groups") if user.is_known("user_groups") else [None]:
                found[scope_of(user, self.resources), group].append(user)
        return found

    def _built_in(self, resource: Resource) -> DocumentDraft | None:
        self.note(f"`{resource}` is built in, and is left out")
        return None

    def _members(
        self, resource: Resource, users: Sequence[Resource], group: tuple[Scope, str]
    ) -> dict[str, Any]:
        # The provider sends the emails if there are any.
        listed = _given(resource, "user_emails") or _given(resource, "users")
        joined = (
            user.text("email")
            for user in users
            if group[1] in user.texts("user_groups") and user.if_known("identifier") not in listed
        )
        names = sorted({user_name(name) for name in (*listed, *joined)})
        if not listed:
            self.note(f"`{resource}` lists no member, so its document is not authoritative")
        members = [Item({"user": one}, [f"user:{one}", one], group in self._admin_groups) for one in names]
        return {"authoritative": bool(listed), **_source(resource), "members": members}

    @cached_property
    def _admin_groups(self) -> set[tuple[Scope, str]]:
        groups = set()
        for resource in self.resources.managed(ASSIGNMENT):
            with suppress(CannotConvert):  # its own target reports that
                binding, _, is_admin = assigned_by(resource, self.resources)
                if is_admin and binding.type == PrincipalType.USER_GROUP:
                    groups.add((binding.home, binding.identifier))
        return groups

    def _assignments(self) -> dict[Scope, list[Resource]]:
        by_scope: dict[Scope, list[Resource]] = defaultdict(list)
        for resource in self.resources.managed(ASSIGNMENT):
            with self.placing(resource, part_of="role_assignments/"):
                scope, principals = scope_of(resource, self.resources), []
                with suppress(CannotConvert):  # the scope's document then fails, and says why
                    principals = resource.blocks("principal")
                for other in principals[1:]:
                    place = other.place("identifier")
                    self.note(f"`{place}` is left out, since the provider sends only the first principal")
                if principals and (type := principals[0].if_known("type")) in _UNWRITABLE:
                    self.note(f"`{resource}` is left out, since no role can be assigned to the type {type}")
                else:
                    by_scope[scope].append(resource)
        return by_scope


def _text(policy: Resource) -> dict[str, Any]:
    rego = normalised_text(policy.text("rego")) + "\n"
    return {"authoritative": True, "rego": rego, "sha256": None, "git_commit": None}


def _permissions(role: Resource) -> dict[str, Any]:
    items = [Item(name, [name], changes_access(name)) for name in sorted(set(role.texts("permissions")))]
    return {"authoritative": True, "permissions": items}


def _given(group: Resource, name: str) -> list[str]:
    return [] if group.is_computed(name) else group.texts(name)


def _source(group: Resource) -> dict[str, str | None]:
    """Harness works out `sso_linked` if the code leaves it out, which is no doubt unless it names a link."""
    has_no_link = group.is_computed("sso_linked") and "linked_sso_id" not in group.names()
    if not has_no_link and group.flag("sso_linked"):
        return {"source": "sso", "sso_group": group.optional("sso_group_name")}
    return {"source": "scim" if group.flag("externally_managed") else None, "sso_group": None}
