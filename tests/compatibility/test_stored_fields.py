"""Every stored field keeps its name and type. The samples cannot show that, since they leave out defaults."""

from pathlib import Path

from pydantic import TypeAdapter

from tests.compatibility.test_additions import MODELS

LISTED = set((Path(__file__).parent / "stored-fields.txt").read_text().splitlines())


def shapes(path, schema, definitions):
    """Lines like `run.targets[].status = in_sync`: one for each type or constant that a place may hold."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        schema, definitions = definitions[name], definitions | {name: {"type": f"as {path}"}}  # if it nests
    inner = [(path, choice) for choice in schema.get("anyOf", ())]
    inner += [(f"{path}.{name}", field) for name, field in schema.get("properties", {}).items()]
    inner += [(f"{path}[{at}]", item) for at, item in enumerate(schema.get("prefixItems", ()))]
    for keyword, step in ("items", "[]"), ("additionalProperties", ".*"):
        if isinstance(schema.get(keyword), dict):
            inner.append((path + step, schema[keyword]))
    if inner:
        return {line for place, part in inner for line in shapes(place, part, definitions)}
    constants = [schema["const"]] if "const" in schema else schema.get("enum", ())
    return {f"{path} = {value}" for value in constants} or {f"{path}: {schema.get('type', 'any')}"}


def stored_fields():
    schemas = {name: TypeAdapter(model).json_schema() for name, model in MODELS.items()}
    return {line for name, schema in schemas.items() for line in shapes(name, schema, schema.get("$defs"))}


def test_every_field_that_was_ever_stored_is_still_read():
    assert sorted(LISTED - stored_fields()) == []


def test_a_new_stored_field_is_added_to_the_list():
    assert sorted(stored_fields() - LISTED) == []
