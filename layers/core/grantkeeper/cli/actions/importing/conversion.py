"""Decides what becomes of each target that the files describe. It writes nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from grantkeeper.cli.actions.importing.converted import ConvertedDocument
from grantkeeper.cli.actions.importing.results import ImportedDocument, ImportResult
from grantkeeper.cli.actions.importing.targets import TargetFiles, is_excluded
from grantkeeper.cli.terminal import track
from grantkeeper.cli.values import ImportOptions
from grantkeeper.conversion.contract import Converter, DocumentDraft, Lookups, Refusal, SourceFile
from grantkeeper.conversion.resources import CannotConvert, Resource, Resources
from grantkeeper.conversion.sources import Sources
from grantkeeper.engine.controls import selects
from grantkeeper.estate.documents import load_documents
from grantkeeper.estate.editing import NotEditable, require_plain, set_keys
from grantkeeper.estate.expansion import Expander
from grantkeeper.estate.folder import Estate
from grantkeeper.estate.parser import Parsed, Tags
from grantkeeper.estate.source import Unparsable
from grantkeeper.estate.types import Declared
from grantkeeper.model.contract import Observation, Reader, Wanted
from grantkeeper.model.documents import Document, Mode
from grantkeeper.platforms.registry import load_platform

DELETED = "deleted"


@dataclass(eq=False)
class _Target:
    """A draft on its way to a result."""

    id: str
    draft: DocumentDraft
    is_gone: bool  # the plan leaves no resource for it
    present: str = ""  # the id that its document has, or would have
    loses_sources: bool = False  # the plan takes some of its resources away
    failure: str | None = None

    @property
    def is_changed(self) -> bool:
        """Whether `apply` will write to it."""
        return self.loses_sources or any(source.is_changed for source in self.draft.sources)


class Conversion:
    """One run of a platform's converter against an estate."""

    def __init__(
        self, estate: Estate, connection: str, options: ImportOptions, reader: Reader | None, obstacle: str
    ) -> None:
        """Without a reader, `obstacle` says why the platform cannot be asked."""
        self._connection, self._options, self._reader = connection, options, reader
        self._settings = estate.settings.connections[connection]
        self._platform = load_platform(self._settings.platform)
        self._declared = estate.documents[connection]
        self._expander = Expander(estate.shared, connection)
        self._files = TargetFiles(estate, connection)
        self._lookups = Lookups(reader and reader.lookups(), obstacle)
        self.contents = estate.files_of(connection)  # the existing files, with the edits so far
        self.notes: list[str] = []
        self.converted: set[Resource] = set()  # what the documents now say all of

    def run(
        self, converter_type: type[Converter[Any]], sources: Sources, given: Mapping[str, str]
    ) -> list[ImportedDocument | ImportResult]:
        """Raises `CannotConvert` if no target can be trusted."""
        resources, were = Resources(sources.resources), Resources(sources.before)
        converter = converter_type(
            self._settings, self._lookups, resources, given, were, parse_yaml=_parse_yaml
        )
        with self._lookups.guarded():
            drafts = [
                *converter.from_terraform(),
                *(converter.from_files(sources.others) if sources.others else ()),
            ]
        targets = self._targets(drafts, is_gone=False)
        results: list[ImportedDocument | ImportResult] = []
        if any(file.origin.is_plan for file in sources.terraform):
            earlier = converter_type(self._settings, self._lookups, were, given, parse_yaml=_parse_yaml)
            with self._lookups.guarded():
                before = self._targets(list(earlier.from_terraform()), is_gone=True)
            targets += self._gone(before, targets, converter)
        for refusal in converter.refusals:
            for target in _may_include(targets, refusal):
                target.failure = target.failure or f"`{refusal.subject}` may be part of it; see its error"
        chosen = [one for one in targets if selects(self._options.target, self._named(one.id))]
        self._match_by_platform_id(chosen, targets)
        claimed = {target.present for target in targets if not target.is_gone}
        whole = set()
        for target in track(chosen, "Converting", len(chosen)):
            if target.is_gone and target.present in claimed:
                continue
            result, is_whole = self._outcome(target)
            results += [result] if result else []
            whole |= {target} if is_whole else set()
        self.converted = {source for target in whole for source in target.draft.sources}
        self.converted -= {s for target in targets if target not in whole for s in target.draft.sources}
        self.converted -= {*converter.kept, *(refusal.subject for refusal in converter.refusals)}
        self.converted = {source for source in self.converted if not source.carried_over}
        results += (self._result(str(one.subject), "failed", one.reason) for one in converter.refusals)
        self.notes += dict.fromkeys(converter.notes)
        return sorted(results, key=lambda result: result.target)

    def _targets(self, drafts: Sequence[DocumentDraft], *, is_gone: bool) -> list[_Target]:
        by_id: dict[str, list[DocumentDraft]] = defaultdict(list)
        for draft in drafts:
            kind = self._platform.kind(draft.kind)
            by_id[kind.target_id(kind.model.model_construct(**draft.address))].append(draft)
        uses = Counter(name for id, same in by_id.items() for name in {id, *same[0].aliases})
        targets = []
        for id, (draft, *others) in sorted(by_id.items()):
            names = (id, *(alias for alias in draft.aliases if uses[alias] == 1))
            target = _Target(id, draft, is_gone, next((one for one in names if self._files.has(one)), id))
            if others or uses[id] > 1 or any(alias != id and alias in by_id for alias in draft.aliases):
                target.failure = "the files describe it more than once; give only the one that is right"
            elif twice := _in_two_versions(draft.sources):
                target.failure = f"the files have two versions of `{twice}`; give only the newer file"
            elif tainted := next((source for source in draft.sources if source.tainted), None):
                target.failure = (
                    f"`{tainted}` is tainted, so it may be half made; convert a plan, or apply first"
                )
            targets.append(target)
        return targets

    def _gone(
        self, before: Sequence[_Target], after: Sequence[_Target], converter: Converter[Any]
    ) -> Iterator[_Target]:
        """The targets that the plan leaves nothing of. One that may still have a refused resource fails."""
        refused = {str(refusal.subject) for refusal in converter.refusals}
        staying = {target.id: target for target in after}
        for target in before:
            lost = next((source for source in target.draft.sources if str(source) in refused), None)
            failure = f"`{lost}` was part of it and cannot be converted; see its error" if lost else None
            if stays := staying.get(target.id):
                stays.failure = stays.failure or failure
                left = set(map(str, stays.draft.sources))
                stays.loses_sources = not left.issuperset(map(str, target.draft.sources))
            else:
                target.failure = failure
                yield target

    def _convert(self, target: _Target) -> ConvertedDocument:
        """The result is not kept, since thousands of them would outweigh the files."""
        kind, options = self._platform.kind(target.draft.kind), self._options
        if options.observe_changes and target.is_changed:  # or we would make the change before `apply` does
            options = options._replace(mode=Mode.OBSERVE.value)
        with self._lookups.guarded():
            return ConvertedDocument(target.draft, kind, self._settings, options)

    def _match_by_platform_id(self, chosen: Sequence[_Target], targets: Sequence[_Target]) -> None:
        """Finds the documents that name a target another way, so that it does not get a second one."""
        unmatched = [one for one in chosen if not (one.failure or self._files.has(one.present))]
        kinds, claimed = {one.draft.kind for one in unmatched}, {t.present for t in targets if not t.is_gone}
        others = {
            id: one.document
            for id, one in self._declared.items()
            if id not in claimed and one.document.kind in kinds
        }
        if not self._reader:
            self._note_unmatched(unmatched, others)
        if not (self._reader and others):
            return
        new: dict[_Target, Document] = {}
        for target in unmatched:
            with suppress(CannotConvert):  # `_outcome` reports it
                new[target] = self._convert(target).document
        try:
            ids = self._platform_ids(self._reader, others | {t.id: document for t, document in new.items()})
        except CannotConvert as error:
            for target in new:
                target.failure = f"it may have a document under another name, and {error}; see --offline"
            return
        by_id = {ids[id]: id for id in others if id in ids}
        for target in new:
            if target.id in ids:
                target.present = by_id.get(ids[target.id], target.present)

    def _note_unmatched(self, new: Sequence[_Target], others: Mapping[str, Document]) -> None:
        """Offline, nothing tells whether a document by path is about an object that the files give by id."""
        forms = {(one.draft.kind, *one.draft.address) for one in new}
        if unsure := [
            id
            for id, document in others.items()
            for kind, *fields in forms
            if document.kind == kind and all(getattr(document, name) is None for name in fields)
        ]:
            self.notes.append(
                f"documents such as `{self._named(min(unsure))}` name their targets another way than the "
                "files do, so one object may now have two, which `plan` reports as `duplicate_target`; "
                f"{self._lookups.obstacle}"
            )

    def _platform_ids(self, reader: Reader, wanted: Mapping[str, Document]) -> dict[str, tuple[str, str]]:
        if self._lookups.obstacle:
            raise CannotConvert(self._lookups.obstacle)
        with self._lookups.guarded():
            return {
                reading.target: (reading.document.kind, reading.platform_id)
                for reading in reader.observe([Wanted(*one) for one in wanted.items()], wanted)
                if isinstance(reading, Observation) and reading.platform_id
            }

    def _outcome(self, target: _Target) -> tuple[ImportedDocument | ImportResult | None, bool]:
        """The result, and whether the estate will then say all that the target's sources do."""
        old, sources = self._declared.get(target.present), target.draft.sources
        if is_excluded(self._options, self._connection, target.id):
            return self._result(target.id, "skipped", "excluded"), False
        if sources and all(source.carried_over for source in sources) and not target.loses_sources:
            return self._result(target.id, "skipped", "the plan forgets it, or does not target it"), False
        if target.failure:
            return self._result(target.id, "failed", target.failure), False
        if target.is_gone:
            return self._delete(target), False
        try:
            converted = self._convert(target)
        except CannotConvert as error:
            return self._result(target.id, "failed", str(error)), False
        changes = converted.changes_to(old.document) if old else {}
        if old and not changes:
            result = self._result(target.id, "skipped", "its document is up to date", old.path)
            return result, not converted.excluded
        if left_out := self._files.why_left_out(target.id, target.present, force=self._options.force):
            return left_out, False
        if old:
            try:
                data = self._edited(old, changes, converted)
            except NotEditable as error:
                return self._result(target.id, "failed", f"{error}; edit it by hand", old.path), False
            self.contents[old.path] = data
        else:
            data = converted.as_new_file()
        path, admins = old.path if old else None, converted.admin_grants
        document = ImportedDocument(self._named(target.id), data, admins, path, converted.warnings)
        return document, not converted.excluded

    def _edited(self, old: Declared, changes: Mapping[str, Any], converted: ConvertedDocument) -> bytes:
        """The old document's file. Raises `NotEditable`."""
        require_plain(old, changes)
        data = set_keys(old.path, self.contents[old.path], old.index, changes, converted.review)
        loaded = load_documents(old.path, data, self._settings, self._expander)
        if all(one.index != old.index for one in loaded.documents):
            raise NotEditable("with the keys that it keeps, its document would be invalid")
        return data

    def _delete(self, target: _Target) -> ImportResult | None:
        """With no document we neither restore what Terraform takes away nor miss a target that it deletes."""
        if not self._files.has(target.present):
            self.notes.append(f"the plan destroys what {self._named(target.id)} had, so it gets no document")
            return None
        why = "the plan destroys what it declares, which we would restore"
        if not (old := self._declared.get(target.present)):
            return self._result(target.id, "failed", f"{why}; delete its invalid document by hand")
        if not self._options.force:
            return self._result(target.id, "failed", f"{why}; --force deletes {old.path}", old.path)
        if len(Parsed(old.path, self.contents[old.path]).items) > 1:
            return self._result(target.id, "failed", f"{why}; delete it from {old.path} by hand", old.path)
        why = "the plan destroys what it declared; publish with --allow-delete"
        return self._result(target.id, DELETED, why, old.path)

    def _named(self, target: str) -> str:
        return f"{self._connection}/{target}"

    def _result(self, target: str, result: str, why: str, path: str | None = None) -> ImportResult:
        return ImportResult(self._named(target), result, path, message=why)


def _may_include(targets: Sequence[_Target], refusal: Refusal) -> Iterator[_Target]:
    """The targets that a refused resource may belong to. A new one takes nothing from an unchanged target."""
    if refusal.part_of and isinstance(resource := refusal.subject, Resource):
        is_new = resource.origin.is_plan and not resource.prior
        for target in targets:
            if target.id.startswith(refusal.part_of) and (target.is_changed or not is_new):
                yield target


def _in_two_versions(sources: Sequence[Resource]) -> Resource | None:
    """One that two files have, at one address and with one id. Merged, a removed grant would come back."""
    seen: dict[str, Resource] = {}
    for one in sources:
        other = seen.setdefault(str(one), one)
        if other is not one and one.is_same_object(other):
            return one
    return None


def _parse_yaml(file: SourceFile, tags: Tags) -> list[Any]:
    """The parser's own messages quote the file, so only their line is used."""
    try:
        items = Parsed("file.yaml", file.text.encode(), tags).items
    except Unparsable:
        raise CannotConvert(
            f"{file.name}: it has a control character, or is too large or deep; correct or split it"
        ) from None
    if lines := [line for item in items for line, _ in item.faults]:
        raise CannotConvert(
            f"{file.name}: line {lines[0]} is not valid YAML, repeats a key or has an unknown tag; correct it"
        )
    return [item.value for item in items]
