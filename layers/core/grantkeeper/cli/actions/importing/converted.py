"""Makes the text of one document from a converter's draft: a new file, or the edit of one that exists."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from grantkeeper.cli.values import ImportOptions
from grantkeeper.conversion.contract import DocumentDraft, Item
from grantkeeper.conversion.resources import CannotConvert
from grantkeeper.estate.explain import explain, shown
from grantkeeper.estate.numbering import as_written
from grantkeeper.estate.writing import REVIEW, to_yaml
from grantkeeper.model.contract import Kind
from grantkeeper.model.documents import Document
from grantkeeper.model.findings import Flaw
from grantkeeper.model.settings import ConnectionSettings
from grantkeeper.model.text import matches_any, plural

_NOTES = ("expires", "reason")  # the keys of an item that only its document knows


class ConvertedDocument:
    """A draft's fields after the flags, validated. Raises `CannotConvert`."""

    def __init__(
        self, draft: DocumentDraft, kind: Kind[Any], settings: ConnectionSettings, options: ImportOptions
    ) -> None:
        self._address = {name: value for name, value in draft.address.items() if value is not None}
        self._is_ordered = kind.ordered
        self._admin: list[Any] = []
        self.excluded: list[str] = []  # the patterns of --exclude that matched an entry
        content = {
            name: self._entries(value, options.exclude) if isinstance(value, list) else value
            for name, value in draft.content().items()
        }
        authoritative = content.pop("authoritative")
        self._ignore = list(dict.fromkeys([*content.pop("ignore", ()), *self.excluded]))
        self._content: dict[str, Any] = {
            "authoritative": authoritative if options.authoritative is None else options.authoritative,
            **({"mode": options.mode} if options.mode else {}),
            **({"ignore": self._ignore} if self._ignore else {}),
            **content,
        }
        given = {name: value for name, value in self._content.items() if value is not None}
        self._fields = {"kind": kind.name, **self._address, **given}
        self.warnings: list[str] = []
        self.document = self._validated(kind, settings)

    @property
    def admin_grants(self) -> int:
        return len(self._admin)

    def review(self, item: Any) -> str | None:
        return REVIEW if item in self._admin else None

    def as_new_file(self) -> bytes:
        return to_yaml(self._fields, self.review).encode(errors="replace")

    def changes_to(self, old: Document) -> dict[str, Any]:
        """The keys to set in the target's present document; None removes one. Its address stays as it is."""
        changes: dict[str, Any] = {}
        for name, value in self._content.items():
            before, after = getattr(old, name), getattr(self.document, name)
            if name == "ignore":
                if more := [pattern for pattern in self._ignore if pattern not in old.ignore]:
                    changes[name] = [*old.ignore, *more]
            elif isinstance(before, tuple) and isinstance(after, tuple) and value is not None:
                if self._meanings(before) != self._meanings(after):
                    changes[name] = self._with_notes(name, value, before)
            elif before != after:
                changes[name] = value
        if "authoritative" in changes:
            self.warnings.append(f"it is {'now' if changes['authoritative'] else 'no longer'} authoritative")
        return changes

    def _meanings(self, items: Sequence[Any]) -> list[str]:
        """Where order decides nothing, a list that someone has arranged, or that a team fills, can stay."""
        meanings = list(map(_meaning, items))
        return meanings if self._is_ordered else sorted(meanings)

    def _entries(self, items: Sequence[Any], exclude: Sequence[str]) -> list[Any]:
        entries = []
        for item in items:
            if not isinstance(item, Item):
                entries.append(item)
            elif patterns := [one for one in exclude if matches_any([one], item.names)]:
                self.excluded += patterns
            else:
                entries.append(item.value)
                self._admin += [item.value] * item.admin
        return entries

    def _with_notes(self, name: str, items: Sequence[Any], old: Sequence[Any]) -> list[Any]:
        """Keeps the expiry and reason of each entry that stays, or a temporary grant would last for good."""
        left, written = {_meaning(item): item for item in old}, []
        for item, model in zip(items, getattr(self.document, name), strict=True):
            same = left.pop(_meaning(model), None)
            if same and any(getattr(same, key, None) for key in _NOTES):
                noted = as_written(same)
                self._admin = [noted if one == item else one for one in self._admin]
                item = noted
            written.append(item)
        if left:
            self.warnings.append(f"`{name}` loses or changes {plural(len(left), 'entry', 'entries')}")
        return written

    def _validated(self, kind: Kind[Any], settings: ConnectionSettings) -> Document:
        try:
            document: Document = kind.model.model_validate(self._fields)
        except ValidationError as error:
            flaw = explain(error, kind.model, self._fields)[0]
            raise CannotConvert(self._invalid(flaw)) from None
        for flaw in kind.flaws(document, settings):
            if not flaw.warning:
                raise CannotConvert(self._invalid(flaw))
            self.warnings.append(flaw.message)
        return document

    def _invalid(self, flaw: Flaw) -> str:
        """Says where the wrong value is, and leaves it out: it may be a secret in the wrong place."""
        value: Any = self._fields
        for step in flaw.where:
            inside = (
                range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
            )
            value = value[step] if step in inside else None
        message = flaw.message
        if isinstance(value, str):
            quoted = (shown(value), f"`{value}`", f"`{value.strip()}`")
            message = re.sub("|".join(re.escape(one) for one in quoted if "`" in one), "its value", message)
        steps = (f"item {step + 1}" if isinstance(step, int) else f"`{step}`" for step in flaw.where)
        place = ", ".join(step for step in steps if not message.startswith(step))
        return f"it does not make a valid document{f' ({place})' if place else ''}: {message}"


def _meaning(item: Any) -> str:
    """An entry without its notes, however it is spelt."""
    return item.model_dump_json(exclude=set(_NOTES)) if isinstance(item, BaseModel) else repr(item)
