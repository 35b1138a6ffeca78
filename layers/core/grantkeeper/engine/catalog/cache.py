"""Caches a connection's compiled documents, routes and baselines: in memory while warm, and in the bucket."""

import gzip
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import ValidationError

from grantkeeper.engine.catalog.contents import Catalog
from grantkeeper.engine.catalog.snapshot import read_whole
from grantkeeper.engine.controls import Control
from grantkeeper.engine.ports import Bucket
from grantkeeper.engine.records import STATE_PREFIX, Stored

S = TypeVar("S", bound=Stored)


@dataclass
class CatalogCache:
    """One connection's cache. Its state names each copy by version, so replacing one takes the lease."""

    bucket: Bucket
    connection: str
    session: dict[str, Any] = field(default_factory=dict)  # the platform's login, while the process lasts
    controls: Sequence[Control] = ()  # at the last pass: only a guess at whose bindings the next one needs
    _warm: dict[str, tuple[str, Any]] = field(default_factory=dict)  # by key: the version, and its value

    def load(self, model: type[S], version: str | None, name: str = "") -> S | None:
        """`name` tells apart several objects of one model."""
        if version is None:
            return None
        key = self._key(model, name)
        if self._warm.get(key, (None,))[0] != version:
            blob = self.bucket.get(key, version)
            try:
                self._warm[key] = (
                    version,
                    model.model_validate_json(gzip.decompress(blob.data)) if blob else None,
                )
            except (ValidationError, gzip.BadGzipFile, zlib.error, EOFError):
                return None
        value: S | None = self._warm[key][1]
        return value

    def store(self, value: Stored, name: str = "") -> str:
        key = self._key(type(value), name)
        version = self.bucket.put(key, gzip.compress(value.encode(), compresslevel=1))
        self._warm[key] = (version, value)
        return version

    def delete(self, model: type[Stored], name: str = "") -> None:
        self.bucket.delete(self._key(model, name))

    def forget_changes(self) -> None:
        """Called after a failed pass, which may have changed anything but the catalog without storing it."""
        self._warm = {key: one for key, one in self._warm.items() if key == self._key(Catalog)}

    def latest_catalog(self, old: Catalog | None) -> Catalog | None:
        # A repair finds its catalog current, and starts sooner without the parser.
        from grantkeeper.engine.catalog.compile import compile_catalog

        return read_whole(self.bucket, lambda snapshot: compile_catalog(snapshot, self.connection, old))

    def _key(self, model: type, name: str = "") -> str:
        return f"{STATE_PREFIX}{self.connection}/{name or model.__name__.lower()}.json.gz"
