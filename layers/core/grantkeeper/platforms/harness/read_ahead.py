"""Lets a sweep read the assignments of many scopes at once.

The read across scopes is believed only where it shows a scope as its document declares it. A scope that looks
empty or different is read by itself, so drift, a deleted scope and a read-back all rest on the plain read.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile
from random import Random
from typing import Any

from grantkeeper.model.errors import LoginRefused, PlatformError, Throttled, adapter_errors
from grantkeeper.platforms.harness.bindings import Binding, PrincipalType, user_ids
from grantkeeper.platforms.harness.directory import Directory
from grantkeeper.platforms.harness.holdings import (
    MOST_ROWS,
    RETRY_SECONDS,
    VIEW_PERMISSIONS,
    RoleHolding,
    by_scope,
    holding_of,
)
from grantkeeper.platforms.harness.protection import ASSIGNMENTS_KIND, is_ours
from grantkeeper.platforms.harness.scope_tree import BATCH
from grantkeeper.platforms.harness.scopes import Scope

_FEWEST = 5  # fewer scopes than this are read as cheaply one by one
# In the link's warm values. `descendants` has a wait of its own, since it cannot do without the read.
_RETRY_AT = "read_ahead_retry_at"


class ReadAhead:
    """Lasts for one read. A batch is a few requests, and is read only when its first scope is asked for."""

    def __init__(self, directory: Directory) -> None:
        self.directory, self._link = directory, directory.client.link
        # The account's own read says who its last administrator is, so it is always the plain one.
        self._documents = [
            one.document
            for one in directory.wanted
            if one.document.kind == ASSIGNMENTS_KIND and not one.importing
            if one.document.scope and one.document.scope not in directory.client.written
        ]
        self._places = {document.scope: place for place, document in enumerate(self._documents)}
        # The batch. It is empty for a scope that it says too little of.
        self._held: dict[Scope, list[RoleHolding]] = {}
        self._is_quiet = self._is_checked = False

    def confirmed(self, document: Any) -> list[RoleHolding] | None:
        """The scope's assignments, if the read across scopes shows them as declared."""
        if self._is_quiet and document.scope not in self._held:
            self._read_batch(document.scope)
        holdings = self._held.pop(document.scope, None)
        return holdings if holdings and self._are_as_declared(document, holdings) else None

    def note(self, document: Any, holdings: Sequence[RoleHolding]) -> None:
        """A batch begins only after a quiet scope, so that no repair waits for one."""
        self._is_quiet = len(self._documents) > _FEWEST and self._are_as_declared(document, holdings)

    def _are_as_declared(self, document: Any, holdings: Sequence[RoleHolding]) -> bool:
        now, emails = self._link.clock.now(), self.directory.emails
        missing = {
            (Binding.declared(document.scope, item).spelt(), item.disabled)
            for item in document.assignments
            if not item.has_expired(now)
        }
        for one in holdings:
            binding = one.binding
            email = emails.get(binding.identifier) if binding.type == PrincipalType.USER else None
            declared = missing & {(binding.spelt(), one.disabled), (binding.spelt(email), one.disabled)}
            if not (declared or one.managed or is_ours(binding, self.directory)):
                return False
            missing -= declared
        return not missing

    def _read_batch(self, first: Scope) -> None:
        scopes = self._batch(first)
        if len(scopes) < _FEWEST or self._link.clock.now() < self._link.warm.get(_RETRY_AT, 0):
            return
        try:
            with adapter_errors():
                self._held = self._read(scopes)
        except (LoginRefused, Throttled):
            raise
        except PlatformError:
            self._held = {}
        if not self._held:
            self._link.warm[_RETRY_AT] = self._link.clock.now() + RETRY_SECONDS

    def _batch(self, first: Scope) -> list[Scope]:
        """As many as should fit in `MOST_ROWS`, with one undeclared row in each."""
        start = self._places.get(first, len(self._documents))
        documents = self._documents[start : start + BATCH]
        rows = accumulate(len(document.assignments) + 1 for document in documents)
        fitting = takewhile(lambda pair: pair[1] <= MOST_ROWS, zip(documents, rows, strict=True))
        return [document.scope for document, _ in fitting]

    def _read(self, scopes: Sequence[Scope]) -> dict[Scope, list[RoleHolding]]:
        """Nothing if the server's answer is not to be believed."""
        directory, held = self.directory, dict[Scope, list[RoleHolding]]()
        top = scopes[0][:1] if len({scope[0] for scope in scopes}) == 1 else ()
        # Harness checks our rights only at `top`. Where we lack one, the plain read must say so.
        visible = directory.tree.where_permitted(scopes, VIEW_PERMISSIONS)
        rows = directory.holdings.fetch_across(top, visible, PrincipalType, 2 * MOST_ROWS) if visible else []
        for scope, found in by_scope(rows, visible).items():
            parsed = [holding_of(scope, row) for row in found]
            held |= {scope: [one for one in parsed if one]} if all(parsed) else {}
        if not (held and self._agrees_with_a_plain_read(held)):
            return {}
        directory.look_up_users(user_ids(one.binding for found in held.values() for one in found))
        return {scope: held.get(scope, []) for scope in scopes}

    def _agrees_with_a_plain_read(self, held: dict[Scope, list[RoleHolding]]) -> bool:
        """Each read tries one scope, by chance. One that looks empty is never believed, so needs no try."""
        if self._is_checked or not (filled := [scope for scope, found in held.items() if found]):
            return True
        scope = Random(self._link.clock.now()).choice(filled)
        self._is_checked = _compared(held[scope]) == _compared(self.directory.holdings.read_alone(scope))
        return self._is_checked


def _compared(holdings: Iterable[RoleHolding]) -> set[tuple[str, Binding, bool, bool]]:
    return {(one.id, one.binding, one.disabled, one.managed) for one in holdings}
