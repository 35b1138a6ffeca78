"""The data types that loading an estate returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from grantkeeper.model.documents import Document
from grantkeeper.model.settings import ConnectionSettings

SETTINGS_KEY = "grantkeeper.yaml"
DOCUMENTS_PREFIX = "desired/"
CONNECTION_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
MAX_BYTES = 10 * 2**20  # of one file


@dataclass(frozen=True, slots=True)
class Problem:
    """An error or a warning about one file of the estate."""

    path: str  # relative to the estate
    line: int | None
    message: str
    warning: bool = False
    target: str | None = None  # without the connection, if the invalid document still names one
    cause: "Problem | None" = None  # the problem in a team or a list that this one follows from

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}" if self.line else f"{self.path}: {self.message}"


class InvalidEstate(Exception):
    """The estate cannot be used, for the problems that this lists."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


@dataclass(frozen=True)
class Settings:
    """The validated contents of `grantkeeper.yaml`."""

    connections: Mapping[str, ConnectionSettings]  # each an instance of its platform's subclass
    people: Mapping[str, Sequence[str]] = field(default_factory=dict)
    max_allow: int = 7 * 86_400


@dataclass(frozen=True, slots=True)
class Use:
    """A team or a list that a document uses, and where it is defined."""

    kind: str
    name: str
    path: str
    line: int


@dataclass(frozen=True, slots=True)
class Declared:
    """A valid document, with its target, file and line."""

    target: str  # without the connection
    document: Document
    path: str
    line: int
    index: int = 0  # among the documents of its file
    uses: tuple[Use, ...] = ()  # through other teams and lists too; `document` has their entries
    expanded: tuple[str, ...] = ()  # its lists that hold a `team` or an `include` in the file


@dataclass(frozen=True)
class DocumentFile:
    """The valid documents of one file, and the problems found in it."""

    documents: Sequence[Declared]
    problems: Sequence[Problem]
    uses_shared: bool = False  # it refers to a team or a list, whether or not that exists
    brought_in: int = 0  # how many entries those count as, towards the connection's limit
