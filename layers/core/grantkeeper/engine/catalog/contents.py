"""A connection's settings and documents, compiled once so that no pass parses a file that has not changed."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal

from grantkeeper.engine.catalog.code_version import code_version
from grantkeeper.engine.catalog.documents import Compiled, Documents
from grantkeeper.engine.catalog.endpoints import endpoints_in, stored_endpoints
from grantkeeper.engine.catalog.shared import SharedCopy, load_shared
from grantkeeper.engine.ports import Bucket, Forbidden
from grantkeeper.engine.records import Published, Stored
from grantkeeper.estate.keys import is_shared_key
from grantkeeper.estate.overlap import duplicate_targets
from grantkeeper.estate.settings_json import restore_settings
from grantkeeper.estate.types import DOCUMENTS_PREFIX, SETTINGS_KEY, Problem, Settings
from grantkeeper.model.reports import JsonModel
from grantkeeper.model.settings import ConnectionSettings
from grantkeeper.model.text import digest
from grantkeeper.platforms.platform import Platform
from grantkeeper.platforms.registry import load_platform

if TYPE_CHECKING:
    from grantkeeper.estate.shared import Shared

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
            return stored_endpoints(bucket, self.endpoints_id)  # type: ignore[arg-type]  # hashed by identity
        return endpoints_in(self.estate)

    @cached_property
    def shared(self) -> "Shared":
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
        return self.documents_of(self.files, self.shared_files)

    def documents_of(self, files: Mapping[str, File], shared: Mapping[str, SharedCopy]) -> Documents:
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


def platform_settings_digest(settings: ConnectionSettings) -> str:
    """A digest of the platform's own settings, which decide how documents are checked and spelt."""
    return digest(
        settings.platform, settings.model_dump(mode="json", exclude=set(ConnectionSettings.model_fields))
    )


def _has_etag(bucket: Bucket, key: str, etag: str) -> bool:
    with suppress(Forbidden):
        return bucket.etag(key) == etag
    return False
