"""Compiles a catalog from what is published. It parses only the files that have changed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from grantkeeper.engine.catalog import parsed_settings
from grantkeeper.engine.catalog.code_version import code_version
from grantkeeper.engine.catalog.contents import Catalog, File, platform_settings_digest
from grantkeeper.engine.catalog.documents import Compiled, Documents
from grantkeeper.engine.catalog.parsed_settings import ParsedSettings
from grantkeeper.engine.catalog.shared import copy_shared
from grantkeeper.engine.catalog.snapshot import BucketSnapshot, read_ca_bundle
from grantkeeper.engine.ports import CALLS_AT_ONCE, Blob
from grantkeeper.estate.documents import expander_for, load_documents
from grantkeeper.estate.expansion import Expander
from grantkeeper.estate.keys import is_document_key, is_shared_key
from grantkeeper.estate.shared import Shared
from grantkeeper.estate.types import DOCUMENTS_PREFIX, SETTINGS_KEY, InvalidEstate, Problem
from grantkeeper.model.errors import InternalError, own_errors
from grantkeeper.platforms.platform import Platform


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


def compile_proposal(catalog: Catalog, files: Mapping[str, bytes], connections: Iterable[str]) -> Documents:
    """These documents, teams and lists in place of the catalog's. Teams may name these `connections`."""
    names = dict.fromkeys(connections)
    shared = Shared({key: data for key, data in files.items() if is_shared_key(key)}, names)
    blobs = {key: Blob(data, "", "") for key, data in files.items() if is_document_key(key)}
    expander = _expander(catalog, shared, blobs)
    compiled = {
        key: _compile_file(catalog, key, one, expander, catalog.files.get(key)) for key, one in blobs.items()
    }
    return catalog.documents_of(compiled, {})


def _compile_files(
    new: Catalog,
    downloads: Mapping[str, Blob | InvalidEstate | None],
    before: Mapping[str, File],
    accepted: Mapping[str, File],
) -> None:
    """Adds these files to those that `new` has taken over."""
    blobs = {key: found for key, found in downloads.items() if isinstance(found, Blob)}
    expander = _expander(new, new.shared, blobs, sum(file.brought_in for file in new.files.values()))
    for key, found in downloads.items():
        if isinstance(found, InvalidEstate):
            new.files[key] = _with_stranded(File(problems=list(found.problems)), before.get(key))
        elif found:
            file = _compile_file(new, key, found, expander, before.get(key))
            new.files[key] = _still_in_force(file, accepted.get(key), new.platform)


def _expander(catalog: Catalog, shared: Shared, blobs: Mapping[str, Blob], besides: int = 0) -> Expander:
    files = {path: blob.data for path, blob in blobs.items()}
    return expander_for(shared, catalog.connection, catalog.settings, files, besides)


def _compile_file(
    catalog: Catalog, path: str, blob: Blob, expander: Expander, before: File | None = None
) -> File:
    file = File(etag=blob.etag, version=blob.version)
    try:
        with own_errors():
            loaded = load_documents(path, blob.data, catalog.settings, expander)
            file.documents = [Compiled.of(declared, catalog.platform) for declared in loaded.documents]
        file.problems = [problem for problem in loaded.problems if not problem.warning]
        uses_shared, file.brought_in = loaded.uses_shared, loaded.brought_in
    except InternalError as error:
        file.problems = [Problem(path, None, str(error))]
        uses_shared = bool(expander.shared.definitions)  # one of them may be the cause
    if uses_shared:
        # What the connection's limit refuses depends on the other files too, so it is never reused.
        file.expanded_with = "" if expander.is_over_limit else catalog.shared_digest
    return _with_stranded(file, before)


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

    with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
        yield from zip(keys, pool.map(fetch, keys), strict=True)


def _with_stranded(file: File, before: File | None) -> File:
    if before and any(problem.target is None for problem in file.problems):
        file.stranded = sorted(before.targets - file.targets)
    return file
