import pytest

from grantkeeper.estate import settings_json as module
from grantkeeper.estate.settings import load_settings
from grantkeeper.estate.settings_json import dump_settings, restore_settings
from grantkeeper.estate.types import InvalidEstate
from grantkeeper.platforms.registry import load_platform
from tests.estate.samples import SETTINGS

GOOD = "version: 1\nconnections:\n  cloud:\n    platform: cloudstack\n    url: https://cloud.example.com\n"
TWIN = "{platform: cloudstack, url: 'https://dr.example.com'}"


def problems(text):
    with pytest.raises(InvalidEstate) as invalid:
        load_settings(text.encode())
    return invalid.value.problems


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "must be one mapping"),
        (f"{GOOD}---\n{GOOD}", 7, "must be one mapping"),
        (GOOD.replace("1", "2"), 1, "`version` cannot be `2`"),
        (GOOD.replace("connections", "conections"), 2, "did you mean `connections`?"),
        (GOOD.replace("cloudstack", "cloudstak"), 4, "did you mean `cloudstack`?"),
        (GOOD.replace("https", "http"), 5, "loopback only"),
        (GOOD + "    mode: enforced", 6, "did you mean `enforce`?"),
        (GOOD + "    sweep_every: 5", 6, "did you mean `5m`?"),
        (GOOD + "    limits: {per_targets: 4}", 6, "did you mean `per_target`?"),
        (GOOD + "    limits: {per_target_percent: 101}", 6, "less than or equal to 100"),
        (GOOD + "  dr:", 6, "needs `platform` and `url`"),
        (GOOD + f"  cloud: {TWIN}", 6, "given twice"),
        (GOOD + f"  CLOUD: {TWIN}", 6, "would share GRANTKEEPER_CREDENTIALS_CLOUD"),
        (GOOD + f"  a-b: {TWIN}\n  a_b: {TWIN}", 7, "would share GRANTKEEPER_CREDENTIALS_A_B"),
        *((GOOD + f"  {name}: {TWIN}", 6, "cannot name") for name in ("a/b", "-a", "é", "a" * 65)),
        *(
            (GOOD + f"    ca_bundle: {path}", 6, "`ca_bundle`")
            for path in ("/etc/ca.pem", "../ca.pem", "a/../../ca.pem", "a b.pem", "ca.txt", "runs/ca.pem")
        ),
        (GOOD + "people: {alice: alice@example.com}", 6, "must be a list"),
    ],
)
def test_an_error_gives_line_and_cause(text, line, words):
    (problem,) = problems(text)
    assert words in problem.message
    assert problem.line == line


def test_all_errors_come_at_once():
    text = f"{GOOD}    mode: on\n  dr: {{platform: aws}}\nmax_allow: forever"
    assert [problem.line for problem in problems(text)] == [6, 7, 8]


def test_spelling_is_normalised():
    text = GOOD.replace("cloudstack", "CloudStack") + "    mode: Enforce\n    ca_bundle: .\\certs\\corp.pem"
    cloud = load_settings(text.encode("utf-16")).connections["cloud"]
    assert (cloud.platform, cloud.mode, cloud.ca_bundle) == ("cloudstack", "enforce", "certs/corp.pem")


def test_settings_are_restored_equal():
    assert restore_settings(dump_settings(SETTINGS)) == SETTINGS


def test_restoring_loads_only_the_platform_that_is_asked_for(monkeypatch):
    asked = []
    monkeypatch.setattr(module, "load_platform", lambda name: asked.append(name) or load_platform(name))
    connections = restore_settings(dump_settings(SETTINGS)).connections
    assert ("vcenter" in connections, len(list(connections)), connections.get("gone")) == (True, 5, None)
    assert connections["cloud"] is connections["cloud"]
    assert asked == ["cloudstack"]
