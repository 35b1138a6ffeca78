"""Answers `adopt` with edits to the operator's documents, each proved by a read of the edited document."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from grantkeeper.engine.catalog.documents import Documents
from grantkeeper.engine.context import Context
from grantkeeper.engine.messages import Adopt
from grantkeeper.engine.planner import Planner
from grantkeeper.engine.queries.adopt_copy import differences
from grantkeeper.engine.queries.adopt_edits import (
    CannotAdopt,
    EditFinder,
    Wish,
    cannot_declare,
    cannot_expire,
    listed,
    order_of,
    restricting_sides,
    values_of,
)
from grantkeeper.engine.queries.adopt_sources import (
    WatchedChange,
    present_drift,
    reverted_by_run,
    split_below,
)
from grantkeeper.engine.records import RequestReply, RunRecord
from grantkeeper.engine.run_index import read_run
from grantkeeper.engine.slices import Slice
from grantkeeper.engine.state import stored_states
from grantkeeper.estate.numbering import NumberedItems
from grantkeeper.model.adoption import Adoption, Edit, applied, fields_of
from grantkeeper.model.contract import Found, Kind, Observation, Reader, Unreadable, Wanted
from grantkeeper.model.documents import Document
from grantkeeper.model.entries import Nature
from grantkeeper.model.errors import adapter_errors, aws_errors
from grantkeeper.model.findings import Severity
from grantkeeper.model.text import command
from grantkeeper.planning.classify import protection
from grantkeeper.planning.draft import draft_plan
from grantkeeper.planning.inputs import Memory

_PUBLISH_FIRST = "update your copy of the estate, or publish it first"


@dataclass(frozen=True)
class Adopter:
    """`planner` has the operator's documents, and `published` those in force."""

    context: Context
    planner: Planner
    published: Documents
    reader: Reader
    asked: Adopt

    def answer(self) -> RequestReply:
        message, time = self.context.message, Slice(self.planner.clock)
        with adapter_errors():
            if self.asked.change:
                return RequestReply(adoptions=[self._of_unreviewed()])
            with aws_errors():
                record = read_run(self.context.ports.bucket, self.asked.run) if self.asked.run else None
            targets = sorted(target for target in self.asked.targets if target > message.cursor)
            adoptions, left = list[Adoption](), len(targets)
            for target in targets:
                adoptions += self._of_target(target, record)
                left -= 1
                if not time.lasts():
                    break
        cursor = targets[-left - 1] if left else ""
        return RequestReply(done=not left, cursor=cursor, remaining=left, adoptions=adoptions)

    def _of_target(self, target: str, record: RunRecord | None) -> list[Adoption]:
        """Its own and, for a catch-all, one for each target below it that has a change."""
        named = self.asked.entry is not None
        try:
            observation = self._read_document(target)
            if record:
                reverted = record.reverted[f"{self.planner.connection}/{target}"]
                wish = reverted_by_run(reverted, observation, named=named)
            else:
                with aws_errors():
                    [(_, state)] = stored_states(self.context.ports.table, self.planner.connection, [target])
                wish = present_drift(self.planner.draft(observation, state), named=named)
            self._require_as_published(observation, wish)
            chosen, others = self._chosen(observation, wish)
            own, below = split_below(self._kind(observation), observation, chosen)
            adoption = self._of_document(observation, own)
        except CannotAdopt as error:
            return [Adoption(target=target, refusals=[str(error)])]
        adoption.others = others
        if wish.unwritten:
            adoption.notes.append(
                f"left out {listed(wish.unwritten)}, where the platform has yet to follow the document; "
                "name an ENTRY to adopt it anyway"
            )
        return [adoption, *(self._of_below(*one) for one in below)]

    def _of_below(self, found: Found, wish: Wish) -> Adoption:
        documents = self.planner.documents
        target = documents.platform.kind(found.document.kind).target_id(found.document)
        names = [target, *self.planner.routes.other_names(target, found.platform_id)]
        try:
            if known := next((name for name in names if name in documents.known), None):
                return self._declaring(self._read_document(target := known), wish)
            return self._declaring(self._read(Wanted(target, found.document, found.platform_id)), wish)
        except CannotAdopt as error:
            return Adoption(target=target, refusals=[str(error)])

    def _of_unreviewed(self) -> Adoption:
        if not (change := self.context.state.watch.open.get(self.asked.change)):
            return Adoption(target="", refusals=[f"the change {self.asked.change} has just been closed"])
        target, watched = change.change.subject, WatchedChange(self.reader, change)
        acknowledge = f"to accept it, run `{command('acknowledge', self.asked.change, '--reason', 'REASON')}`"
        try:
            for wanted in watched.candidates(self.planner):
                observation = self._read(wanted)
                if wish := watched.wish(self._kind(observation), observation):
                    target = wanted.target
                    chosen, others = self._chosen(observation, wish)
                    adoption = self._declaring(observation, chosen)
                    adoption.others = others
                    return adoption
            raise CannotAdopt(f"no kind of document can declare this change ({change.change.summary})")
        except CannotAdopt as error:
            return Adoption(target=target, refusals=[f"{error}; {acknowledge}"])

    def _declaring(self, found: Observation, wish: Wish) -> Adoption:
        """The edits to the target's document, or else a new one."""
        if found.target in self.planner.documents:
            observation = self._showing(found, self._read_document(found.target))
            self._require_as_published(observation, wish)
            return self._of_document(observation, wish)
        if found.target in self.published.known:
            raise CannotAdopt(f"its published document is not in this folder; {_PUBLISH_FIRST}")
        return self._new_document(found, wish)

    def _showing(self, found: Observation, read: Observation) -> Observation:
        """Some kinds read only what a document lists, and an entry must be seen to be added."""
        is_partial = self._kind(found).reads_only_declared
        return replace(read, live=found.live, context=found.context) if is_partial else read

    def _of_document(self, observation: Observation, chosen: Wish) -> Adoption:
        """The edits to a document that the operator has."""
        wish = self._without_declared(observation, chosen)
        adoption = Adoption(target=observation.target, ordered=self._kind(observation).ordered)
        if done := [label for key, label in chosen.labels.items() if key not in wish.labels]:
            adoption.notes.append(f"the document already has {listed(done)} as found")
        if wish.labels:
            self._add_edits(adoption, observation, wish)
        return adoption

    def _new_document(self, found: Observation, wish: Wish) -> Adoption:
        """It declares this entry alone and is not authoritative, so it accepts and revokes nothing else."""
        kind = self._kind(found)
        adoption = Adoption(target=found.target, ordered=kind.ordered)
        if not wish.labels:
            return adoption
        bare = kind.export(replace(found, live=[]), [])
        adoption.new = {
            "kind": kind.name,
            **{name: value for name, value in bare.items() if not isinstance(value, list | tuple)},
            "authoritative": False,
            **{
                name: []
                for name, value in bare.items()
                if isinstance(value, list | tuple) and name != "ignore"
            },
        }
        empty = self._showing(found, self._read_fields(found, adoption.new, wish))
        edited = self._add_edits(adoption, empty, self._without_declared(empty, wish))
        if not adoption.edits:  # the target is nothing but this entry, as a policy is its text
            (label,) = wish.labels.values()
            adoption.edits = [Edit(action="set", entry=label, field="kind", value=kind.name)]
        draft = draft_plan(kind, edited, self.planner.inputs(edited), Memory())
        is_unsettled = any(finding.severity is not Severity.NOTE for finding in draft.findings)
        declared = {entry.key for entry in edited.declared if entry.nature is not Nature.SETTING}
        if is_unsettled or declared.union(change.key for change in draft.pending) - wish.labels.keys():
            raise CannotAdopt(
                "a document for this change alone would bear on other entries too; "
                f"`{command('import', f'{self.planner.connection}/{found.target}')}` declares them all"
            )
        return adoption

    def _add_edits(self, adoption: Adoption, observation: Observation, wish: Wish) -> Observation:
        """Returns a read of the edited document. Obstacles are judged on that, since an edit can lift one."""
        try:
            adoption.edits, edited = self._proved_edits(observation, wish)
        except CannotAdopt:
            self._require_no_obstacle(observation, wish)  # that is the better explanation
            raise
        self._require_no_obstacle(edited, wish)
        return edited

    def _proved_edits(self, observation: Observation, wish: Wish) -> tuple[list[Edit], Observation]:
        """The edited document must declare the wish, and nothing else anew."""
        kind, items = self._kind(observation), NumberedItems(observation.document)
        numbered = self._read(self._wanted(observation, items.document))
        known = [*observation.live, *observation.declared, *filter(None, wish.entries.values())]
        wish = wish.only(wish.labels.keys() - restricting_sides(kind, known))
        try:
            edits = EditFinder(kind, observation, items, numbered, wish).edits(self.asked.expires)
        except (LookupError, ValidationError):
            names = listed(wish.labels.values())
            raise CannotAdopt(f"{names} cannot be declared; what it refers to may be gone") from None
        edited = self._read_fields(observation, applied(fields_of(observation.document), edits), wish)
        if edited.unresolved:
            raise CannotAdopt(f"the edited document could not be used: {edited.unresolved[0].message}")
        removed = {edit.entry for edit in edits if edit.action == "remove"}
        expected = values_of(observation.declared) | {
            key: entry.value if entry and entry.label not in removed else None
            for key, entry in wish.entries.items()
        }
        got = values_of(edited.declared)
        sides = restricting_sides(kind, [*known, *edited.declared])
        if wrong := [key for key in expected | got if expected.get(key) != got.get(key) and key not in sides]:
            raise cannot_declare(wish.labels.get(wrong[0]) or listed(wish.labels.values()))
        for entry in edited.declared if self.asked.expires else ():
            if entry.key in wish.entries and not entry.expires:
                raise cannot_expire(entry.label, "is in a place where `expires` has no effect")
        return edits, edited

    def _chosen(self, observation: Observation, wish: Wish) -> tuple[Wish, list[str]]:
        """What ENTRY selects, by its label or its principal, and the labels of the rest."""
        if (typed := self.asked.entry) is None:
            return wish, []
        names = {typed.casefold()}
        with suppress(ValueError):
            names.add(self._kind(observation).entry_name(typed, self.planner.settings).casefold())
        keys = {key for key, label in wish.labels.items() if names & {key.casefold(), label.casefold()}}
        entries = [*observation.declared, *filter(None, wish.entries.values())]
        keys = keys or {e.key for e in entries if names & {name.casefold() for name in e.principals}}
        return wish.only(keys), sorted(label for key, label in wish.labels.items() if key not in keys)

    def _without_declared(self, observation: Observation, wish: Wish) -> Wish:
        inputs = self.planner.inputs(observation)
        declared = values_of([entry for entry in observation.declared if not inputs.has_expired(entry)])
        entries = {key: e for key, e in wish.entries.items() if declared.get(key) != (e.value if e else None)}
        ranked = order_of(observation.declared)
        in_place = Wish({}, wish.moved, wish.order).order_for(ranked) == ranked
        moved = frozenset() if in_place else wish.moved & set(ranked)
        return replace(wish, entries=entries, moved=moved).only({*entries, *moved})

    def _require_no_obstacle(self, observation: Observation, wish: Wish) -> None:
        if obstacles := list(self._obstacles(observation, wish)):
            raise CannotAdopt(obstacles[0] + (f" (and {len(obstacles) - 1} more)" if obstacles[1:] else ""))

    def _obstacles(self, observation: Observation, wish: Wish) -> Iterator[str]:
        inputs, live = self.planner.inputs(observation), {e.key: e for e in observation.live}
        for finding in observation.unresolved:
            yield f"its document has a name that cannot be used, so correct that first: {finding.message}"
        for key, entry in wish.entries.items():
            if entry is None:
                continue
            now = live.get(key, entry)
            if entry.can_be_revoked and inputs.blocks(entry):
                yield f"the principal of `{entry.label}` is blocked; `grantkeeper unblock` comes first"
            elif why := protection(now, inputs):
                yield f"`{entry.label}` is protected ({why}), so no document decides it"
            elif now.claimed_by:
                yield f"`{entry.label}` is decided by {now.claimed_by}; adopt it there"

    def _require_as_published(self, local: Observation, wish: Wish) -> None:
        target = local.target
        if target not in self.published or not self.published.differs(self.planner.documents, target):
            return
        published, ordered = (
            self._read(self._wanted(local, self.published[target])),
            self._kind(local).ordered,
        )
        if differing := list(differences(local, published, wish, self.context.now(), ordered=ordered)):
            raise CannotAdopt(
                f"its document here differs from the published one in {listed(differing)}; {_PUBLISH_FIRST}"
            )

    def _read_document(self, target: str) -> Observation:
        documents = self.planner.documents
        if target in documents.broken:
            raise CannotAdopt(f"its document is invalid: {documents.errors(target)[0].message}")
        if target not in documents:
            raise CannotAdopt(f"this folder has no document for it; {_PUBLISH_FIRST}")
        observation = self._read(self.planner.wanted(target))
        if observation.platform_id is None:
            raise CannotAdopt("it does not exist on the platform; to leave it so, delete its document")
        return observation

    def _read_fields(self, like: Observation, fields: dict[str, Any], wish: Wish) -> Observation:
        try:
            document = self._kind(like).model.model_validate(fields)
        except ValidationError as error:
            names, why = listed(wish.labels.values()), error.errors()[0]["msg"]
            raise CannotAdopt(f"a document cannot declare {names} in this way: {why}") from None
        return self._read(self._wanted(like, document))

    def _wanted(self, like: Observation, document: Document) -> Wanted:
        routes = self.planner.routes
        ids = routes.known_ids
        return Wanted(like.target, document, like.platform_id, known_ids=ids, known_instance=routes.instance)

    def _read(self, wanted: Wanted) -> Observation:
        documents = {**self.planner.documents, wanted.target: wanted.document}
        reading = next(self.reader.observe([wanted], documents))
        if isinstance(reading, Unreadable):
            raise CannotAdopt(f"it cannot be read: {reading.finding.message}")
        return reading

    def _kind(self, observation: Observation) -> Kind[Any]:
        return self.planner.documents.platform.kind(observation.document.kind)
