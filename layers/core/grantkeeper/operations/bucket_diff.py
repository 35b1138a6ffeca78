"""What a publish would change in the bucket."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from grantkeeper.engine.ports import Blob, Forbidden
from grantkeeper.engine.records import Pin, Publishing
from grantkeeper.estate.documents import load_documents
from grantkeeper.estate.expansion import Expander
from grantkeeper.estate.folder import Estate, connection_of
from grantkeeper.estate.keys import is_desired_key, is_shared_key
from grantkeeper.estate.overlap import shared_targets
from grantkeeper.estate.shared import Shared
from grantkeeper.estate.types import DOCUMENTS_PREFIX, InvalidEstate
from grantkeeper.model.entries import Nature
from grantkeeper.model.reports import JsonModel
from grantkeeper.model.settings import ConnectionSettings
from grantkeeper.model.text import format_duration, format_time
from grantkeeper.operations.client import Refused, StackClient

TAKE_OVER = "`grantkeeper publish --take-over`"
# For so long after a take-over, later publishes keep its files pinned, since the loser may still be running.
KEEP_PINS_SECONDS = 3600


@dataclass(frozen=True)
class FileEdit:
    """One file's content before and after a publish. None means that the file does not exist."""

    key: str
    before: bytes | None
    after: bytes | None

    @property
    def action(self) -> str:
        return "add" if self.before is None else "delete" if self.after is None else "update"


class UnmanagedTarget(JsonModel):
    """A target that loses its document in a publish. Its grants stay live."""

    target: str
    grants: list[str] | None  # as last read; None if that is not known


@dataclass(frozen=True)
class BucketDiff:
    """The difference between an estate's folder and the bucket, which `publish` shows and then uploads."""

    edits: Sequence[FileEdit]  # from what passes read now to what they will read
    writes: Sequence[FileEdit]  # from what the bucket holds; these differ only after a publish that broke off
    previous: dict[str, str | None]  # the version that passes read of each changing key, for the marker
    etags: Mapping[str, str]  # of every key, when it was compared
    abandoned: Publishing | None  # the marker of an unfinished publish that this one takes over
    abandoned_etag: str | None
    contested: Mapping[str, Pin | None]  # the files that a publish which lost may yet write, as compared
    taken_over_at: float
    staying: Sequence[str]  # keys that only the bucket has
    unmanaged: Sequence[UnmanagedTarget]
    unchanged: int

    @property
    def changes_the_bucket(self) -> bool:
        return bool(self.edits or self.writes or self.abandoned)


def compare(
    client: StackClient, estate: Estate, *, allow_delete: bool = False, take_over: bool = False
) -> BucketDiff:
    """Compares an estate with the bucket, and writes nothing."""
    if estate.errors:
        raise InvalidEstate(estate.errors)
    snapshot = client.published(lambda snapshot: snapshot)
    abandoned, now = snapshot.publishing, client.clock.now()
    if abandoned and not take_over:
        raise publish_in_progress(client, abandoned)
    local = estate.files
    # Any publisher can write a marker, so it must not make us restore a file that is no document.
    inherited = {key: old for key, old in snapshot.versions.items() if key in local or is_desired_key(key)}
    keeps_pins = abs(now - snapshot.taken_over_at) < KEEP_PINS_SECONDS
    etags = current_etags(client, [*local, *inherited])

    # An ETag is the content's MD5 unless the bucket uses KMS, where every file is fetched.
    same = {key for key, data in local.items() if etags.get(key) == _md5(data)}
    keys = sorted((local.keys() | etags.keys()) - same | inherited.keys())
    blobs = client.in_parallel(
        "Comparing", lambda key: client.bucket.get(key) if key in etags else None, keys
    )
    stored = dict(zip(keys, blobs, strict=True))
    earlier = client.in_parallel("Comparing", lambda key: _version(client, key, inherited[key]), inherited)
    in_force = {key: blob.data if blob else None for key, blob in stored.items()}
    # Nor may it hide a change of the settings, by naming a version that equals ours.
    in_force |= (
        (key, data)
        for key, data in zip(inherited, earlier, strict=True)
        if is_desired_key(key) or data != local[key]
    )

    def wanted(key: str) -> bytes | None:
        return local.get(key, None if allow_delete and is_desired_key(key) else in_force[key])

    edits = [FileEdit(key, in_force[key], wanted(key)) for key in keys]
    writes = [FileEdit(key, blob.data if blob else None, wanted(key)) for key, blob in stored.items()]
    staying = {edit.key: edit.after for edit in edits if edit.key not in local and edit.after is not None}
    edits, writes = ([edit for edit in some if edit.before != edit.after] for some in (edits, writes))
    _refuse_duplicates(estate, staying)
    _refuse_broken_teams(estate, staying, edits)
    versions = {edit.key: blob.version if (blob := stored[edit.key]) else None for edit in writes}
    return BucketDiff(
        edits=edits,
        writes=writes,
        previous=versions | inherited,
        etags=etags,
        abandoned=abandoned,
        abandoned_etag=snapshot.marker_etag,
        contested={key: pin_of(stored[key]) for key in inherited if abandoned or keeps_pins},
        taken_over_at=now if abandoned else snapshot.taken_over_at if keeps_pins else 0,
        staying=list(filter(is_desired_key, staying)),
        unmanaged=_unmanaged(client, estate, edits),
        unchanged=len(local.keys() - {edit.key for edit in edits}),
    )


def publish_in_progress(client: StackClient, marker: Publishing) -> Refused:
    age = format_duration(max(client.clock.now() - marker.at, 0))
    return Refused(
        f"{marker.by} began a publish at {format_time(marker.at)} ({age} ago) that has not ended; "
        f"wait for it or, if it has died, run {TAKE_OVER}"
    )


def current_etags(client: StackClient, keys: Iterable[str]) -> dict[str, str]:
    """The ETags of all documents, teams and lists, and of the other files among `keys`."""
    etags = {key: etag for key, etag in client.bucket.list(DOCUMENTS_PREFIX) if is_desired_key(key)}
    etags |= {key: etag for key in keys if not is_desired_key(key) and (etag := client.bucket.etag(key))}
    return {key: etag.strip('"') for key, etag in etags.items()}


def pin_of(blob: Blob | None) -> Pin | None:
    return Pin(blob.version, blob.etag) if blob else None


def _md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def _version(client: StackClient, key: str, version: str | None) -> bytes | None:
    """A file's content at a version, or its current content if that expired, so that it is not deleted."""
    blob = (client.bucket.get(key, version) or client.bucket.get(key)) if version else None
    return blob.data if blob else None


def _targets_in(key: str, data: bytes, connections: Mapping[str, ConnectionSettings]) -> Iterator[str]:
    """The targets that a file declares, without the connection, even in invalid documents."""
    if settings := connections.get(connection_of(key) or ""):
        file = load_documents(key, data, settings)
        yield from (declared.target for declared in file.documents)
        yield from (problem.target for problem in file.problems if problem.target)


def _refuse_duplicates(estate: Estate, staying: Mapping[str, bytes]) -> None:
    connections = estate.settings.connections
    paths = {name: {t: one.path for t, one in found.items()} for name, found in estate.documents.items()}
    for key, data in staying.items():
        for target in _targets_in(key, data, connections):
            if declared := estate.documents[name := key.split("/")[1]].get(target):
                raise Refused(
                    f"{key} is only in the bucket, and would stay beside {declared.path} as a second "
                    f"document for `{name}/{target}`; if it was renamed, add --allow-delete"
                )
            paths[name][target] = key
    for name, twin, target in shared_targets(connections, paths):
        if (key := paths[name][target]) in staying:
            raise Refused(
                f"{key} is only in the bucket, and would stay beside {paths[twin][target]} as a second "
                f"document for `{target}`, since `{name}` and `{twin}` name the same platform; "
                "if it was moved, add --allow-delete"
            )


def _refuse_broken_teams(estate: Estate, staying: Mapping[str, bytes], edits: Sequence[FileEdit]) -> None:
    """The folder is valid, but the files that stay in the bucket share its teams and lists."""
    changed = {edit.key: edit.before for edit in edits if is_shared_key(edit.key)}
    if not (changed and staying):
        return
    connections = estate.settings.connections
    files = estate.shared_files | {key: data for key, data in staying.items() if is_shared_key(key)}
    before = Shared({key: data for key, data in (files | changed).items() if data is not None}, connections)
    after = Shared(files, connections)
    advice = "if it was renamed or is no longer wanted, add --allow-delete"
    if problem := next((one for one in after.problems if one not in before.problems), None):
        key = problem.path if problem.path in staying else min(filter(is_shared_key, staying))
        raise Refused(f"{key} is only in the bucket, and would stay; then {problem}; {advice}")
    for key, data in staying.items():
        if (name := connection_of(key) or "") in connections:
            old, new = (
                load_documents(key, data, connections[name], Expander(s, name)) for s in (before, after)
            )
            valid = {declared.target for declared in old.documents}
            if problem := next((p for p in new.problems if p.target in valid and not p.warning), None):
                raise Refused(f"{key} is only in the bucket, and would become invalid: {problem}; {advice}")


def _unmanaged(client: StackClient, estate: Estate, edits: Sequence[FileEdit]) -> list[UnmanagedTarget]:
    try:
        published = client.settings().connections
    except Refused:
        published = {}
    found: list[UnmanagedTarget] = []
    for name in {**published, **estate.settings.connections}:
        declared = {
            target
            for edit in edits
            if edit.before is not None and connection_of(edit.key) == name
            for target in _targets_in(edit.key, edit.before, {**estate.settings.connections, **published})
        }
        if lost := sorted(declared - estate.documents.get(name, {}).keys()):
            grants = _live_grants(client, name, lost)
            found += (
                UnmanagedTarget(target=f"{name}/{one}", grants=grants.get(f"{name}/{one}")) for one in lost
            )
    return found


def _live_grants(client: StackClient, connection: str, targets: Sequence[str]) -> dict[str, list[str]]:
    try:
        states = client.target_states(connection, targets)
    except Forbidden:
        return {}
    return {
        target: [entry.label for entry in state.memory.incumbents if entry.nature is Nature.GRANT]
        for target, state in states.items()
        if state.memory.platform_id
    }
