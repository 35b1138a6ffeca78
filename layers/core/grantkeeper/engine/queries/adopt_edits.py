"""Works out the few edits that make a document declare some entries as they were found. It makes no request.

It knows no kind. An entry's item is what `Kind.export` gives with that entry and does not give without it.
"""

from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from grantkeeper.estate.explain import fields_of as model_fields
from grantkeeper.estate.explain import models_in
from grantkeeper.estate.numbering import NumberedItems
from grantkeeper.estate.writing import flow
from grantkeeper.model.adoption import Edit, fields_of
from grantkeeper.model.contract import Kind, Observation
from grantkeeper.model.documents import DeclaredEntry
from grantkeeper.model.entries import Entry, Nature
from grantkeeper.model.text import quoted
from grantkeeper.planning.ordering import grants_and_restricts

_NOTES = {"expires", "reason", "description"}  # the keys of an item that only its document knows


class CannotAdopt(Exception):
    """The message says why, and what to do."""


@dataclass(frozen=True)
class Wish:
    """What is to become desired on one target."""

    entries: Mapping[str, Entry | None]  # by key; None if it is to be absent
    moved: Set[str] = frozenset()
    order: Sequence[str] = ()  # in an ordered kind: the keys as they were found
    labels: Mapping[str, str] = field(default_factory=dict)  # of all those entries and moves
    unwritten: Sequence[str] = ()  # the labels of what is left out since it differs by a document's doing

    def only(self, keys: Set[str]) -> "Wish":
        entries = {key: entry for key, entry in self.entries.items() if key in keys}
        labels = {key: label for key, label in self.labels.items() if key in keys}
        return Wish(entries, self.moved & keys, self.order, labels)

    def order_for(self, declared: Sequence[str]) -> list[str]:
        """These keys, with each new or moved one below the nearest of those that were found above it."""
        absent = {key for key, entry in self.entries.items() if entry is None}
        placed = (self.entries.keys() - set(declared) - absent) | (self.moved & set(declared))
        keys = [key for key in declared if key not in placed and key not in absent]
        present, above = set(keys), None
        for key in self.order:
            if key in placed:
                keys.insert(keys.index(above) + 1 if above else 0, key)
            if key in placed or key in present:
                above = key
        return keys


def cannot_declare(label: str) -> CannotAdopt:
    return CannotAdopt(
        f"this document cannot declare `{label}` as it was found. If a run has reverted it, make it again "
        "under `grantkeeper allow`, and adopt the target"
    )


def listed(names: Iterable[str]) -> str:
    return quoted(sorted(names), 5)


def values_of(entries: Iterable[Entry]) -> dict[str, dict[str, Any] | None]:
    return {entry.key: entry.value for entry in entries}


def order_of(entries: Iterable[Entry]) -> list[str]:
    return [entry.key for entry in entries if entry.in_order]


def restricting_sides(kind: Kind[Any], entries: Sequence[Entry]) -> set[str]:
    """The keys of the second entries of grants that also restrict. They come and go with their rules."""
    both = {entry.label for entry in entries if grants_and_restricts(kind, entry)}
    return {e.key for e in entries if e.label in both and e.nature is Nature.RESTRICTION and not e.in_order}


class EditFinder:
    """`observation` is of the document, and `numbered` of `items.document`."""

    def __init__(
        self,
        kind: Kind[Any],
        observation: Observation,
        items: NumberedItems,
        numbered: Observation,
        wish: Wish,
    ) -> None:
        self._kind, self._observation, self._wish, self._items = kind, observation, wish, items
        self._declared = {entry.key: entry for entry in observation.declared}
        self._numbered = {entry.key: entry for entry in numbered.declared}
        self._given = fields_of(observation.document)
        found = {entry.key: entry for entry in observation.live} | dict(wish.entries)
        self._found = [entry for entry in found.values() if entry]

    def edits(self, expires: str | None) -> list[Edit]:
        edits: dict[str, list[Edit]] = {key: [] for key in self._wish.labels}
        for key, entry in self._wish.entries.items():
            edits[key] += self._edits_for(self._declared.get(key), entry, expires)
        if expires and (label := next(map(self._wish.labels.get, self._wish.moved), None)):
            raise cannot_expire(label, "is moved")
        ranked = order_of(self._observation.declared)
        result, after = [], -1
        for key in self._wish.order_for(ranked) if self._kind.ordered else ():
            own = edits.pop(key, [])
            if key not in self._declared:
                own = [edit.model_copy(update={"after": after}) for edit in own]
            elif key in self._wish.moved:
                name, at = self._place(self._declared[key])
                own.append(Edit(action="move", entry=self._wish.labels[key], field=name, at=at, after=after))
            else:
                after = self._place(self._declared[key])[1]
            result += own
        return result + sorted((edit for own in edits.values() for edit in own), key=lambda edit: edit.entry)

    def _edits_for(self, old: Entry | None, new: Entry | None, expires: str | None) -> Iterator[Edit]:
        entry = new or old
        assert entry
        if entry.nature is Nature.SETTING:
            if expires:
                raise cannot_expire(entry.label, "is a setting")
            yield from self._settings(entry, is_there=new is not None)
            return
        # A kind may leave out what gives no access, such as a locked account. Not listing it says so.
        exported = self._item(new) if new else None
        if new and exported:
            yield self._declaring(old, new, *exported, expires)
        elif not old or (new and new.nature is Nature.GRANT):
            raise cannot_declare(entry.label)
        elif expires:
            raise cannot_expire(entry.label, "is removed")
        else:
            name, at = self._place(old)
            yield Edit(action="remove", entry=old.label, field=name, at=at)

    def _declaring(self, old: Entry | None, new: Entry, name: str, item: Any, expires: str | None) -> Edit:
        if expires and not (new.nature is Nature.GRANT and "expires" in self._keys_of(name)):
            raise cannot_expire(new.label, "is not a grant that can have `expires`")
        if old is None:
            value = self._as_mapping(name, item) | {"expires": expires} if expires else item
            after = self._sorted_place(name, new)
            return Edit(action="add", entry=new.label, field=name, after=after, value=value, admin=new.admin)
        name, at = self._place(old)
        if old.value == new.value:  # it has expired
            changed = {"expires": expires}
        elif expires:
            raise cannot_expire(new.label, "is changed, and its end would take the whole grant away")
        else:
            changed = self._changed_keys(getattr(self._observation.document, name)[at], item, old, new)
        return Edit(action="update", entry=new.label, field=name, at=at, value=changed, admin=new.admin)

    def _as_mapping(self, name: str, item: Any) -> dict[str, Any]:
        """An item that may be written as a bare name, spelt out."""
        if isinstance(item, dict):
            return item
        document = self._kind.model.model_validate(self._given | {name: [item]})
        return dict(fields_of(document)[name][0])

    def _keys_of(self, name: str) -> set[str]:
        models = models_in(self._kind.model.model_fields[name].annotation)
        return {key for model in models for key in model_fields(model)}

    @staticmethod
    def _changed_keys(item: Any, exported: Any, old: Entry, new: Entry) -> dict[str, Any]:
        """Defaults that are spelt out stay, and so does the spelling of whom the item is about."""
        if not isinstance(item, DeclaredEntry):
            raise cannot_declare(new.label)
        was, now = (
            one.model_dump(mode="json", by_alias=True) for one in (item, item.model_validate(exported))
        )
        keys = [key for key in was if key not in _NOTES and was[key] != now[key]]
        values = {key for key in old.value | new.value if old.value.get(key) != new.value.get(key)}
        # A switch that an export leaves out is spelt out here, since without it it may not be compared.
        switches = {key: value for key, value in new.value.items() if isinstance(value, bool)}
        return {
            key: exported.get(key, switches.get(key))
            for key in keys
            if key in values or not values <= set(keys)
        }

    def _settings(self, entry: Entry, *, is_there: bool) -> Iterator[Edit]:
        exported, without = self._exported, self._export(without=entry.key)
        names = [name for name in exported if name == entry.key or exported[name] != without.get(name)]
        values = {name: exported[name] for name in names}
        if entry.key in self._given and entry.key not in exported:
            # An export leaves out a setting that is off or empty.
            old = self._given[entry.key]
            values[entry.key] = False if old is True else [] if isinstance(old, list) else None
        if not (values and is_there):  # it is spelt with other keys, such as a hash for a text
            values = {name: one for name, one in exported.items() if not isinstance(one, list | tuple)}
        for name, value in values.items():
            if value != self._given.get(name):
                yield Edit(action="set", entry=entry.label, field=name, value=value)

    @cached_property
    def _exported(self) -> dict[str, Any]:
        return self._export()

    def _export(self, without: str | None = None) -> dict[str, Any]:
        live = [entry for entry in self._found if entry.key != without]
        entries = [entry for entry in live if not (entry.protection or entry.claimed_by or entry.scaffolding)]
        return self._kind.export(replace(self._observation, live=live), entries)

    def _item(self, entry: Entry) -> tuple[str, Any] | None:
        """The list in which an export has this entry, and its item there."""
        without, found = self._export(without=entry.key), []
        for name, items in self._exported.items():
            if isinstance(items, list | tuple) and name != "ignore":
                others = set(map(flow, without.get(name, ())))
                found += [(name, item) for item in items if flow(item) not in others]
        return found[0] if len(found) == 1 else None

    def _place(self, declared: Entry) -> tuple[str, int]:
        if place := self._places.get(declared.key):
            return place
        raise cannot_declare(declared.label)

    @cached_property
    def _places(self) -> dict[str, tuple[str, int]]:
        """By key. An item that cannot carry a number, such as a privilege, is found by its name."""
        named = {
            str(item.get("name") if isinstance(item, dict) else item).casefold(): (name, at)
            for name, items in self._given.items()
            if isinstance(items, list) and name != "ignore"
            for at, item in enumerate(items)
            if not isinstance(getattr(self._observation.document, name)[at], DeclaredEntry)
        }
        places = {}
        for key, entry in self._numbered.items():
            by_name = (
                named.get(name.casefold())
                for name in (key, *entry.names, *entry.value.values())
                if isinstance(name, str)
            )
            if entry.nature is not Nature.SETTING and (
                place := self._items.item_of(entry) or next(filter(None, by_name), None)
            ):
                places[key] = place[0], place[1]
        return places

    def _sorted_place(self, name: str, entry: Entry) -> int:
        """The item that a new one follows: by the alphabet if the list is in that order, or else the last."""
        items = sorted(
            (at, self._numbered[key].label) for key, (of, at) in self._places.items() if of == name
        )
        labels = [label.casefold() for _, label in items]
        if len(labels) < 3 or labels != sorted(labels):
            return len(self._given.get(name) or ()) - 1
        return items[index - 1][0] if (index := bisect(labels, entry.label.casefold())) else -1


def cannot_expire(label: str, why: str) -> CannotAdopt:
    return CannotAdopt(
        f"`{label}` {why}, so it cannot expire; leave out --for, or use `grantkeeper allow` for a while"
    )
