"""What a role's document is made of, whichever file it comes from."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from grantkeeper.conversion.contract import DocumentDraft, Item
from grantkeeper.conversion.resources import Resource
from grantkeeper.platforms.cloudstack.directory import RoleType
from grantkeeper.platforms.cloudstack.kinds.role import AccountRoleKind
from grantkeeper.platforms.cloudstack.kinds.rules import live_entries


class Rule(NamedTuple):
    """One rule, as a file has it."""

    rule: str
    permission: str
    description: str | None

    @property
    def key(self) -> str:
        return self.rule.lower()

    def item(self) -> Item:
        fields = {"rule": self.rule, "permission": self.permission.lower(), "description": self.description}
        is_admin = fields["permission"] == "allow" and next(live_entries([{"id": "", **fields}])).admin
        return Item({name: value for name, value in fields.items() if value}, [self.rule], is_admin)


class Role(NamedTuple):
    """What a file says of a role. It has a name, an id or both."""

    name: str | None
    type: str | None
    id: str | None

    def draft(
        self, content: Callable[[], Mapping[str, Any]], sources: Sequence[Resource] = ()
    ) -> DocumentDraft:
        types = [self.type] if self.type else list(RoleType)
        names = [name for name in (self.name, self.id) if name]
        aliases = [f"role/{name}{suffix}" for name in names for suffix in ("", *(f"/{t}" for t in types))]
        return DocumentDraft(
            AccountRoleKind.name, {"role": names[0], "type": self.type}, content, sources, aliases
        )
