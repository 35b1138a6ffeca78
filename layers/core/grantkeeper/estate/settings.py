"""Loads `grantkeeper.yaml`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field, ValidationError

from grantkeeper.estate.explain import explain, shown, suggest
from grantkeeper.estate.parser import Parsed
from grantkeeper.estate.patterns import too_wide
from grantkeeper.estate.source import Unparsable
from grantkeeper.estate.types import CONNECTION_NAME, SETTINGS_KEY, InvalidEstate, Problem, Settings
from grantkeeper.model.documents import Name, Seconds, Strict
from grantkeeper.model.findings import Flaw
from grantkeeper.model.settings import ConnectionSettings
from grantkeeper.platforms.registry import is_platform, load_platform, platform_names

# The stack has other uses for these folders of the bucket, and its policies know a CA bundle by its suffix.
_RESERVED_FOLDERS = ("desired", "publish", "runs", "coverage", "state", "replies", "proposals")
_CA_BUNDLE = re.compile(r"(\w[\w.-]{0,99}/){0,7}\w[\w.-]{0,99}\.(pem|crt|cer)", re.ASCII)


class SettingsFile(Strict):
    """The settings of an estate."""

    version: Literal["1"] = "1"
    connections: dict[str, Any] = Field(description="Each platform endpoint, under a name of your choice.")
    people: dict[Name, tuple[Name, ...]] = Field({}, description="One name for a person's principals.")
    max_allow: Seconds = Field(Settings.max_allow, description="The longest that `allow` may last.")


def credential_variable(connection: str) -> str:
    return f"GRANTKEEPER_CREDENTIALS_{connection.upper().replace('-', '_')}"


def load_settings(data: bytes) -> Settings:
    """Raises InvalidEstate, with every problem."""
    parsed = _parse(data)
    item = parsed.items[0]
    flaws: list[Flaw] = []
    try:
        file = SettingsFile.model_validate(item.value)
    except ValidationError as error:
        flaws += explain(error, SettingsFile, item.value)
    given = item.value.get("connections")
    connections = _connections(given if isinstance(given, dict) else {}, flaws)
    if faults := [*item.faults, *((parsed.line_of(0, flaw.where), flaw.message) for flaw in flaws)]:
        raise InvalidEstate([Problem(SETTINGS_KEY, line, message) for line, message in sorted(faults)])
    return Settings(connections, file.people, file.max_allow)


def settings_warnings(data: bytes, settings: Settings) -> Iterator[Problem]:
    """What is valid in these settings, but hardly meant. `data` is the file that they were loaded from."""
    for name, connection in settings.connections.items():
        consequence = f"nothing on `{name}` is removed or changed back; narrow it, or write `mode: observe`"
        unwatched = f"no change on `{name}` is ever unreviewed; narrow it, or write `watch: off`"
        for flaw in (
            *too_wide("protect", connection.protect, consequence),
            *too_wide("watch_ignore", connection.watch_ignore, unwatched),
        ):
            line = _parse(data).line_of(0, ("connections", name, *flaw.where))
            yield Problem(SETTINGS_KEY, line, flaw.message, warning=True)


def _parse(data: bytes) -> Parsed:
    try:
        parsed = Parsed(SETTINGS_KEY, data)
    except Unparsable as error:
        raise InvalidEstate([Problem(SETTINGS_KEY, error.line, str(error))]) from None
    items = parsed.items
    if len(items) == 1 and isinstance(items[0].value, dict):
        return parsed
    advice = "the settings must be one mapping, with `version: 1` and `connections:`"
    faults = [fault for item in items[:2] for fault in item.faults]
    line = items[:2][-1].line if items else 1
    raise InvalidEstate([Problem(SETTINGS_KEY, *fault) for fault in faults or [(line, advice)]])


def _connections(given: dict[str, Any], flaws: list[Flaw]) -> dict[str, ConnectionSettings]:
    connections = {}
    by_variable: dict[str, str] = {}
    for name, fields in given.items():
        found: list[Flaw] = []
        if not re.fullmatch(CONNECTION_NAME, name):
            rule = "use at most 64 letters, digits, `-` and `_`, beginning with a letter or digit"
            found.append(Flaw((), f"{shown(name)} cannot name a connection; {rule}"))
        elif (other := by_variable.setdefault(variable := credential_variable(name), name)) != name:
            found.append(Flaw((), f"`{name}` and `{other}` would share {variable}; rename one"))
        if connection := _connection(name, fields, found):
            connections[name] = connection
        flaws += (replace(flaw, where=("connections", name, *flaw.where)) for flaw in found)
    return connections


def _connection(name: str, fields: Any, flaws: list[Flaw]) -> ConnectionSettings | None:
    if not isinstance(fields, dict):
        flaws.append(Flaw((), f"the connection {shown(name)} needs `platform` and `url`, indented below it"))
        return None
    given = fields.get("platform")
    if not isinstance(given, str) or not is_platform(given.lower()):
        cause = f"`platform` cannot be {shown(given)}" if given else f"{shown(name)} has no `platform`"
        flaws.append(Flaw(("platform",), cause + suggest(given, platform_names())))
        return None
    if isinstance(path := fields.get("ca_bundle"), str):
        fields = fields | {"ca_bundle": (path := path.replace("\\", "/").removeprefix("./"))}
        flaws += _ca_bundle_flaws(path)
    platform = load_platform(given.lower())
    try:
        return platform.settings.model_validate(fields | {"platform": platform.name})
    except ValidationError as error:
        flaws += explain(error, platform.settings, fields)
        return None


def _ca_bundle_flaws(path: str) -> Iterator[Flaw]:
    if not _CA_BUNDLE.fullmatch(path):
        rule = "of letters, digits, `.`, `-` and `_`, ending in .pem, .crt or .cer, like `certs/corp.pem`"
        yield Flaw(("ca_bundle",), f"`ca_bundle` is {shown(path)}, but must be a path in the estate, {rule}")
    elif (folder := path.partition("/")[0]) in _RESERVED_FOLDERS:
        yield Flaw(("ca_bundle",), f"`ca_bundle` cannot be in {folder}/, which has another use; try certs/")
