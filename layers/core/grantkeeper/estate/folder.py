"""Loads a whole estate from a folder."""

import os
import re
import ssl
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from grantkeeper.estate import overlap
from grantkeeper.estate.documents import expander_for, load_documents
from grantkeeper.estate.explain import suggest
from grantkeeper.estate.keys import SUFFIXES, is_desired_key, is_shared_key
from grantkeeper.estate.overlap import duplicate_targets
from grantkeeper.estate.settings import load_settings, settings_warnings
from grantkeeper.estate.shared import Shared
from grantkeeper.estate.types import (
    DOCUMENTS_PREFIX,
    MAX_BYTES,
    SETTINGS_KEY,
    Declared,
    DocumentFile,
    InvalidEstate,
    Problem,
    Settings,
)

_DOCUMENT_LIKE = re.compile(r"\.(ya?ml|json)", re.IGNORECASE)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
_MAX_KEY_BYTES = 1024  # S3's limit

Track = Callable[[Sequence[str]], Iterable[str]]


@dataclass(frozen=True)
class Estate:
    """A folder of settings and documents, loaded and validated."""

    settings: Settings
    documents: Mapping[str, Mapping[str, Declared]]  # by connection, then target: the valid ones
    ca_bundles: Mapping[str, str]  # by connection: PEM text
    files: Mapping[str, bytes]  # what `publish` uploads, by key
    problems: Sequence[Problem]  # warnings too
    overlaps: Sequence[Problem] = ()  # those of them that show only beside another connection's documents
    shared: Shared = field(default_factory=lambda: Shared({}, ()))

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if not problem.warning]

    def problems_of(self, connection: str) -> list[Problem]:
        """The problems in one connection's documents."""
        return [problem for problem in self.problems if connection_of(problem.path) == connection]

    def files_of(self, connection: str) -> dict[str, bytes]:
        """One connection's document files, by key."""
        return {key: data for key, data in self.files.items() if connection_of(key) == connection}

    @property
    def shared_files(self) -> dict[str, bytes]:
        """The files of teams and lists, by key."""
        return {key: data for key, data in self.files.items() if is_shared_key(key)}


def connection_of(key: str) -> str | None:
    return key.split("/")[1] if key.startswith(DOCUMENTS_PREFIX) and not is_shared_key(key) else None


def load_estate(
    directory: Path | str, track: Track = iter, edited: Mapping[str, bytes] | None = None
) -> Estate:
    """Raises InvalidEstate if the settings are unusable. `track` wraps the file names, to show progress.

    `edited` has documents, teams and lists, by key, that are not written yet.
    """
    folder = _Folder(Path(directory), edited or {})
    settings = folder.settings()
    bundles = {
        name: pem
        for name, connection in settings.connections.items()
        if connection.ca_bundle and (pem := folder.certificates(connection.ca_bundle))
    }
    keys = folder.desired_keys(settings)
    shared = Shared(
        {key: folder.read_or_problem(key) for key in keys if is_shared_key(key)}, settings.connections
    )
    for key in shared.misplaced:
        del folder.files[key]
    loaded = _load_all(folder, [key for key in keys if not is_shared_key(key)], settings, shared, track)
    documents = {name: _by_target(loaded[name], folder.problems) for name in settings.connections}
    overlaps = list(_overlaps(settings, documents))
    causes = [*shared.problems, *(problem.cause for problem in folder.problems if problem.cause)]
    found = [*folder.problems, *causes, *overlaps, *settings_warnings(folder.files[SETTINGS_KEY], settings)]
    problems = sorted(dict.fromkeys(found), key=lambda problem: (problem.path, problem.line or 0))
    return Estate(settings, documents, bundles, folder.files, problems, overlaps, shared)


def _load_all(
    folder: "_Folder", keys: Sequence[str], settings: Settings, shared: Shared, track: Track
) -> dict[str, list[DocumentFile]]:
    """Each connection's files of documents."""
    files: dict[str, dict[str, bytes]] = {name: {} for name in settings.connections}
    for key in keys:
        if (data := folder.read(key)) is not None:
            files[key.split("/")[1]][key] = data
    expanders = {
        name: expander_for(shared, name, one, files[name]) for name, one in settings.connections.items()
    }
    loaded: dict[str, list[DocumentFile]] = {name: [] for name in files}
    for key in track([key for key in keys if key in folder.files]):
        name = key.split("/")[1]
        loaded[name].append(
            load_documents(key, files[name][key], settings.connections[name], expanders[name])
        )
    return loaded


def _overlaps(settings: Settings, documents: Mapping[str, Mapping[str, Declared]]) -> Iterator[Problem]:
    for name, twin, target in overlap.shared_targets(settings.connections, documents):
        ours, theirs = documents[name][target], documents[twin][target]
        message = (
            f"the connections `{name}` and `{twin}` name the same platform, and `{target}` also has a "
            f"document at {theirs.path}:{theirs.line}; {overlap.ADVICE}"
        )
        yield Problem(ours.path, ours.line, message, target=target)


def _by_target(files: Sequence[DocumentFile], problems: list[Problem]) -> dict[str, Declared]:
    declared = [document for file in files for document in file.documents]
    found = [problem for file in files for problem in file.problems]
    found += duplicate_targets((one.target, one.path, one.line) for one in declared)
    problems += found
    broken = {problem.target for problem in found if not problem.warning}
    return {one.target: one for one in declared if one.target not in broken}


class _Folder:
    """Reads an estate's files, and collects their contents and problems."""

    def __init__(self, root: Path, edited: Mapping[str, bytes]) -> None:
        self._edited = edited
        self._root = Path(os.path.realpath(root))
        self.files: dict[str, bytes] = {}
        self.problems: list[Problem] = []

    def settings(self) -> Settings:
        if not os.path.lexists(self._root / SETTINGS_KEY):
            self._report(
                SETTINGS_KEY, f"there is no such file in {self._root}; {self._missing_settings_advice()}"
            )
        elif (data := self.read(SETTINGS_KEY)) is not None:
            return load_settings(data)
        raise InvalidEstate(self.problems)

    def _missing_settings_advice(self) -> str:
        if similar := sorted(self._root.glob("[Gg]rantkeeper.y*")):
            return f"rename `{similar[0].name}`"
        below = sorted(path.parent for path in self._root.glob(f"*/{SETTINGS_KEY}"))
        above = [folder for folder in self._root.parents if (folder / SETTINGS_KEY).is_file()]
        if nearby := below or above:
            return f"did you mean the estate in `{os.path.relpath(nearby[0])}`?"
        return "name the estate's folder, or run `grantkeeper init`"

    def read(self, key: str) -> bytes | None:
        """Reads a file of the estate, refusing a symlink that leads outside it or to a hidden file.

        A pull request can add such a link, and what is read here may be quoted or uploaded.
        """
        path = Path(os.path.realpath(self._root / key))
        try:
            if key in self._edited:
                self.files[key] = self._edited[key]
            elif not self._may_read(path):
                self._report(key, "it links to a hidden file or out of the estate; put a copy here")
            elif not path.is_file():
                self._report(key, "there is no such file; add it, or correct the path")
            else:
                with path.open("rb") as file:
                    # One byte over is enough for the loader to refuse it.
                    self.files[key] = file.read(min(path.stat().st_size, MAX_BYTES) + 1)
        except OSError as error:
            self._unreadable(key, error)
        return self.files.get(key)

    def read_or_problem(self, key: str) -> bytes | Problem:
        data = self.read(key)
        return self.problems[-1] if data is None else data

    def certificates(self, key: str) -> str | None:
        if (data := self.read(key)) is None:
            return None
        if len(data) > MAX_BYTES:
            del self.files[key]
            self._report(
                key, f"the file is over {MAX_BYTES >> 20} MB; keep only the certificates that are needed"
            )
            return None
        pem = b"\n".join(_CERTIFICATE.findall(data)).decode()
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
        except (ssl.SSLError, ValueError):
            advice = "`ca_bundle` must hold PEM certificates; convert DER with `openssl x509 -inform der`"
        else:
            if b"PRIVATE KEY" not in data:
                # Without a byte-order mark or labels, which ssl refuses.
                self.files[key] = f"{pem}\n".encode()
                return pem
            advice = "`ca_bundle` holds a private key, which would be published; keep only certificates"
        del self.files[key]
        self._report(key, advice)
        return None

    def desired_keys(self, settings: Settings) -> list[str]:
        keys = []
        for key in dict.fromkeys([*self._walk(DOCUMENTS_PREFIX.rstrip("/")), *self._edited]):
            name = key.split("/")[1]
            if not is_desired_key(key):
                self._note_ignored(key)
            elif name not in settings.connections and not is_shared_key(key):
                message = f"{SETTINGS_KEY} has no connection `{name}`{suggest(name, settings.connections)}"
                self._report(DOCUMENTS_PREFIX + name, message)
            elif not key.isprintable() or len(key.encode()) > _MAX_KEY_BYTES:
                self._report(key, "the name is too long for S3, or holds unprintable characters; rename it")
            else:
                keys.append(key)
        return keys

    def _walk(self, key: str) -> Iterator[str]:
        path = self._root / key
        if path.is_symlink():
            self._report(key, "a link to a folder is not followed; put the documents here")
            return
        try:
            with os.scandir(path) as found:
                children = sorted((child.name, (path / child.name).is_dir()) for child in found)
        except FileNotFoundError:
            return
        except OSError as error:
            self._unreadable(key, error)
            return
        for name, is_folder in children:
            if not is_folder:
                yield f"{key}/{name}"
            elif not name.startswith("."):
                yield from self._walk(f"{key}/{name}")

    def _note_ignored(self, key: str) -> None:
        name = key.rpartition("/")[2]
        if not _DOCUMENT_LIKE.search(name) or name.startswith(("._", ".#")) or name.endswith((".swp", "~")):
            return
        if name.startswith("."):
            self._report(key, "a hidden file is ignored; rename it if it is a document", warning=True)
        else:
            self._report(key, f"ignored, since a document's name ends in {', '.join(SUFFIXES)}", warning=True)

    def _may_read(self, path: Path) -> bool:
        return path.is_relative_to(self._root) and not any(
            part.startswith(".") for part in path.relative_to(self._root).parts
        )

    def _unreadable(self, key: str, error: OSError) -> None:
        self._report(key, f"it cannot be read ({error.strerror}); check its type and permissions")

    def _report(self, key: str, message: str, warning: bool = False) -> None:
        self.problems.append(Problem(key, None, message, warning))
