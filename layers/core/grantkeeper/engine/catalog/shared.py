"""The published files of teams and lists, as a catalog keeps them."""

import base64
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from grantkeeper.engine.catalog.snapshot import BucketSnapshot
from grantkeeper.engine.ports import Blob
from grantkeeper.estate.keys import is_shared_key
from grantkeeper.estate.types import DOCUMENTS_PREFIX, InvalidEstate, Problem
from grantkeeper.model.reports import JsonModel

if TYPE_CHECKING:
    from grantkeeper.estate.shared import Shared


class SharedCopy(JsonModel):
    """One file's content, or why it cannot be read. It is kept whole, so that an error can name its line."""

    etag: str = ""
    version: str = ""
    data: str = ""  # in base64
    problem: Problem | None = None

    @classmethod
    def of(cls, blob: Blob) -> "SharedCopy":
        return cls(etag=blob.etag, version=blob.version, data=base64.b64encode(blob.data).decode())


def copy_shared(snapshot: BucketSnapshot, known: Mapping[str, SharedCopy]) -> dict[str, SharedCopy]:
    """By key. Only a file that differs from the `known` one is downloaded."""
    copies = {}
    for key, stamp in snapshot.stamps(DOCUMENTS_PREFIX, shallow=True).items():
        if key in known and stamp in (known[key].etag, known[key].version):
            copies[key] = known[key]
        elif is_shared_key(key):
            try:
                if blob := snapshot.get(key):
                    copies[key] = SharedCopy.of(blob)
            except InvalidEstate as error:
                copies[key] = SharedCopy(problem=error.problems[0])
    return copies


def load_shared(copies: Mapping[str, SharedCopy], connections: Collection[str]) -> "Shared":
    from grantkeeper.estate.shared import Shared  # a repair starts sooner without the parser

    return Shared(
        {key: one.problem or base64.b64decode(one.data) for key, one in copies.items()}, connections
    )


def read_shared(snapshot: BucketSnapshot, connections: Collection[str]) -> "Shared":
    """The teams and lists that are in force."""
    return load_shared(copy_shared(snapshot, {}), connections)
