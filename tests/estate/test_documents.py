import pytest

from grantkeeper.estate.documents import load_documents
from grantkeeper.estate.keys import is_document_key
from grantkeeper.estate.overlap import duplicate_targets
from grantkeeper.model.documents import Mode
from tests.estate.samples import ROLE, SETTINGS, load, only_error

TARGET = "role/operators"
HEAD = ROLE.partition("rules:")[0]
POLICY_SET = """\
kind: harness.policy_set
identifier: gate
org: payments
authoritative: true
policies:
  - identifier: need_approval
    severity: error
"""


@pytest.mark.parametrize(
    ("text", "line", "words", "target"),
    [
        (ROLE.replace("rules", "rulez"), 4, "unknown key `rulez`; did you mean `rules`?", TARGET),
        (HEAD + "rules:\n", 4, "write `[]` for none", TARGET),
        (HEAD, 1, "`rules` is missing", TARGET),
        (HEAD + "rules: listUsers", 4, "must be a list", TARGET),
        (ROLE + "  -\n", 7, "item 3 of `rules` is empty", TARGET),
        (ROLE.replace("allow", "alow"), 6, "did you mean `allow`?", TARGET),
        (ROLE.replace("allow", "yes"), 6, "use one of `allow`, `deny`", TARGET),
        (ROLE.replace("permission: allow", "permision: allow"), 6, "did you mean `permission`?", TARGET),
        (ROLE.replace("authoritative: true\n", ""), 1, "`authoritative` is missing", TARGET),
        (ROLE.replace("true", "ture"), 3, "did you mean `true`?", TARGET),
        (ROLE.replace("allow", "allow, expires: 2999-01-01"), 6, "no time zone", TARGET),
        (ROLE + "  - {rule: DeleteVolume, permission: allow}", 7, "already item 1", TARGET),
        (ROLE.replace("role: operators\n", ""), 1, "`role` is missing", None),
        (ROLE.replace("operators", "[a]"), 2, "must be a single value", None),
        (ROLE.replace("k.role", "k.rol"), 1, "did you mean `cloudstack.role`?", None),
        (ROLE.replace("cloudstack.role", "role"), 1, "did you mean `cloudstack.role`?", None),
        (ROLE.replace("cloudstack.role", "vsphere.role"), 1, "platform is cloudstack", None),
        (ROLE.replace("kind", "Kind"), 1, "did you mean `kind`?", None),
    ],
)
def test_an_error_gives_line_cause_and_target(text, line, words, target):
    problem = only_error(text)
    assert words in problem.message
    assert (problem.line, problem.target) == (line, target)


def test_warn_is_not_a_severity():
    problem = only_error(POLICY_SET.replace("error", "warn"), "harness")
    assert str(problem) == "a.yaml:7: `severity` cannot be `warn`; did you mean `warning`?"
    assert problem.target == "policy_set/account/payments/gate"


def test_a_misspelt_scope_does_not_implicate_another_target():
    assert only_error(POLICY_SET.replace("org:", "organization:"), "harness").target is None


def test_all_errors_come_at_once_and_good_documents_survive():
    bad = ROLE.replace("operators", "bad").replace("deny", "block").replace("true", "maybe")
    loaded = load(f"{bad}---\n{ROLE}")
    assert [(one.target, one.line) for one in loaded.documents] == [(TARGET, 8)]
    assert [(problem.line, problem.target) for problem in loaded.problems] == [
        (3, "role/bad"),
        (5, "role/bad"),
    ]


def test_a_mode_above_the_connections_is_a_warning():
    observing = SETTINGS.connections["cloud"].model_copy(update={"mode": Mode.OBSERVE})
    loaded = load_documents("a.yaml", f"{ROLE}mode: enforce".encode(), observing)
    assert len(loaded.documents) == 1
    assert [(problem.line, problem.warning) for problem in loaded.problems] == [(7, True)]
    assert not load(ROLE + "mode: tighten").problems


@pytest.mark.parametrize(("year", "lines"), [(2001, [6]), (2999, [])])
def test_a_past_expiry_is_a_warning(year, lines):
    text = ROLE.replace("allow", f"allow, expires: {year}-01-01T00:00Z") + "  - {rule: '*', permission: deny}"
    loaded = load(text)
    assert len(loaded.documents) == 1
    assert [problem.line for problem in loaded.problems] == lines


def test_each_of_two_documents_for_a_target_names_the_other():
    problems = duplicate_targets([("role/a", "x.yaml", 1), ("role/b", "x.yaml", 5), ("role/a", "y.yaml", 2)])
    assert [(p.path, p.target) for p in problems] == [("x.yaml", "role/a"), ("y.yaml", "role/a")]
    assert "y.yaml:2" in problems[0].message
    assert "x.yaml:1" in problems[1].message


def test_which_keys_are_documents():
    documents = ["desired/c/a.yaml", "desired/c/x/y/a.yml", "desired/c/A.JSON"]
    others = ["desired/a.yaml", "desired//a.yaml", "desired/c/._a.yaml", "desired/c/a.md", "runs/c/a.json"]
    assert list(filter(is_document_key, documents + others)) == documents
