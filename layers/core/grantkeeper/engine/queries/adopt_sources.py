"""Finds the change that `adopt` is asked about: in a run's record, in present drift, or in the watch."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from grantkeeper.engine.discovery import without_document
from grantkeeper.engine.planner import Planner
from grantkeeper.engine.queries.adopt_edits import CannotAdopt, Wish, order_of
from grantkeeper.engine.records import Reverted
from grantkeeper.engine.state import OpenChange
from grantkeeper.model.contract import Found, Kind, Observation, Reader, Wanted
from grantkeeper.model.entries import Action, Entry, Nature
from grantkeeper.model.reports import Reason
from grantkeeper.model.text import command, digest
from grantkeeper.model.watch import Fact
from grantkeeper.planning.diff import diff
from grantkeeper.planning.draft import Draft
from grantkeeper.planning.inputs import ORDER
from grantkeeper.planning.watch import Seen


def reverted_by_run(reverted: Reverted, observation: Observation, *, named: bool) -> Wish:
    """The end of a declared `expires` is no change by hand, so it counts only if ENTRY names it."""
    if reverted.platform_id != observation.platform_id or reverted.instance != observation.instance:
        raise CannotAdopt("the name now leads to another object than the one that the run repaired")
    wish = Wish(reverted.entries, frozenset(reverted.moved), reverted.order, reverted.labels)
    return wish if named else wish.only(wish.labels.keys() - set(reverted.expired))


def present_drift(draft: Draft, *, named: bool) -> Wish:
    """What is live and not as declared.

    What the document leaves alone, has let expire, or has itself changed counts only if ENTRY names it. The
    last may be a leaver whose removal waits for an approval, or for the end of a pause.
    """
    kind, observation, classified = draft.read.kind, draft.read.observation, draft.classified
    inputs, live = draft.read.inputs, classified.facts.live
    declared = {entry.key: entry for entry in observation.declared}
    stored = draft.read.memory  # by the last pass, and so of the published document
    by_document = {key for key, is_drift in stored.differing.items() if not is_drift}
    by_document = by_document.difference(stored.newcomers, stored.excused)
    by_document.update(draft.memory.limited, declared.keys() & draft.adjusted)
    entries: dict[str, Entry | None] = {}
    for key in dict.fromkeys([*live, *declared]):
        now, wanted = live.get(key), declared.get(key)
        has_expired = bool(wanted and inputs.has_expired(wanted))
        if now is None:
            is_change = bool(wanted and not (has_expired or inputs.blocks(wanted) or wanted.claimed_by))
        else:
            is_change = not now.scaffolding and (has_expired or not wanted or wanted.value != now.value)
        is_left_alone = classified.leaves_alone(key) and not wanted
        if is_change and (named or not (has_expired or is_left_alone)):
            entries[key] = now
    fixed = {key for key, kept in classified.kept.items() if kept.reason is not Reason.ALLOWED}
    moves = (c for c in diff(kind, observation.live, observation.declared, fixed) if c.action is Action.MOVE)
    moved = frozenset(change.key for change in moves)
    labels = {key: (live.get(key) or declared[key]).label for key in (*entries, *moved)}
    wish = Wish(entries, moved, order_of(observation.live), labels)
    unwritten = {*(by_document & entries.keys()), *(moved if ORDER in by_document else ())}
    if named or not unwritten:
        return wish
    return replace(wish.only(labels.keys() - unwritten), unwritten=[labels[key] for key in unwritten])


def split_below(
    kind: Kind[Any], observation: Observation, wish: Wish
) -> tuple[Wish, list[tuple[Found, Wish]]]:
    """What a catch-all can declare itself, and what needs a document of each target below it."""
    own = set(wish.labels)
    below: dict[str, tuple[Found, list[Entry]]] = {}
    for key, entry in wish.entries.items():
        if entry and (place := kind.declared_below(observation, entry)):
            found, there = place
            below.setdefault(found.platform_id, (found, []))[1].append(there)
            own.remove(key)
    return wish.only(own), [
        (found, Wish({one.key: one for one in entries}, labels={one.key: one.label for one in entries}))
        for found, entries in below.values()
    ]


class WatchedChange:
    """An unreviewed change, and the targets whose documents could declare it."""

    def __init__(self, reader: Reader, change: OpenChange) -> None:
        self._reader, self._subject = reader, change.change.subject
        name, _, part = change.item.partition("/")
        facts = (one for one in reader.watcher(name).read(part) if isinstance(one, Fact))
        now = next((one for one in facts if one.key == change.key), None)
        self._is_as_reported = (digest(now.value) if now else None) == change.after
        fact: Fact | Seen | None = now or change.before
        self._refs = fact.refs if fact else ()
        self._grant_id = (fact and fact.follows) or change.key

    def candidates(self, planner: Planner) -> Iterator[Wanted]:
        """Those with a document first, and catch-alls last."""
        if not self._refs:
            return
        if not self._is_as_reported:  # or an id that someone has reviewed would bless another role
            look = command("reconcile", planner.connection, "--full")
            raise CannotAdopt(f"it has changed again since it was reported, and `{look}` shows how")
        documents = planner.documents
        known = {target for ref in self._refs for target in planner.routes.targets_of(ref)} | {self._subject}
        for target in sorted(known & documents.known):
            if target not in documents:
                raise CannotAdopt(f"the document of `{target}` is invalid; correct it first")
            yield planner.wanted(target)
        found = [one for one in self._reader.discover() if one.importable and one.platform_id in self._refs]
        found.sort(key=lambda one: self._refs.index(one.platform_id))
        kinds = {one.document.kind: documents.platform.kind(one.document.kind) for one in found}
        for one in sorted(found, key=lambda one: kinds[one.document.kind].is_catch_all(one.document)):
            kind = kinds[one.document.kind]
            if (target := kind.target_id(one.document)) in documents:
                yield replace(planner.wanted(target), document=kind.extended(documents[target], one.document))
            elif wanted := without_document(planner, one):
                yield wanted

    def wish(self, kind: Kind[Any], observation: Observation) -> Wish | None:
        """None unless this target shows the entry."""
        for entry in observation.live:
            if kind.grant_id(observation, entry) == self._grant_id and not entry.claimed_by:
                return Wish(
                    {entry.key: entry}, order=order_of(observation.live), labels={entry.key: entry.label}
                )
        for entry in observation.declared:
            if kind.grant_id(observation, entry) == self._grant_id and entry.nature is not Nature.SETTING:
                return Wish(
                    {entry.key: None}, order=order_of(observation.live), labels={entry.key: entry.label}
                )
        return None
