"""A connection's settings and documents, compiled once so that no pass parses a file that has not changed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal

from grantkeeper.engine.catalog import parsed_settings
from grantkeeper.engine.catalog.code_version import code_version
from grantkeeper.engine.catalog.documents import Compiled, Documents
from grantkeeper.engine.catalog.parsed_settings import Endpoints, ParsedSettings
from grantkeeper.engine.catalog.shared import SharedCopy, copy_shared, load_shared
from grantkeeper.engine.catalog.snapshot import BucketSnapshot, read_ca_bundle
from grantkeeper.engine.ports import Blob, Bucket, Forbidden
from grantkeeper.engine.records import Published, Stored
from grantkeeper.estate.documents import (
    duplicate_targets,
    expander_for,
    is_document_key,
    is_shared_key,
    load_documents,
)
from grantkeeper.estate.expansion import Expander
from grantkeeper.estate.settings import restore_settings
from grantkeeper.estate.shared import Shared
from grantkeeper.estate.types import DOCUMENTS_PREFIX, SETTINGS_KEY, InvalidEstate, Problem, Settings
from grantkeeper.model.errors import InternalError, own_errors
from grantkeeper.model.reports import JsonModel
from grantkeeper.model.settings import ConnectionSettings
from grantkeeper.model.text import digest
from grantkeeper.platforms.platform import Platform
from grantkeeper.platforms.registry import load_platform

DOWNLOADS_AT_ONCE = 10
SETTINGS_GONE = Problem(
    SETTINGS_KEY, None, "it is gone from the bucket; publish it again, or restore its last version"
)


class File(JsonModel):
    """What one file in the bucket declares, or what is wrong with it."""

    etag: str = ""
    version: str = ""
    documents: list[Compiled] = []
    problems: list[Problem] = []
    outdated: Problem | None = None  # what a newer version refuses in a file that an older one accepted
    stranded: list[str] = []  # targets that it held before it broke, and may still mean to
    # If it refers to teams or lists: the `Catalog.shared_digest` that it was expanded with.
    expanded_with: str | None = None
    brought_in: int = 0  # as `DocumentFile.brought_in`

    @property
    def targets(self) -> set[str]:
        named = (problem.target for problem in self.problems if problem.target)
        return {*named, *self.stranded, *(document.target for document in self.documents)}


class Catalog(Stored):
    """A connection's compiled settings and documents. If it is lost or unreadable, it is compiled again."""

    # The first release reuses any catalog of format 1, whatever code compiled it. After a rollback it must
    # compile its own, since it cannot load newer kinds or settings, and would not notice a team's changes.
    format: Literal[1, 2] = 2  # type: ignore[assignment]
    connection: str
    code: str = ""  # the version of the code that compiled it
    settings_etag: str
    settings_json: str  # as `ParsedSettings.text`
    endpoints_id: str = ""  # as `ParsedSettings.endpoints_id`
    ca_pem: str | None = None
    published: Published | None = None
    files: dict[str, File] = {}
    shared_files: dict[str, SharedCopy] = {}  # kept only while one of its files refers to a team or a list
    shared_connections: list[str] = []  # kept with those: all connections, which decide if a team is valid

    @cached_property
    def estate(self) -> Settings:
        return restore_settings(self.settings_json)

    @property
    def settings(self) -> ConnectionSettings:
        return self.estate.connections[self.connection]

    @property
    def platform(self) -> Platform:
        return load_platform(self.settings.platform)

    def endpoints(self, bucket: Bucket) -> Mapping[str, str]:
        """Of every connection in the settings, by name. The first release's catalog holds them all itself."""
        if self.endpoints_id:
            return parsed_settings.endpoints(bucket, self.endpoints_id)
        return Endpoints.of(self.estate).by_name

    @cached_property
    def shared(self) -> Shared:
        return load_shared(self.shared_files, dict.fromkeys(self.shared_connections))

    @cached_property
    def shared_digest(self) -> str:
        """Of all that an expansion depends on."""
        copies = {key: one.etag or str(one.problem) for key, one in self.shared_files.items()}
        return digest(copies, self.shared_connections)

    @cached_property
    def uses_shared(self) -> bool:
        return any(file.expanded_with is not None for file in self.files.values())

    @cached_property
    def documents(self) -> Documents:
        return self._documents_of(self.files, self.shared_files)

    def proposed(self, files: Mapping[str, bytes], connections: Iterable[str]) -> Documents:
        """With these documents, teams and lists in place of its own. Teams may name these `connections`."""
        names = dict.fromkeys(connections)
        shared = Shared({key: data for key, data in files.items() if is_shared_key(key)}, names)
        blobs = {key: Blob(data, "", "") for key, data in files.items() if is_document_key(key)}
        expander = self.expander(shared, blobs)
        compiled = {key: self.compile(key, one, expander, self.files.get(key)) for key, one in blobs.items()}
        return self._documents_of(compiled, {})

    def _documents_of(self, files: Mapping[str, File], shared: Mapping[str, SharedCopy]) -> Documents:
        compiled = [document for file in files.values() for document in file.documents]
        problems = duplicate_targets((one.target, one.path, one.line) for one in compiled)
        placed = {one.target for one in compiled}
        for file in files.values():
            stranded = [target for target in file.stranded if target not in placed]
            for problem in file.problems:
                blamed = [] if problem.target else [replace(problem, target=target) for target in stranded]
                problems += blamed or [problem]
        versions = {key: file.version for key, file in files.items()}
        versions |= {key: copy.version for key, copy in shared.items()}
        outdated = {key: file.outdated for key, file in files.items() if file.outdated}
        return Documents(self.platform, compiled, problems, versions, outdated)

    def has_settings_of(self, other: "Catalog") -> bool:
        same_people = self.estate.people == other.estate.people
        return same_people and (self.settings, self.ca_pem) == (other.settings, other.ca_pem)

    @property
    def has_current_code(self) -> bool:
        return self.code == code_version(self.platform)

    def checks(self, bucket: Bucket, paths: Iterable[str]) -> list[Callable[[], bool]]:
        """Calls that tell whether the settings, the teams and lists, and these files are as compiled."""
        stamps = {SETTINGS_KEY: self.settings_etag} | {path: self.files[path].etag for path in paths}
        files = [partial(_has_etag, bucket, key, etag) for key, etag in stamps.items()]
        return [*files, partial(self._has_current_shared, bucket)] if self.uses_shared else [*files]

    def _has_current_shared(self, bucket: Bucket) -> bool:
        """It lists them, since a new file may define a team too."""
        with suppress(Forbidden):
            listed = {k: etag for k, etag in bucket.list(DOCUMENTS_PREFIX, shallow=True) if is_shared_key(k)}
            return listed == {key: copy.etag for key, copy in self.shared_files.items()}
        return False

    def expander(self, shared: Shared, blobs: Mapping[str, Blob], besides: int = 0) -> Expander:
        files = {path: blob.data for path, blob in blobs.items()}
        return expander_for(shared, self.connection, self.settings, files, besides)

    def compile(self, path: str, blob: Blob, expander: Expander, before: File | None = None) -> File:
        file = File(etag=blob.etag, version=blob.version)
        try:
            with own_errors():
                loaded = load_documents(path, blob.data, self.settings, expander)
                file.documents = [Compiled.of(declared, self.platform) for declared in loaded.documents]
            file.problems = [problem for problem in loaded.problems if not problem.warning]
            uses_shared, file.brought_in = loaded.uses_shared, loaded.brought_in
        except InternalError as error:
            file.problems = [Problem(path, None, str(error))]
            uses_shared = bool(expander.shared.definitions)  # one of them may be the cause
        if uses_shared:
            # What the connection's limit refuses depends on the other files too, so it is never reused.
            file.expanded_with = "" if expander.is_over_limit else self.shared_digest
        return _with_stranded(file, before)


def compile_catalog(snapshot: BucketSnapshot, connection: str, old: Catalog | None) -> Catalog | None:
    """`old` itself if nothing changed, and None if the settings have no such connection."""
    if snapshot.changes_settings:
        if old is None:
            raise InvalidEstate(
                [Problem(SETTINGS_KEY, None, "a publish is changing it; wait for that to end")]
            )
        return old
    known = None
    if old and old.has_current_code:  # other code may have parsed them differently
        known = ParsedSettings(etag=old.settings_etag, text=old.settings_json, endpoints_id=old.endpoints_id)
    if (parsed := parsed_settings.current(snapshot, connection, known)) is None:
        return None
    new = Catalog(
        connection=connection,
        settings_etag=parsed.etag,
        settings_json=parsed.text,
        endpoints_id=parsed.endpoints_id,
        published=snapshot.published,
    )
    new.code, new.ca_pem = code_version(new.platform), read_ca_bundle(snapshot, new.settings)
    before = old.files if old else {}
    same_spelling = old and platform_settings_digest(old.settings) == platform_settings_digest(new.settings)
    accepted = before if same_spelling else {}
    reusable = accepted if old and old.code == new.code else {}
    stamps = snapshot.stamps(f"{DOCUMENTS_PREFIX}{connection}/")
    keys = [key for key in stamps if key in reusable or is_document_key(key)]
    same = {
        key for key in keys if key in reusable and stamps[key] in (reusable[key].etag, reusable[key].version)
    }
    if len(same) < len(keys) or (old and old.uses_shared):
        new.shared_files = copy_shared(snapshot, old.shared_files if old else {})
        new.shared_connections = sorted(new.endpoints(snapshot.bucket)) if new.shared_files else []
    accepted = {
        key: file for key, file in accepted.items() if file.expanded_with in (None, new.shared_digest)
    }
    new.files = {key: accepted[key] for key in keys if key in same and key in accepted}
    if wanted := [key for key in keys if key not in new.files]:
        _compile_files(new, dict(_download(snapshot, wanted)), before, accepted)
        _blame_broken_rename(new.files, wanted, before)
    if not new.uses_shared:
        new.shared_files, new.shared_connections = {}, []
        vars(new).pop("shared", None)
    unchanged = old and all(getattr(old, name) == getattr(new, name) for name in Catalog.model_fields)
    return old if unchanged else new


def _has_etag(bucket: Bucket, key: str, etag: str) -> bool:
    with suppress(Forbidden):
        return bucket.etag(key) == etag
    return False


def _compile_files(
    new: Catalog,
    downloads: Mapping[str, Blob | InvalidEstate | None],
    before: Mapping[str, File],
    accepted: Mapping[str, File],
) -> None:
    """Adds these files to those that `new` has taken over."""
    blobs = {key: found for key, found in downloads.items() if isinstance(found, Blob)}
    expander = new.expander(new.shared, blobs, sum(file.brought_in for file in new.files.values()))
    for key, found in downloads.items():
        if isinstance(found, InvalidEstate):
            new.files[key] = _with_stranded(File(problems=list(found.problems)), before.get(key))
        elif found:
            file = new.compile(key, found, expander, before.get(key))
            new.files[key] = _still_in_force(file, accepted.get(key), new.platform)


def _still_in_force(file: File, accepted: File | None, platform: Platform) -> File:
    """A new check never ends the guarding of a file that is unchanged since an older version accepted it."""
    if not file.problems or accepted is None or accepted.problems or accepted.etag != file.etag:
        return file
    try:
        for document in accepted.documents:
            platform.kind(document.kind).model.model_validate_json(document.json)
    except (KeyError, ValueError):
        return file
    return accepted.model_copy(update={"outdated": file.problems[0]})


def _blame_broken_rename(
    files: Mapping[str, File], changed: Sequence[str], before: Mapping[str, File]
) -> None:
    """A file that is renamed and broken in one go may still mean the targets that went with its old name."""
    added = (files[key] for key in changed if key in files and key not in before)
    if broken := next((file for file in added if any(p.target is None for p in file.problems)), None):
        present = {target for file in files.values() for target in file.targets}
        broken.stranded = sorted({target for file in before.values() for target in file.targets} - present)


def _download(
    snapshot: BucketSnapshot, keys: Sequence[str]
) -> Iterator[tuple[str, Blob | InvalidEstate | None]]:
    """The threads only download: pydantic builds a model at its first use, which is not safe in two."""

    def fetch(key: str) -> Blob | InvalidEstate | None:
        try:
            return snapshot.get(key)
        except InvalidEstate as error:
            return error

    with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
        yield from zip(keys, pool.map(fetch, keys), strict=True)


def platform_settings_digest(settings: ConnectionSettings) -> str:
    """A digest of the platform's own settings, which decide how documents are checked and spelt."""
    return digest(
        settings.platform, settings.model_dump(mode="json", exclude=set(ConnectionSettings.model_fields))
    )


def _with_stranded(file: File, before: File | None) -> File:
    if before and any(problem.target is None for problem in file.problems):
        file.stranded = sorted(before.targets - file.targets)
    return file
