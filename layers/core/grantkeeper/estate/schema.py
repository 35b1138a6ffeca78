"""One JSON Schema for settings and documents, for editors."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from grantkeeper.estate.expansion import EntryList, entry_lists
from grantkeeper.estate.settings import SettingsFile
from grantkeeper.estate.shared_files import MODELS, IncludeItem, TeamItem, TeamMember
from grantkeeper.estate.types import CONNECTION_NAME
from grantkeeper.platforms.registry import load_platform, platform_names

SCHEMA_FILE = "grantkeeper.schema.json"


class _Generator(GenerateJsonSchema):
    """Adapts pydantic's schema to how editors read YAML."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """Accepts a number too, since an editor parses the name `007` as one."""
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Leaves out a duration's default, which would show as a bare number of seconds."""
        described = super().default_schema(schema)
        if "examples" in described:
            described.pop("default", None)
        return described

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _resolved(schema: Any, definitions: dict[str, Any]) -> Any:
    return definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _with_references(
    item: Any, entries: EntryList, include: Any, team: Any, definitions: dict[str, Any]
) -> Any:
    """The schema of a list's item, which may also be an `include`, or have `team` in place of its user."""

    def either(key: str, then: Any, otherwise: Any) -> Any:
        if key in entries.keys:
            return otherwise
        return {"if": {"type": "object", "required": [key]}, "then": then, "else": otherwise}

    if user := entries.team_fields:
        plain = _resolved(item, definitions)
        others = {key: one for key, one in plain.get("properties", {}).items() if key not in user}
        required = [key for key in plain.get("required", ()) if key not in user]
        as_team = plain | {"properties": team["properties"] | others, "required": required}
        item = either("team", as_team, item)
    return either("include", include, item)


def modeline(depth: int) -> str:
    """The comment that points an editor to the schema, from a file so many folders down."""
    return f"# yaml-language-server: $schema={'../' * depth or './'}{SCHEMA_FILE}"


def json_schema() -> dict[str, Any]:
    platforms = [load_platform(name) for name in platform_names()]
    connections: dict[str, type[BaseModel]] = {platform.name: platform.settings for platform in platforms}
    kinds = [kind for platform in platforms for kind in platform.kinds]
    documents: dict[str, type[BaseModel]] = {**{kind.name: kind.model for kind in kinds}, **MODELS}
    models: list[type[BaseModel]] = [
        SettingsFile,
        IncludeItem,
        TeamItem,
        TeamMember,
        *connections.values(),
        *documents.values(),
    ]
    references, schema = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_Generator
    )

    def one_of(field: str, choices: dict[str, type[BaseModel]]) -> dict[str, Any]:
        """Uses `if` and `then`, not `oneOf`, so that an editor shows only the chosen model's errors."""
        return {
            "type": "object",
            "required": [field],
            "properties": {field: {"enum": list(choices)}},
            "allOf": [
                {
                    "if": {"required": [field], "properties": {field: {"const": name}}},
                    "then": references[model, "validation"],
                }
                for name, model in choices.items()
            ],
        }

    definitions = schema["$defs"] | {"document": one_of("kind", documents)}

    def definition(model: type[BaseModel]) -> Any:
        return _resolved(references[model, "validation"], definitions)

    include, team = references[IncludeItem, "validation"], definition(TeamItem)
    for kind in kinds:
        for name, entries in entry_lists(kind).items():
            field = definition(kind.model)["properties"].get(name, {})
            for array in (field, *field.get("anyOf", ())):
                if "items" in array:
                    array["items"] = _with_references(array["items"], entries, include, team, definitions)
    settings = definitions[SettingsFile.__name__]["properties"]
    settings["version"] = {"enum": [1, "1"]}
    settings["connections"] |= {
        "propertyNames": {"pattern": f"^{CONNECTION_NAME}$"},
        "additionalProperties": one_of("platform", connections),
    }
    document = {"$ref": "#/$defs/document"}
    return {
        "$schema": _Generator.schema_dialect,
        "title": "Grantkeeper settings or documents",
        "if": {"type": "object", "anyOf": [{"required": ["connections"]}, {"required": ["version"]}]},
        "then": references[SettingsFile, "validation"],
        "else": {"if": {"type": "array"}, "then": {"items": document}, "else": document},
        "$defs": definitions,
    }
