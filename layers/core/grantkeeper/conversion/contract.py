"""The contract between `import --from` and a platform's converter.

The core reads Terraform's files, validates and writes the documents, applies the flags, and works out what a
plan destroys and what Terraform may forget. A converter says which document each resource belongs to.

It never guesses, and never drops an entry or a condition. What the files cannot settle it looks up with
`ask`; failing that, it raises `CannotConvert`, and the target gets no document.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from grantkeeper.conversion.resources import CannotConvert, Resource, Resources
from grantkeeper.model.errors import NotResolved, PlatformError, adapter_errors
from grantkeeper.model.text import quoted
from grantkeeper.model.watch import CannotSee

C = TypeVar("C")


class SourceFile(NamedTuple):
    """A file in one of the platform's own formats, decoded."""

    name: str  # its path as it was given, or `standard input`
    text: str


# Gives the documents of a YAML file, in which every scalar is text, within the limits that ours have. The map
# has, for each tag such as `!env`, what makes a value of the text. It raises `CannotConvert`.
YamlParser = Callable[[SourceFile, Mapping[str, Callable[[str], Any]]], list[Any]]


@dataclass(frozen=True, slots=True)
class Item:
    """One entry in a list of a document, with what the flags need to know of it."""

    value: Any  # as the document has it
    names: Sequence[str]  # as `Entry.names`: what `--exclude` matches
    admin: bool = False  # it is marked for review


@dataclass(frozen=True, eq=False, slots=True)
class DocumentDraft:
    """A target that the files describe. Yield one for each, however many resources feed it."""

    kind: str
    address: Mapping[str, Any]  # the fields that name the target
    # The other fields, with `authoritative`. It is called only if they are needed, and may raise
    # `CannotConvert`. Lists of entries hold `Item`s. A field that is None is left out, and `--force` removes
    # it from a document that exists; one that is not mentioned stays there.
    content: Callable[[], Mapping[str, Any]]
    sources: Sequence[Resource] = ()  # the resources that it stands for, which Terraform may then forget
    aliases: Sequence[str] = ()  # other ids that a document may already give the target: `role/operators`


class Refusal(NamedTuple):
    """A resource or a file that cannot be converted, and whose target cannot be told."""

    subject: Resource | str
    reason: str
    part_of: str = ""  # how the ids begin of the targets that it may belong to


@dataclass
class Lookups(Generic[C]):
    """The way to the platform, which the converters of one command share."""

    connector: C | None
    obstacle: str = ""  # why it cannot be asked, and the way out

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Turns a failed look-up into `CannotConvert`. No more are tried, or an account could be locked."""
        try:
            with adapter_errors():
                yield
        except (CannotConvert, NotResolved, CannotSee) as error:
            raise CannotConvert(str(error)) from None
        except PlatformError as error:
            if error.code in ("internal_error", "unexpected_reply", "forbidden"):
                raise CannotConvert(str(error)) from None
            self.obstacle = f"the platform could not be asked: {error}"
            raise CannotConvert(self.obstacle) from None


@dataclass
class Converter(Generic[C]):
    """Maps one platform's Terraform resources and its own files onto documents. `C` is its `Connector`.

    `Platform.converter` names the subclass, so that only `import --from` loads it. For a plan, a second one
    is given the resources as they were before, and only its drafts' addresses and sources are used.
    """

    prefix: ClassVar[str]  # how the provider's resource types begin: `cloudstack_`
    suffixes: ClassVar[tuple[str, ...]] = ()  # how the names of the platform's own files end: `.csv`
    flags: ClassVar[tuple[str, ...]] = ()  # those that it takes, of `role` and `role_type`

    settings: Any  # the connection's
    lookups: Lookups[C]
    resources: Resources
    given: Mapping[str, str] = field(default_factory=dict)  # the values of `flags`
    before: Resources = field(default_factory=lambda: Resources(()))  # as they were before the plans
    parse_yaml: YamlParser = field(kw_only=True)
    notes: list[str] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    kept: set[Resource] = field(default_factory=set)

    def from_terraform(self) -> Iterable[DocumentDraft]:
        """The targets that `self.resources` describe."""
        return ()

    def from_files(self, files: Sequence[SourceFile]) -> Iterable[DocumentDraft]:
        """The targets in the platform's own files, which come all at once, a folder's in order of name.

        `CannotConvert` here stops the command, for a file that could hold a part of any target.
        """
        return ()

    @property
    def is_offline(self) -> bool:
        """There is no credential, or --offline. It stays False when the platform fails, and `ask` raises."""
        return self.lookups.connector is None

    def ask(self, need: str) -> C:
        """The connector, for reads alone. Without one, `need` says why the target fails: `X has no name`."""
        if self.lookups.connector is None or self.lookups.obstacle:
            raise CannotConvert(f"{need}; {self.lookups.obstacle}")
        return self.lookups.connector

    def note(self, message: str) -> None:
        """Names something that is left out on purpose, or that deserves a look. It fails nothing."""
        self.notes.append(message)

    def note_left_out(self, types: Iterable[str], why: str) -> None:
        """Names the resources of these types, which give access and are not converted."""
        if names := sorted({resource.declaration for resource in self.resources.managed(*types)}):
            self.note(f"not converted: {quoted(names)}; {why}")

    def keep(self, *resources: Resource) -> None:
        """Says that Terraform must not forget these sources, since they do more than a document can."""
        self.kept.update(resources)

    @contextmanager
    def placing(self, subject: Resource | str, part_of: str = "") -> Iterator[None]:
        """Wraps the work of finding the target of a resource or a file. A failure is reported by its name.

        Where several resources feed one target, give `part_of`, such as `role/`. The targets whose ids begin
        with it then fail too, since their documents could lack this resource's entries.
        """
        try:
            with self.lookups.guarded():
                yield
        except CannotConvert as error:
            self.refusals.append(Refusal(subject, str(error), part_of))
