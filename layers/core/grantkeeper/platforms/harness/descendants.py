"""The assignments below a scope whose document has `descendants: true`, and who decides each.

A scope that another document decides wholly is not read, so the cost goes by what has no document. The rest
is read in bulk and in one go, so there is a limit to it.
"""

from collections.abc import Container, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple

from grantkeeper.model.entries import Entry
from grantkeeper.model.text import command
from grantkeeper.platforms.harness.bindings import Binding, PrincipalType, user_ids
from grantkeeper.platforms.harness.client import Json, RequestRefused
from grantkeeper.platforms.harness.directory import Directory
from grantkeeper.platforms.harness.holdings import (
    MOST_READ_ALONE,
    MOST_ROWS_BELOW,
    RoleHolding,
    TooManyRows,
    by_scope,
    holding_of,
)
from grantkeeper.platforms.harness.protection import live_entries
from grantkeeper.platforms.harness.scope_tree import BATCH
from grantkeeper.platforms.harness.scopes import Level, Scope, ScopedDocument, path_of

_FEW = 3  # so many scopes are read one by one, as their own documents would read them


class Below(NamedTuple):
    """What a catch-all governs outside its own scope."""

    entries: list[Entry]
    skipped: dict[str, str]  # as `Observation.skipped`


def target_at(scope: Scope) -> str:
    return f"role_assignments/{path_of(scope)}"


def label_below(label: str, path: str) -> str:
    return f"{label} in {path}"


def read_below(document: ScopedDocument, directory: Directory, known: Container[str]) -> Below:
    """`known` has the targets that were read before. One of those with no valid document has a broken one."""
    top, documents, tree = document.scope, directory.documents, directory.tree
    scopes = tree.below(top)
    for level in list(Level)[len(top) + 1 :]:  # or the lists of scopes shrink without an error
        tree.require(top, f"core_{level}_view")
    nearer: dict[Scope, Any] = {at: documents[t] for at in scopes if (t := target_at(at)) in documents}
    broken = {at for at in scopes if at not in nearer and target_at(at) in known}
    whole = {at for at, one in nearer.items() if one.authoritative}
    # An organization's broken document may be a catch-all too.
    catch_alls = {at for at in whole if nearer[at].descendants} | {at for at in broken if len(at) == 1}
    taken = whole | broken
    ours = [at for at in scopes if at not in taken and at[:1] not in catch_alls]
    try:
        held = _holdings(directory, top, ours, nearer, is_most=2 * len(ours) > len(scopes))
    except TooManyRows:
        way_out = command("import", directory.client.link.connection)
        message = (
            f"the {len(ours):,} scopes below with no authoritative document are too much to read at once, so "
            f"nothing is repaired here; run `{way_out}` and publish, "
            "to give each scope a document of its own, or remove `descendants`"
        )
        raise RequestRefused("too_much_below", message) from None
    everything = [one for holdings in held.values() for one in holdings]
    directory.emails |= {one.binding.identifier: one.email.lower() for one in everything if one.email}
    directory.declared_outsiders(document, user_ids(one.binding for one in everything), set())
    admins = directory.admins_among(everything)
    entries = [entry for at in ours for entry in _entries(at, held[at], admins, nearer.get(at), directory)]
    skipped = {f"{path_of(at)} ": target_at(at) for at in sorted(taken) if at[:-1] not in catch_alls}
    return Below(entries, skipped | {f"{path_of(at)}/": target_at(at) for at in sorted(catch_alls)})


def _entries(
    scope: Scope, holdings: Sequence[RoleHolding], admins: Set[Binding], own: Any, directory: Directory
) -> Iterator[Entry]:
    """`own` is the scope's document, if any. It is not authoritative, so it decides only what it declares."""
    declared = {Binding.declared(scope, item).spelt() for item in own.assignments} if own else set()
    path = path_of(scope)
    for entry in live_entries(holdings, admins, declared, directory):
        yield replace(
            entry,
            key=f"{path} {entry.key}",
            label=label_below(entry.label, path),
            aliases=(entry.label, path, *entry.aliases),
            detail=entry.detail | {"scope": path},
            claimed_by=target_at(scope) if declared & {entry.key, entry.label} else None,
        )


def in_its_scope(entry: Entry) -> Entry:
    """One of `Below.entries`, as a document of that scope would read it."""
    label, path, *aliases = entry.aliases
    key = entry.key.removeprefix(f"{path} ")
    detail = {name: value for name, value in entry.detail.items() if name != "scope"}
    return replace(entry, key=key, label=label, aliases=tuple(aliases), detail=detail, claimed_by=None)


def _holdings(
    directory: Directory, top: Scope, scopes: Sequence[Scope], documented: Container[Scope], *, is_most: bool
) -> dict[Scope, list[RoleHolding]]:
    """Where a document's entries must be recognised, the scope is read as that document reads it."""
    in_bulk = [scope for scope in scopes if scope not in documented]
    rows = _rows(directory, top, in_bulk, is_most=is_most) if len(in_bulk) > _FEW else {}
    parsed = {scope: [holding_of(scope, row) for row in found] for scope, found in rows.items()}
    held = {scope: [one for one in found if one] for scope, found in parsed.items() if all(found)}
    # No rows may mean that the server has mistaken the filter. A different scope is tried each time.
    empty = [scope for scope, found in held.items() if not found]
    if empty and directory.holdings.read_alone(empty[int(directory.client.link.clock.now()) % len(empty)]):
        held = {scope: found for scope, found in held.items() if found}
    if len(scopes) - len(held) > MOST_READ_ALONE:
        raise TooManyRows
    return held | {scope: directory.holdings.read_alone(scope) for scope in scopes if scope not in held}


def _rows(
    directory: Directory, top: Scope, scopes: Sequence[Scope], *, is_most: bool
) -> Mapping[Scope, list[Json]]:
    """Nothing if the server has no read across scopes."""
    batches = [None] if is_most else [scopes[at : at + BATCH] for at in range(0, len(scopes), BATCH)]
    rows: list[Json] = []
    for batch in batches:
        found = directory.holdings.rows_across(top, batch, PrincipalType, MOST_ROWS_BELOW)
        if found is None:
            return {}
        rows += found
        if len(rows) > len(PrincipalType) * MOST_ROWS_BELOW:
            raise TooManyRows
    return by_scope(rows, scopes)
