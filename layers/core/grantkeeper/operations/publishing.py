"""Uploads an estate so that passes see all of it or none.

While the marker exists, passes read the versions that it lists. So it is deleted only when the bucket holds
the whole new estate, or the whole old one again. A publish that is taken over stops, and what it still had
in flight never comes into force, because the winner's record pins those files.
"""

from collections.abc import Mapping
from contextlib import suppress

from grantkeeper.engine.messages import new_id
from grantkeeper.engine.ports import AlreadyExists, Changed, Forbidden
from grantkeeper.engine.records import (
    MAX_PUBLISH_RECORD_BYTES,
    PUBLISHED_KEY,
    PUBLISHING_KEY,
    Pin,
    PinnedPublish,
    Published,
    Publishing,
)
from grantkeeper.estate.keys import is_desired_key
from grantkeeper.operations.bucket_diff import (
    TAKE_OVER,
    BucketDiff,
    FileEdit,
    current_etags,
    pin_of,
    publish_in_progress,
)
from grantkeeper.operations.client import Refused, StackClient

_BYTES_PER_PIN = 100  # besides its key: a version id, an ETag and punctuation


class _NotOurs(Refused):
    """The marker is another publish's, and so are the files. There is nothing to roll back."""

    def __init__(self, message: str = "") -> None:
        lost = "someone else has taken over or ended this publish; when they are done, publish again"
        super().__init__(message or lost)


def publish(client: StackClient, diff: BucketDiff, revision: str | None = None) -> Published | None:
    """Uploads the difference, and rolls it back on an error. Returns None if there was nothing to upload."""
    if not diff.changes_the_bucket:
        return None
    if sum(len(key.encode()) + _BYTES_PER_PIN for key in diff.previous) > MAX_PUBLISH_RECORD_BYTES:
        raise Refused(f"{len(diff.previous):,} files are too many for one publish; publish them in parts")
    marker = Publishing(by=client.identity, at=client.clock.now(), previous=diff.previous)
    last_record = client.bucket.etag(PUBLISHED_KEY)
    begun: dict[FileEdit, bool] = {}  # whether each has ended
    try:
        etag = _begin(client, diff, marker)
        pins = _upload(client, diff, etag, begun)
        published = _commit(client, diff, etag, pins, revision)
    except _NotOurs:
        raise
    except BaseException as error:
        if isinstance(error, Forbidden) and not begun and client.publishing() != marker:
            raise
        if diff.abandoned or not _roll_back(client, marker, last_record, begun):
            raise Refused(
                f"the publish broke off ({_cause(error)}). Passes go on reading the documents from before "
                f"it; finish it with {TAKE_OVER}"
            ) from error
        if isinstance(error, KeyboardInterrupt):
            raise Refused("interrupted, so nothing was published") from None
        raise
    return published


def _cause(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, Forbidden):
        return f"AWS denied {error}"
    return str(error) if isinstance(error, Refused) else type(error).__name__


def _begin(client: StackClient, diff: BucketDiff, marker: Publishing) -> str:
    """Creates the marker, or replaces the one that is taken over. Returns its ETag."""
    try:
        client.bucket.put(
            PUBLISHING_KEY, marker.encode(), only_if_absent=not diff.abandoned, if_match=diff.abandoned_etag
        )
    except AlreadyExists:
        ended = "another publish has just ended, so nothing was uploaded; publish again"
        other = client.publishing()
        raise _NotOurs(str(publish_in_progress(client, other)) if other else ended) from None
    except Changed:
        pass  # by us, if the SDK repeated the request
    if (etag := _etag_if_ours(client, marker)) is None:
        raise _NotOurs
    return etag


def _etag_if_ours(client: StackClient, marker: Publishing) -> str | None:
    blob = client.bucket.get(PUBLISHING_KEY)
    return blob.etag if blob and blob.data == marker.encode() else None


def _require_marker(client: StackClient, etag: str) -> None:
    if client.bucket.etag(PUBLISHING_KEY) != etag:
        raise _NotOurs


def _upload(
    client: StackClient, diff: BucketDiff, etag: str, begun: dict[FileEdit, bool]
) -> dict[str, Pin | None]:
    """Writes the files. Returns our version of each one that is contested."""
    now = current_etags(client, [*diff.etags, *diff.previous])
    changed = {key for key, _ in now.items() ^ diff.etags.items()}
    # The publish that we take over may be writing still. Its documents get pinned, so that does no harm.
    if any(key not in diff.contested or not is_desired_key(key) for key in changed):
        raise Refused("the bucket changed after it was compared, so nothing was uploaded; publish again")

    pins = dict(diff.contested)

    def write(edit: FileEdit) -> None:
        _require_marker(client, etag)
        version = _write(client, edit, begun)
        if edit.key in pins:
            pins[edit.key] = pin_of(client.bucket.get(edit.key, version, limit=1)) if version else None

    # The settings go first, so a publisher who may not change them is refused before any other upload.
    for edit in diff.writes:
        if not is_desired_key(edit.key):
            write(edit)
    client.in_parallel("Uploading", write, (edit for edit in diff.writes if is_desired_key(edit.key)))
    return pins


def _commit(
    client: StackClient, diff: BucketDiff, etag: str, pins: dict[str, Pin | None], revision: str | None
) -> Published:
    """Writes the record and deletes the marker. Both are conditional, so neither can undo a take-over."""
    now = client.clock.now()
    published = Published(id=new_id(now), by=client.identity, at=now, revision=revision)
    record = PinnedPublish(**dict(published), taken_over_at=diff.taken_over_at, pins=pins).encode()
    while True:
        last = client.bucket.etag(PUBLISHED_KEY)
        _require_marker(client, etag)
        with suppress(AlreadyExists, Changed):  # a publish that we took over has just written its own
            client.bucket.put(PUBLISHED_KEY, record, only_if_absent=last is None, if_match=last)
            break
    try:
        client.bucket.delete(PUBLISHING_KEY, if_match=etag)
    except Changed:
        # If the SDK repeated the request, it was we who deleted the marker.
        marker, id = client.published(lambda now: (now.publishing, now.published and now.published.id))
        if marker or id != published.id:
            raise _NotOurs from None
    return published


def _write(client: StackClient, edit: FileEdit, begun: dict[FileEdit, bool]) -> str | None:
    begun[edit] = False
    try:
        return _store(client, edit.key, edit.after)
    except Forbidden as denial:
        del begun[edit]
        policy = "PublisherPolicyArn" if is_desired_key(edit.key) else "AdministratorPolicyArn"
        raise Refused(
            f"{edit.key} differs from the published one, and you may not change it, so nothing was "
            f"published; that takes the stack's {policy}. AWS denied {denial}"
        ) from None
    finally:
        if edit in begun:
            begun[edit] = True


def _store(client: StackClient, key: str, data: bytes | None) -> str | None:
    """Returns the new version, or None after a deletion."""
    if data is not None:
        return client.bucket.put(key, data)
    client.bucket.delete(key)
    return None


def _roll_back(
    client: StackClient, marker: Publishing, last_record: str | None, begun: Mapping[FileEdit, bool]
) -> bool:
    """Restores the files that were written, and returns whether that left nothing to finish."""
    if not all(begun.values()):  # a second interrupt left uploads running, which could land after ours
        return False
    try:
        etag = _etag_if_ours(client, marker)
        # Once the record is written, its pins may name the new files, so the old ones cannot come back.
        if begun and client.bucket.etag(PUBLISHED_KEY) != last_record:
            if etag is None:
                raise _NotOurs("the publish broke off as it ended; publish again to see if anything differs")
            return False
        if etag is None:
            return True

        def restore(edit: FileEdit) -> None:
            _require_marker(client, etag)
            _store(client, edit.key, edit.before)

        client.in_parallel("Rolling back", restore, begun)
        client.bucket.delete(PUBLISHING_KEY, if_match=etag)
    except _NotOurs:
        raise
    except Changed:
        raise _NotOurs from None
    except (Exception, KeyboardInterrupt):
        return False
    return True
