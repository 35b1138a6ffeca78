"""Whatever the input, the loader gives documents or problems, and reads what other parsers read."""

import json
import random

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from grantkeeper.estate.parser import Parsed
from grantkeeper.estate.settings import load_settings
from grantkeeper.estate.settings_json import dump_settings, restore_settings
from grantkeeper.estate.types import InvalidEstate
from grantkeeper.estate.writing import to_yaml
from tests.estate.samples import EXAMPLES, SETTINGS, load
from tests.support.mutation import mangled_bytes, mangled_value

ROUNDS = 300
seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)
# Line breaks and tabs are left out: in double quotes, `\n` is refused as a slip for `\\n`.
names = st.text(st.characters(codec="utf-8", exclude_characters="\b\t\n\f\r"), max_size=8).map(str.strip)
tricky = st.text("ab '\"\\#:,[]{}*&!|>%@`-?~\t\n\x1b\x85\u2028", max_size=6).map(str.strip)


def trees(leaves):
    def mapping(inner):
        return st.dictionaries(leaves.filter(lambda key: key != "<<"), inner, max_size=3)

    return mapping(
        st.recursive(leaves | st.none(), lambda x: st.lists(x, max_size=3) | mapping(x), max_leaves=6)
    )


def variants(paths, seed):
    rng = random.Random(seed)
    samples = [(data, list(yaml.load_all(data, yaml.CBaseLoader))) for data in map(read, sorted(paths))]
    for _ in range(ROUNDS):
        data, values = rng.choice(samples)
        yield mangled_bytes(data, rng)
        yield json.dumps(mangled_value(rng.choice(values), rng)).encode()


def read(path):
    return path.read_bytes()


@pytest.mark.parametrize("connection", SETTINGS.connections)
def test_mangled_documents_load_or_are_explained(connection):
    for data in variants((EXAMPLES / "desired" / connection).glob("*.yaml"), connection):
        loaded = load(data, connection)
        assert loaded.documents or not all(problem.warning for problem in loaded.problems), data
        assert all(problem.line and problem.message for problem in loaded.problems), data
        for declared in loaded.documents:
            cached = declared.document.model_dump_json(exclude_unset=True, by_alias=True)
            assert declared.document.model_validate_json(cached) == declared.document, data


def test_mangled_settings_load_or_are_explained():
    refusals = []
    for data in variants([EXAMPLES / "grantkeeper.yaml"], "settings"):
        try:
            loaded = load_settings(data)
        except InvalidEstate as invalid:
            refusals.append(invalid.problems)
        else:
            assert restore_settings(dump_settings(loaded)) == loaded, data
    assert all(problems and all(problem.line for problem in problems) for problems in refusals)


def parsed(path, text):
    (item,) = Parsed(path, text.encode()).items
    assert not item.faults
    return item.value


@seeded
@given(trees(names), st.booleans(), st.sampled_from([None, 2, "\t"]))
def test_json_is_read_as_json_reads_it(value, ascii_only, indent):
    assert parsed("a.json", json.dumps(value, ensure_ascii=ascii_only, indent=indent)) == value


@seeded
@given(trees(names | tricky | st.sampled_from(["null", "No", "007", "~", "x" * 120])).filter(bool))
@example({"rules": [{"name": "a", "x" * 120: []}]})
def test_written_yaml_loads_back_the_same(value):
    text = to_yaml(value)
    assert parsed("a.yaml", text) == value == yaml.load(text, yaml.CSafeLoader)
