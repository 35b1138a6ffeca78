"""Reads what is published, for passes and commands alike, so that a publish is seen whole or not at all."""

from collections.abc import Callable
from typing import TypeVar

from pydantic import ValidationError

from grantkeeper.engine.ports import Blob, Bucket, Forbidden
from grantkeeper.engine.records import (
    MAX_PUBLISH_RECORD_BYTES,
    PUBLISHED_KEY,
    PUBLISHING_KEY,
    PinnedPublish,
    Published,
    Publishing,
)
from grantkeeper.estate.types import DOCUMENTS_PREFIX, MAX_BYTES, InvalidEstate, Problem
from grantkeeper.model.findings import Finding
from grantkeeper.model.settings import ConnectionSettings
from grantkeeper.model.text import format_time, plural

T = TypeVar("T")
R = TypeVar("R", Publishing, PinnedPublish)

ATTEMPTS = 5
STALE_PUBLISH_SECONDS = 15 * 60
MAX_LABEL = 256  # of an identity or a revision, which are copied into state, records and alerts
_LATEST_TIME = 2e11  # later ones cannot be printed


class NoSnapshot(Exception):
    """Publishes kept beginning or ending while the estate was read."""


class BucketSnapshot:
    """The estate as last published.

    While a publish is under way, documents are read as they were. After a take-over, those that the other
    publish may yet write are read as the winner left them.
    """

    def __init__(self, bucket: Bucket, *, raises_denials: bool = False) -> None:
        """A file that may not be read is invalid for a pass. A command wants the `Forbidden` itself."""
        self.bucket, self._raises_denials = bucket, raises_denials
        published, marker = (
            bucket.get(key, limit=MAX_PUBLISH_RECORD_BYTES + 1) for key in (PUBLISHED_KEY, PUBLISHING_KEY)
        )
        self.marker_etag = marker.etag if marker else None
        self._etags = (self.marker_etag, published and published.etag)
        self.publishing = _parse(Publishing, marker)
        if marker and not self.publishing:
            message = "this is not the marker of a publish; delete it, and publish again"
            raise InvalidEstate([Problem(PUBLISHING_KEY, None, message)])
        record = _parse(PinnedPublish, published)
        self.published = _label(record) if record else None
        self.pins = record.pins if record else {}
        self.taken_over_at = record.taken_over_at if record else 0
        previous = self.publishing.previous if self.publishing else {}
        # The files that are not simply read as they are now, with the version that is named for each.
        self.versions = {key: pin.version if pin else None for key, pin in self.pins.items()} | previous
        # Whoever may publish documents can write both records, so neither is believed about older settings.
        self._previous = {key: old for key, old in self.versions.items() if key.startswith(DOCUMENTS_PREFIX)}
        self.changes_settings = not all(key.startswith(DOCUMENTS_PREFIX) for key in previous)

    def is_current(self) -> bool:
        # In this order: a publish writes its record before it deletes its marker.
        return (self.bucket.etag(PUBLISHING_KEY), self.bucket.etag(PUBLISHED_KEY)) == self._etags

    def stamps(self, prefix: str, *, shallow: bool = False) -> dict[str, str]:
        """Each file's etag, or its version if a publish is changing it or has pinned it."""
        stamps = dict(self.bucket.list(prefix, shallow=shallow))
        for key, version in self._previous.items():
            stamps.pop(key, None)
            if version and key.startswith(prefix) and not (shallow and "/" in key[len(prefix) :]):
                stamps[key] = version
        return stamps

    def get(self, key: str) -> Blob | None:
        version = self._previous.get(key)
        if key in self._previous and version is None:
            return None
        try:
            blob = self.bucket.get(key, version, limit=MAX_BYTES + 1)
        except Forbidden:
            if self._raises_denials:
                raise
            message = "the function may not read this file; check its encryption key and the bucket's policy"
            raise InvalidEstate([Problem(key, None, message)]) from None
        if blob is None and version:
            message = "the version that is in force is gone; run `grantkeeper publish --take-over`"
            raise InvalidEstate([Problem(key, None, message)])
        if blob:
            self.refuse_if_late(key, blob.etag)
        return blob

    def refuse_if_late(self, key: str, etag: str) -> None:
        """A pinned file that is never read at an older version, such as the settings, must be as pinned."""
        if key in self.pins and key not in self._previous and self._is_late(key, etag):
            message = "it was written after a take-over, perhaps by the publish that lost; publish again"
            raise InvalidEstate([Problem(key, None, message)])

    def problem(self, now: float) -> Finding | None:
        """A publish that has not ended in time, or files that were written after a take-over."""
        if marker := self.publishing:
            if abs(now - marker.at) <= STALE_PUBLISH_SECONDS:  # a time in the future is not believed
                return None
            return Finding(
                "stale_publish",
                f"the publish that {marker.by} began at {format_time(marker.at)} has not ended, so the "
                "documents from before it stay in force; run `grantkeeper publish --take-over`",
            )
        etags = dict(self.bucket.list(DOCUMENTS_PREFIX)) if self._previous else {}
        if late := sorted(key for key in self._previous if self._is_late(key, etags.get(key))):
            return Finding(
                "late_upload",
                f"a change to {plural(len(late), 'file')}, such as {late[0][:MAX_LABEL]}, is not in force: "
                "it came after a take-over, perhaps from the publish that lost; run `grantkeeper publish`",
            )
        return None

    def _is_late(self, key: str, etag: str | None) -> bool:
        pin = self.pins[key]
        return etag != (pin.etag if pin else None)


def _parse(model: type[R], blob: Blob | None) -> R | None:
    """None if it is absent, too large or not such a record."""
    if blob is None or len(blob.data) > MAX_PUBLISH_RECORD_BYTES:
        return None
    try:
        record = model.model_validate_json(blob.data)
    except ValidationError:
        return None
    record.by = record.by[:MAX_LABEL]
    return record if 0 <= record.at < _LATEST_TIME else None


def _label(record: PinnedPublish) -> Published:
    revision = record.revision and record.revision[:MAX_LABEL]
    return Published(id=record.id[:MAX_LABEL], by=record.by, at=record.at, revision=revision)


def read_whole(bucket: Bucket, read: Callable[[BucketSnapshot], T], *, raises_denials: bool = False) -> T:
    """Runs `read` on a snapshot, and again if a publish began or ended meanwhile."""
    for _ in range(ATTEMPTS):
        snapshot = BucketSnapshot(bucket, raises_denials=raises_denials)
        try:
            result = read(snapshot)
        except InvalidEstate:
            if snapshot.is_current():
                raise
        else:
            if snapshot.is_current():
                return result
    raise NoSnapshot


def read_ca_bundle(snapshot: BucketSnapshot, settings: ConnectionSettings) -> str | None:
    if settings.ca_bundle is None:
        return None
    blob = snapshot.get(settings.ca_bundle)
    if blob is None:
        message = "`ca_bundle` names this file, which is not in the bucket; publish it with the settings"
        raise InvalidEstate([Problem(settings.ca_bundle, None, message)])
    if len(blob.data) > MAX_BYTES:
        message = f"the file is over {MAX_BYTES >> 20} MB; keep only the certificates that are needed"
        raise InvalidEstate([Problem(settings.ca_bundle, None, message)])
    return blob.data.decode("ascii", errors="ignore")
