"""Loads one file of documents."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from grantkeeper.estate.expansion import MAX_ENTRIES_IN_ALL, Expander
from grantkeeper.estate.explain import explain, nearest, shown, suggest
from grantkeeper.estate.origins import Origin, Origins
from grantkeeper.estate.parser import Item, Parsed
from grantkeeper.estate.patterns import too_wide
from grantkeeper.estate.repeats import merge_repeats
from grantkeeper.estate.shared import MAX_ENTRIES, Shared
from grantkeeper.estate.shared_files import MODELS
from grantkeeper.estate.source import Unparsable
from grantkeeper.estate.types import DOCUMENTS_PREFIX, Declared, DocumentFile, Problem, Use
from grantkeeper.model.contract import Kind
from grantkeeper.model.documents import Document, Expiring
from grantkeeper.model.findings import Flaw
from grantkeeper.model.settings import ConnectionSettings
from grantkeeper.model.text import format_time
from grantkeeper.platforms.registry import load_platform, platform_names

MAX_UNIDENTIFIED = 100  # in one file, of documents too broken to name their target
_NOTHING_SHARED = Expander(Shared({}, ()), "")


def expander_for(
    shared: Shared,
    connection: str,
    settings: ConnectionSettings,
    files: Mapping[str, bytes],
    besides: int = 0,
) -> Expander:
    """For loading these files. They are counted first, so that too large an expansion is never begun.

    `besides` is what teams and lists have brought into the connection's other files.
    """
    expander, total = Expander(shared, connection), besides
    for path, data in files.items() if shared.sizes else ():
        with suppress(Unparsable):
            for item in Parsed(path, data).items:
                kind = _kind_of(item.value, settings)
                # A document that is over its own limit is refused by itself.
                if kind and (size := expander.size(kind, item.value)) <= MAX_ENTRIES:
                    total += size
    return Expander(shared, connection, is_over_limit=total > MAX_ENTRIES_IN_ALL)


def load_documents(
    path: str, data: bytes, settings: ConnectionSettings, expander: Expander | None = None
) -> DocumentFile:
    """The file's valid documents, and what is wrong with the others. Bad input never raises.

    Without an `expander` there are no teams or lists.
    """
    try:
        parsed = Parsed(path, data)
    except Unparsable as error:
        return DocumentFile((), [Problem(path, error.line, str(error))])
    if not parsed.items:
        message = "the file holds no document; write one, or delete the file to stop managing its target"
        return DocumentFile((), [Problem(path, 1, message)])
    documents: list[Declared] = []
    problems: list[Problem] = []
    unidentified, uses_shared, brought_in = 0, False, 0
    for index, item in enumerate(parsed.items):
        origins = Origins(path, parsed, index)
        target, document = _load(item, settings, expander or _NOTHING_SHARED, origins)
        uses_shared |= bool(origins.of)
        brought_in += origins.size
        if target and document and not item.faults and all(problem.warning for problem in origins.problems):
            uses = tuple(Use(*name, one.path, one.line) for name, one in origins.used.items())
            documents.append(Declared(target, document, path, item.line, index, uses, tuple(origins.of)))
        elif target is None and (unidentified := unidentified + 1) > MAX_UNIDENTIFIED:
            problems.append(Problem(path, item.line, "too many errors; the rest of the file was not read"))
            break
        problems += (Problem(path, line, message, target=target) for line, message in item.faults)
        problems += (replace(problem, target=target) for problem in origins.problems)
    return DocumentFile(documents, sorted(problems, key=lambda one: one.line or 0), uses_shared, brought_in)


def origins_of(
    declared: Declared, data: bytes, settings: ConnectionSettings, expander: Expander
) -> dict[str, list[Origin]]:
    """For each list of the document that holds a `team` or an `include`: where each entry is written."""
    parsed = Parsed(declared.path, data)
    origins = Origins(declared.path, parsed, declared.index)
    _load(parsed.items[declared.index], settings, expander, origins)
    return origins.of


def _kind_of(fields: Any, settings: ConnectionSettings) -> Kind[Any] | None:
    name = fields.get("kind") if isinstance(fields, dict) else None
    return load_platform(settings.platform).kinds_by_name.get(name.lower()) if isinstance(name, str) else None


def _load(
    item: Item, settings: ConnectionSettings, expander: Expander, origins: Origins
) -> tuple[str | None, Document | None]:
    """The target and the document, as far as they can be told. Every problem goes to `origins`."""
    if not isinstance(item.value, dict):
        message = "a document must be a mapping that begins like `kind: ...`, with a space after the colon"
        if not item.faults:
            origins.report_at((), message)
        return None, None
    if (kind := _kind_of(item.value, settings)) is None:
        origins.report(_wrong_kind(item.value, settings.platform))
        return None, None
    fields = expander.expand(kind, item.value, origins)
    is_whole = not origins.problems
    try:
        document = kind.model.model_validate(fields)
    except ValidationError as error:
        flaws = explain(error, kind.model, fields, origins.as_written)
        origins.report_expanded(*flaws)
        return _target_of_invalid(kind, fields, flaws), None
    if not is_whole:  # the kind's checks would judge a list that nobody wrote
        return kind.target_id(document), None
    flaws = list(kind.flaws(document, settings))
    if (merged := merge_repeats(document, flaws, origins)) is not document:
        flaws = list(kind.flaws(merged, settings))
    origins.report_expanded(*flaws, *_warn(merged, settings))
    return kind.target_id(merged), merged


def _wrong_kind(fields: dict[str, Any], platform: str) -> Flaw:
    given, kinds = fields.get("kind"), load_platform(platform).kinds_by_name
    if given is None:
        if key := next((key for key in fields if key != "kind" and nearest(key, ["kind"])), None):
            return Flaw((key,), f"unknown key {shown(key)}; did you mean `kind`?")
        return Flaw((), f"`kind` is missing or null{suggest(None, kinds)}")
    if str(given).lower() in MODELS:
        return Flaw(
            ("kind",), f"a {given} is for every connection; move it directly under {DOCUMENTS_PREFIX}"
        )
    if (other := str(given).lower().partition(".")[0]) != platform and other in platform_names():
        return Flaw(
            ("kind",),
            f"{shown(given)} is for {other}, but this connection's platform is {platform}; "
            f"move the file to the folder of a {other} connection",
        )
    full = f"{platform}.{given}" if isinstance(given, str) and "." not in given else given
    return Flaw(("kind",), f"`kind` cannot be {shown(given)}{suggest(full, kinds)}")


def _warn(document: Document, settings: ConnectionSettings) -> Iterator[Flaw]:
    if document.mode and settings.mode.at_most(document.mode) is not document.mode:
        message = f"`mode: {document.mode}` is above the connection's, so `{settings.mode}` applies"
        yield Flaw(("mode",), message, warning=True)
    yield from too_wide(
        "ignore", document.ignore, "no rogue grant is removed; narrow it, or write `authoritative: false`"
    )
    now = time.time()
    for name, entries in vars(document).items():
        for index, entry in enumerate(entries if isinstance(entries, tuple | list) else ()):
            if (expires := isinstance(entry, Expiring) and entry.expires_at) and expires <= now:
                when = format_time(max(expires, 0))
                message = f"this grant expired at {when}; delete it, or give it a later `expires`"
                yield Flaw((name, index, "expires"), message, warning=True)


def _target_of_invalid(kind: Kind[Any], fields: dict[str, Any], flaws: Sequence[Flaw]) -> str | None:
    """The target id of an invalid document, or None if a field that is part of the id is at fault."""
    known = kind.model.model_fields
    faulty = {
        name if name in known else nearest(name, known)
        for name in (str(flaw.where[0]) for flaw in flaws if flaw.where)
    }
    values = {}
    for name in known.keys() & fields.keys():
        if isinstance(fields[name], str):
            with suppress(ValidationError):
                values[name] = _adapter(kind, name).validate_python(fields[name])
    partial = kind.model.model_construct(**values)
    for name in faulty:
        vars(partial).pop(name, None)
    try:
        target = kind.target_id(partial)
    except (AttributeError, AssertionError, LookupError, StopIteration, TypeError, ValueError):
        return None
    # If every naming field is optional and none is given, the kind may have put "None" into the id.
    return None if "None" in target.split("/") and "None" not in values.values() else target


@cache
def _adapter(kind: Kind[Any], name: str) -> TypeAdapter[Any]:
    return TypeAdapter(kind.model.model_fields[name].rebuild_annotation())
