"""What `import --from` makes of Terraform's Spacelift users, groups, API keys, roles and attachments."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from grantkeeper.conversion.contract import Converter, DocumentDraft, Item
from grantkeeper.conversion.resources import Block, CannotConvert, Resource, Resources
from grantkeeper.platforms.spacelift.connector import SpaceliftConnector
from grantkeeper.platforms.spacelift.directory import ADMIN_ACTION, LEVELS, SPACE_ADMIN, Directory, written

_ATTACHMENT, _ROLE, _SPACE = "spacelift_role_attachment", "spacelift_role", "spacelift_space"
_KEY = "spacelift_api_key"


class _Holder(NamedTuple):
    """How the provider spells one type of principal."""

    type: str  # of its resource
    name: str  # the attribute of its name
    attached_by: str  # the attachment's attribute of its id


_HOLDERS = {
    "user": _Holder("spacelift_user", "username", "user_id"),
    "group": _Holder("spacelift_idp_group_mapping", "name", "idp_group_mapping_id"),
    "api_key": _Holder(_KEY, "name", "api_key_id"),
}


class _Principal(NamedTuple):
    """A user, group or API key."""

    word: str
    reference: str  # what its document calls it
    id: str | None  # None until it is created


class _Binding(NamedTuple):
    """A role in a space."""

    space: str
    role: str  # its slug, or its id if nothing tells the slug
    has_slug: bool = True
    is_admin: bool = False


class SpaceliftConverter(Converter[SpaceliftConnector]):
    """Gives each principal that has a binding one document, which is never authoritative.

    Terraform knows only its own attachments, and `policy` shows only the three built-in roles.
    """

    prefix = "spacelift_"

    def from_terraform(self) -> Iterator[DocumentDraft]:
        self._note_what_is_left_out()
        sources: dict[_Principal, list[Resource]] = defaultdict(list)
        for word, holder in _HOLDERS.items():
            for resource in self.resources.managed(holder.type):
                if "policy" in resource.names():
                    with self.placing(resource):
                        sources[self._described(word, resource)].append(resource)
        for attachment in self.resources.managed(_ATTACHMENT):
            if "stack_id" not in attachment.names():
                with self.placing(attachment, _may_be_part_of(attachment)):
                    sources[self._attached(attachment, self.resources)].append(attachment)
        members = self._keys_by_group()
        for who, resources in sources.items():
            names = [who.id, *(self._names_of_key(who) if who.word == "api_key" else ())]
            aliases = [f"{who.word}/{name}" for name in names if name]
            keys = members.pop(who.reference, []) if who.word == "group" else []
            content = partial(self._content, who, resources, keys)
            address = {who.word: written(who.reference, who.id or who.reference)}
            yield DocumentDraft(f"spacelift.{who.word}", address, content, [*resources, *keys], aliases)
        for key in dict.fromkeys(key for keys in members.values() for key in keys):
            self.note(f"`{key}` names a group that has no binding in the files; that membership is left out")
        yield from self._roles()

    def _keys_by_group(self) -> dict[str, list[Resource]]:
        """A key's `idp_groups` are no bindings. They are the `api_keys` of each group."""
        members = defaultdict(list)
        for key in self.resources.managed(_KEY):
            self.keep(key)  # it has the secret
            with self.placing(key, part_of="group/"):
                for group in set(key.texts("idp_groups")):
                    members[group].append(key)
        return members

    def _roles(self) -> Iterator[DocumentDraft]:
        for role in self.resources.managed(_ROLE):
            id = role.if_known("id")
            if name := _slug(role) or id:
                aliases = [f"role/{id}"] if id else []
                yield DocumentDraft(
                    "spacelift.role", {"role": name}, partial(_actions, role), [role], aliases
                )
            else:
                self.note(f"`{role}` has no slug until `apply`, so the next plan gives its document")

    def _note_what_is_left_out(self) -> None:
        for attachment in self.resources.managed(_ATTACHMENT):
            if "stack_id" in attachment.names():
                self.note(f"`{attachment}` is left out, since we never change a stack's binding")
        for policy in self.resources.managed("spacelift_policy"):
            if policy.if_known("type") == "LOGIN":
                self.note(f"`{policy}` is left out, since login policies are only watched")
        self.note_left_out([_SPACE], "a space's parent and inheritance are only watched")

    def _described(self, word: str, resource: Resource) -> _Principal:
        if word != "api_key":
            return _Principal(word, resource.text(_HOLDERS[word].name).strip(), resource.if_known("id"))
        id = resource.if_known("id")
        return _Principal(word, id or self._name_of_new(resource), id)

    def _names_of_key(self, who: _Principal) -> list[str | None]:
        return [
            key.if_known("name") for key in self.resources.with_id(who.reference, _HOLDERS[who.word].type)
        ]

    def _attached(self, attachment: Resource, among: Resources) -> _Principal:
        words = [word for word, holder in _HOLDERS.items() if holder.attached_by in attachment.names()]
        if len(words) != 1:
            raise CannotConvert("it does not name exactly one user, group, API key or stack; correct it")
        word, holder = words[0], _HOLDERS[words[0]]
        if resource := among.named_by(attachment, holder.attached_by, holder.type):
            return self._described(word, resource)
        id = attachment.text(holder.attached_by)
        live = None if self.is_offline or word == "api_key" else self._live().principals[word].by_id.get(id)
        return _Principal(word, live.reference if live else id, id)

    def _name_of_new(self, resource: Resource) -> str:
        """An API key or a space with no id yet. Their names repeat, and a namesake would get its access."""
        name, problem = resource.text("name"), f"`{resource}` has no id until `apply`, and names repeat"
        directory = self.ask(problem).latest()
        index = directory.spaces if resource.type == _SPACE else directory.principals["api_key"]
        planned = [one for one in self.resources.managed(resource.type) if one.if_known("name") == name]
        if index.matches(name) or len(planned) > 1:
            raise CannotConvert(
                f"{problem}, as this one does; apply it first, with `-target`, and plan again"
            )
        return name

    def _content(
        self, who: _Principal, resources: Sequence[Resource], keys: Sequence[Resource]
    ) -> dict[str, Any]:
        attached = {self._binding(one, self.resources) for one in resources if one.type == _ATTACHMENT}
        listed = {self._level(block) for one in resources for block in one.blocks("policy")}
        # `policy` also shows each attachment of a built-in role, even one that the plan destroys.
        detached = set(self._detached(who)) - attached if listed else set()
        for binding in attached | detached:
            if not binding.has_slug and any(one.space == binding.space for one in listed):
                self.ask(
                    "a role that is attached by its id may be one that `policy` has too, and needs its slug"
                )
        had = {self._level(block) for one in resources if one.prior for block in one.prior.blocks("policy")}
        bindings = {one[:2]: one for one in (*(listed - (detached & had)), *attached)}
        items = [
            Item({"space": one.space, "role": one.role}, self._names(who, one), one.is_admin)
            for _, one in sorted(bindings.items())
        ]
        fields: dict[str, Any] = {"authoritative": False, "bindings": items}
        if who.word == "group":
            is_admin = any(item.admin for item in items)
            members = sorted((self._member(key, is_admin) for key in keys), key=attrgetter("value"))
            fields["api_keys"] = members or None
        return fields

    def _member(self, key: Resource, is_admin: bool) -> Item:
        reference = self._described("api_key", key).reference
        names = [name for name in (reference, key.if_known("name")) if name]
        return Item(reference, [*names, *(f"api_key:{name}" for name in names)], is_admin)

    def _names(self, who: _Principal, binding: _Binding) -> list[str]:
        spaces = [
            binding.space,
            *(one.if_known("name") for one in self.resources.with_id(binding.space, _SPACE)),
        ]
        return [*(f"{space}/{binding.role}" for space in spaces if space), who.reference]

    def _detached(self, who: _Principal) -> Iterator[_Binding]:
        """The principal's attachments as they were before the plan."""
        attribute = _HOLDERS[who.word].attached_by
        for attachment in self.before.having(attribute, who.id, _ATTACHMENT) if who.id else ():
            yield self._binding(attachment, self.before)

    def _level(self, policy: Block) -> _Binding:
        if not (role := LEVELS.get(policy.text("role").upper())):
            raise CannotConvert(f"`{policy.place('role')}` is none of {', '.join(LEVELS)}; correct it")
        return _Binding(self._space(policy), role, is_admin=role == SPACE_ADMIN)

    def _space(self, block: Block) -> str:
        if block.is_known("space_id"):
            return block.text("space_id")
        space = self.resources.named_by(block, "space_id", _SPACE)
        assert space  # it is None only for an id that is known
        return self._name_of_new(space)

    def _binding(self, attachment: Resource, among: Resources) -> _Binding:
        space, role = self._space(attachment), among.named_by(attachment, "role_id", _ROLE)
        if role and (slug := _slug(role)):
            actions = role.texts("actions") if role.is_known("actions") else ()
            return _Binding(space, slug, is_admin=slug == SPACE_ADMIN or ADMIN_ACTION in actions)
        id = attachment.text("role_id")
        if self.is_offline:
            return _Binding(space, id, has_slug=False)
        if not (live := self._live().roles.by_id.get(id)):
            raise CannotConvert(f"Spacelift has no role with the id in `{attachment.place('role_id')}`")
        return _Binding(space, live.reference, is_admin=id in self._live().admin_roles)

    def _live(self) -> Directory:
        return self.ask("an id has no name").latest()


def _may_be_part_of(attachment: Resource) -> str:
    """Any principal of its type, if its own is unknown or sensitive."""
    hidden = (word for word, holder in _HOLDERS.items() if not attachment.is_known(holder.attached_by))
    return next((f"{word}/" for word in hidden), "")


def _slug(role: Resource) -> str | None:
    """None also for a custom role called `admin`, which a document would take for the built-in level."""
    slug = role.if_known("slug")
    return None if slug and slug.upper() in LEVELS else slug


def _actions(role: Resource) -> dict[str, Any]:
    names = sorted(set(role.texts("actions")))
    return {"authoritative": True, "actions": [Item(name, [name], name == ADMIN_ACTION) for name in names]}
