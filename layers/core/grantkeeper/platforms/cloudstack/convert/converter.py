"""Maps `cloudstack_role_permission` and role CSV files onto `cloudstack.role`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from grantkeeper.conversion.contract import Converter, DocumentDraft, SourceFile
from grantkeeper.conversion.resources import Block, CannotConvert, Resource
from grantkeeper.platforms.cloudstack.connector import CloudStackConnector
from grantkeeper.platforms.cloudstack.convert import role_csv
from grantkeeper.platforms.cloudstack.convert.rules import Role, Rule
from grantkeeper.platforms.cloudstack.directory import RoleType

_ROLE, _PERMISSION = "cloudstack_role", "cloudstack_role_permission"
# These give access too. A document about them names everyone, and Terraform knows only its own.
_NOT_CONVERTED = ("cloudstack_account", "cloudstack_user", "cloudstack_project")


class CloudStackConverter(Converter[CloudStackConnector]):
    """Gives each role one document, in the order that CloudStack tries its rules."""

    prefix = "cloudstack_"
    suffixes = (".csv",)
    flags = ("role", "role_type")

    def from_terraform(self) -> Iterator[DocumentDraft]:
        self.note_left_out(
            _NOT_CONVERTED, "`import` without --from writes who is an admin, a user or a member"
        )
        by_role: dict[Role, list[Resource]] = defaultdict(list)
        for resource in self.resources.managed(_PERMISSION):
            with self.placing(resource, "" if resource.is_known("role_id") else "role/"):
                by_role[self._role_of(resource)].append(resource)
        for role, resources in by_role.items():
            yield role.draft(partial(self._content, role, resources), resources)

    def from_files(self, files: Sequence[SourceFile]) -> Iterator[DocumentDraft]:
        found: list[tuple[SourceFile, Role, list[Rule]]] = []
        for file in files:
            with self.placing(file.name):
                found += ((file, *each) for each in role_csv.rules_by_role(file).items())
            if role_csv.may_be_cut_off(file):
                self.note(
                    f"{file.name} lacks its final newline, so it may be cut off, as a `#` in a description "
                    "can make the UI do; compare its last rule, often a `*` that denies, with CloudStack's"
                )
        if "role" in self.given and len(found) > 1:
            raise CannotConvert(f"--role names one role, and the files have {len(found)}; give one at a time")
        ids_of_name = Counter(name for name, _ in {(role.name, role.id) for _, role, _ in found if role.id})
        for file, role, rules in found:
            name = self.given.get("role", "").strip() or (role.name if ids_of_name[role.name] < 2 else None)
            named = Role(name, self._given_type() or role.type, role.id)
            with self.placing(file.name):
                if not (named.name or named.id):
                    raise CannotConvert(
                        "its name is not like `operators_User.csv`; give --role and --role-type"
                    )
                yield named.draft(partial(_fields, rules, authoritative=True))

    def _given_type(self) -> str | None:
        try:
            return RoleType(self.given["role_type"]).value if "role_type" in self.given else None
        except ValueError:
            raise CannotConvert(f"--role-type must be one of {', '.join(RoleType)}") from None

    def _role_of(self, permission: Resource) -> Role:
        """A role's own `role_id` is the role that it was cloned from, so only its `id` counts."""
        role = self.resources.named_by(permission, "role_id", _ROLE)
        if role is None:
            return Role(None, None, permission.text("role_id"))
        if "role_id" in role.names() and not role.is_data:
            self.note(f"`{role}` is a clone, and the rules that it copied are not in the file")
        return Role(role.text("name").strip(), role.if_known("type"), role.if_known("id"))

    def _content(self, role: Role, resources: Sequence[Resource]) -> dict[str, Any]:
        lists = sorted(
            (self._rules_of(resource) for resource in resources), key=lambda one: [r.key for r in one]
        )
        # A rule that two resources have alike counts once. Any other repeat is refused by validation.
        rules = (
            lists[0]
            if len(lists) == 1
            else list({(r.key, r.permission): r for one in lists for r in one}.values())
        )
        if sum(map(bool, lists)) > 1 and len({rule.permission for rule in rules}) > 1:
            rules = self._in_live_order(role, rules, lists)
        return _fields(rules, authoritative=any(resource.flag("authoritative") for resource in resources))

    def _rules_of(self, resource: Resource) -> list[Rule]:
        # A draft of the provider had one rule in each resource, with `permission` as a string.
        blocks: Sequence[Block] = [resource] if "rule" in resource.names() else resource.blocks("permission")
        for block in blocks:
            if not block.is_known("description"):
                self.note(f"`{block.place('description')}` is left out, since it is unknown or sensitive")
        return [Rule(b.text("rule"), b.text("permission").lower(), b.if_known("description")) for b in blocks]

    def _in_live_order(self, role: Role, rules: list[Rule], lists: Sequence[list[Rule]]) -> list[Rule]:
        problem = "several resources have its rules, some allow and some deny, and Terraform stores no order"
        directory = self.ask(problem).latest
        live = directory.rules(directory.roles_of_type(role.type).find(role.id or role.name or ""))
        place = {row["rule"].lower(): index for index, row in reversed(list(enumerate(live)))}
        places = [[place.get(rule.key, -1) for rule in one] for one in lists]
        if any(-1 in one or one != sorted(one) for one in places):
            raise CannotConvert(
                f"{problem}, nor has CloudStack them all as listed; apply first, or use one resource"
            )
        self.note(f"the rules of `{role.name or role.id}` are in the order that CloudStack has now; check it")
        return sorted(rules, key=lambda rule: place[rule.key])


def _fields(rules: Sequence[Rule], *, authoritative: bool) -> dict[str, Any]:
    return {"authoritative": authoritative, "rules": [rule.item() for rule in rules]}
