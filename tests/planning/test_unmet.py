"""A declared restriction that `protect` or `allow` keeps out of force cannot replace another."""

import itertools
import random

import pytest

from grantkeeper.model.documents import Mode
from grantkeeper.model.settings import Limits
from tests.planning.lists import CALLS, every_list, spell, verdict
from tests.planning.tables import LIST, Pass, Row, Target, allow, check, settled, table

NO_LIMITS = Limits(per_target=100)


def lists_with_a_restriction_that_differs():
    """Each is a live list, a document, and the key of a restriction that is not live as it is declared."""
    short, long = list(every_list(2)), list(every_list(4))
    chance = random.Random(1)
    pairs = [*itertools.product(short, short), *(chance.choices(long, k=2) for _ in range(600))]
    for live, declared in pairs:
        for entry in declared:
            if entry.value["sign"] == "-" and entry not in live:
                yield live, declared, entry.key


def test_no_goal_opens_a_call_that_the_live_list_does_not_allow_and_the_document_denies():
    made = waiting = 0
    for live, declared, key in lists_with_a_restriction_that_differs():
        # The restriction was in force, until someone removed it or turned it round under an exception.
        before = spell(entry for entry in live if entry.key != key) + f" -{key}"
        edit = Pass(spell(live), spell(declared), allowances=allow(key), limits=NO_LIMITS)
        plan = Target(LIST).run(settled(before), edit)
        for call in CALLS:
            was, now = verdict(live, call), verdict(plan.goal.entries, call)
            if verdict(declared, call) == "-":
                assert now in (was, "-") or was == "+", (edit.live, edit.declared, key, call)
        made, waiting = made + bool(plan.changes), waiting + bool(plan.held)
    assert min(made, waiting) > 100


WAITS = {"findings": ["protected_entry", "restriction_not_in_force"], "status": "held", "kind": LIST}
GOES_AHEAD = {"findings": ["protected_entry"], "kind": LIST}
BLOCKED_BY_HAND = [Pass("+a", "-a", protect=["a"]), Pass("-ab +a", "-a", protect=["a"])]


@table(
    Row(
        "a grant does not rise above the restriction that stands in for it",
        [Pass("-ab +abc +a", "-a +abc -ab", protect=["a"])],
        held={"unresolved": "move order"},
        **WAITS,
    ),
    Row(
        "that restriction is not removed",
        [Pass("-ab +a", "-a", protect=["a"], lift_restrictions=True)],
        held={"unresolved": "remove ab"},
        **WAITS,
    ),
    Row(
        "nor is a held restriction that the document lifts, on a later pass either",
        [*BLOCKED_BY_HAND, *[Pass("-ab +a", "-a", protect=["a"], lift_restrictions=True)] * 3],
        held={"unresolved": "remove ab"},
        **WAITS,
    ),
    Row(
        "an approved lift goes on waiting, though other repairs are made",
        [
            *BLOCKED_BY_HAND,
            Pass("-ab +a +x", "-a", protect=["a"], approve=True),
            *[Pass("-ab +a", "-a", protect=["a"])] * 2,
        ],
        held={"unresolved": "remove ab"},
        **WAITS,
    ),
    Row(
        "it needs no second approval when the wait ends",
        [*BLOCKED_BY_HAND, Pass("-ab +a", "-a", protect=["a"], approve=True), Pass("-ab -a", "-a")],
        changes={"drift": "remove ab"},
        kind=LIST,
    ),
    Row(
        "a grant is not added where the restriction would have limited it",
        [settled("-a"), Pass("", "-a +ab", allowances=allow("a"))],
        held={"unresolved": "add ab"},
        findings=["restriction_not_in_force"],
        kind=LIST,
    ),
    Row(
        "the grant that the new one replaces stays too",
        [Pass("+a +b", "-a +ab", protect=["a"])],
        held={"unresolved": "add ab, remove b"},
        **WAITS,
    ),
    Row(
        "drift and newcomers are still repaired",
        [settled("+b -a +ab"), Pass("+x +a +ab", "+b -a +abc", protect=["a"])],
        changes={"drift": "add b, remove x"},
        held={"unresolved": "add abc, remove ab"},
        **WAITS,
    ),
    Row(
        "the changes are made once the exception ends",
        [settled("-a"), Pass("", "-a +ab", allowances=allow("a")), Pass("", "-a +ab")],
        changes={"drift": "add a", "document": "add ab"},
        kind=LIST,
    ),
    Row(
        "a grant may be removed, and a restriction added",
        [Pass("+a +ab +c", "-a -b +c", protect=["a"])],
        changes={"document": "add b, remove ab"},
        **GOES_AHEAD,
    ),
    Row(
        "changes that concern other calls are made",
        [Pass("+a -b +bc", "-a +bc +d", protect=["a"], lift_restrictions=True)],
        changes={"document": "add d, remove b"},
        **GOES_AHEAD,
    ),
    Row(
        "so is a grant that is declared above the restriction",
        [Pass("+ab", "+a -ab", protect=["ab"])],
        changes={"document": "add a"},
        **GOES_AHEAD,
    ),
    Row(
        "`tighten` makes the narrowing part as ever",
        [Pass("+a +b", "-a +ab", protect=["a"], mode=Mode.TIGHTEN)],
        changes={"document": "remove b"},
        held={"mode": "add ab"},
        **GOES_AHEAD,
    ),
    Row(
        "waiting does not free what a limit held",
        [
            settled("-a +v +w +x +y +z"),
            Pass("-a +v +w +x +y +z", "-a +v"),
            Pass("+v +w +x +y +z", "-a +ab +v", allowances=allow("a")),
            Pass("+v +w +x +y +z", "-a +v +w +x", allowances=allow("a")),
        ],
        held={"limit": "remove y z"},
        kind=LIST,
    ),
)
def test_changes_wait_only_if_they_depend_on_it(row):
    check(row)


@pytest.mark.parametrize(
    ("keeping", "way_out"), [({"protect": ["a"]}, "by hand"), ({"allowances": allow("a")}, "--end")]
)
def test_the_finding_names_the_way_out(keeping, way_out):
    plan = Target(LIST).run(settled("-a -ab"), Pass("-ab +a", "-a", **keeping))
    assert [way_out in f.message for f in plan.findings if f.code == "restriction_not_in_force"] == [True]
