"""Mistakes in a document that must not get past the limits, and who gets the blame for its changes."""

from grantkeeper.model.contract import Kind
from grantkeeper.model.documents import Mode
from grantkeeper.model.entries import Nature
from grantkeeper.planning.ordering import shadowed
from tests.planning.lists import Rules, rules
from tests.planning.tables import CATCH_ALL, LIST, Pass, Row, Target, check, planned, settled, table, users

FIVE = "a w x y z"
FOUR_GO = "remove w x y z"
PAST = "a w@50 x@50 y@50 z@50"
DENIES = "-a -b -c -d"


@table(
    Row(
        "a new grant that cancels four restrictions is held",
        [settled(f"+e {DENIES}"), Pass(f"+e {DENIES}", f"+abcde {DENIES}")],
        held={"limit": "add abcde, remove e"},
        kind=LIST,
    ),
    Row(
        "so is a grant that moves above them",
        [settled(f"{DENIES} +abcd"), Pass(f"{DENIES} +abcd", f"+abcd {DENIES}")],
        held={"limit": "move order"},
        kind=LIST,
    ),
    Row(
        "so is a restriction above them that becomes a grant",
        [settled(f"-abcd {DENIES}"), Pass(f"-abcd {DENIES}", f"+abcd {DENIES}")],
        held={"limit": "update abcd"},
        kind=LIST,
    ),
    Row(
        "a grant below them cancels none",
        [settled(DENIES), Pass(DENIES, f"{DENIES} +abcd")],
        {"document": "add abcd"},
        kind=LIST,
    ),
    Row(
        "restrictions that were cancelled already do not count",
        [settled(f"+abcd {DENIES}"), Pass(f"+abcd {DENIES}", f"+abcde +abcd {DENIES}")],
        {"document": "add abcde"},
        kind=LIST,
    ),
)
def test_shadowed_restrictions(row):
    check(row)


def test_a_kind_written_for_the_release_is_asked_only_whether_a_restriction_covers_a_grant():
    class Released(Kind):
        ordered = True
        target_name, export = Rules.target_name, Rules.export

        def covers(self, restriction, grant):
            assert (restriction.nature, grant.nature) == (Nature.RESTRICTION, Nature.GRANT)
            return set(grant.key) <= set(restriction.key)

    assert shadowed(Released(), rules("+ab -a -cd +c")) == {"c"}


@table(
    Row("a past date at a first read is limited", [Pass(FIVE, PAST, at=60)], held={"limit": FOUR_GO}),
    Row("so is a new one", [settled(FIVE), Pass(FIVE, PAST, at=60)], held={"limit": FOUR_GO}),
    Row(
        "so is a future date that is edited into the past",
        [settled(PAST.replace("50", "900")), Pass(FIVE, PAST, at=60)],
        held={"limit": FOUR_GO},
    ),
    Row(
        "reading it again does not make it a known expiry",
        [settled(FIVE), Pass(FIVE, PAST, at=60), Pass(FIVE, PAST), Pass(FIVE, PAST)],
        held={"limit": FOUR_GO},
    ),
    Row(
        "nor does observing it",
        [Pass(FIVE, PAST, at=60, mode=Mode.OBSERVE), Pass(FIVE, PAST)],
        held={"limit": FOUR_GO},
    ),
    Row(
        "an approval releases it, and it can be undone",
        [settled(FIVE), Pass(FIVE, PAST, at=60), Pass(FIVE, PAST, approve=True)],
        {"document": FOUR_GO},
        undo=FIVE,
    ),
    Row(
        "within the limits it is written, whoever owns the grant",
        [Pass(FIVE, "x@50", at=60, authoritative=False)],
        {"document": "remove x"},
    ),
    Row(
        "the date that we knew still runs out on a held target",
        [settled(PAST.replace("50", "900")), Pass(FIVE, PAST, at=60), Pass(FIVE, PAST, at=900)],
        {"expired": FOUR_GO},
    ),
    Row(
        "a date that ran out while we observed is known",
        [settled(PAST, mode=Mode.OBSERVE), settled(PAST, at=60, mode=Mode.OBSERVE), settled(PAST)],
        {"expired": FOUR_GO},
    ),
    Row(
        "so is that of grants added just before a crash",
        [settled("a"), Pass("a", PAST), Pass(FIVE, PAST, at=60)],
        {"drift": FOUR_GO},
    ),
    Row(
        "grants that come back after it are not limited",
        [Pass("a", PAST, at=60), Pass(FIVE, PAST)],
        {"drift": FOUR_GO},
    ),
    Row(
        "a past date does not shelter newcomers",
        [settled("a"), Pass(FIVE, PAST, at=60)],
        {"expired": FOUR_GO},
    ),
    Row(
        "or a blocked principal",
        [settled(FIVE), Pass(FIVE, PAST, at=60, blocked=users("wxyz"))],
        {"blocked": FOUR_GO},
    ),
)
def test_an_expiry_that_is_already_past(row):
    check(row)


def as_released(*passes):
    target = Target()
    target.run(*passes)
    target.memory.expiries = None
    return target


def test_an_expiry_that_the_release_knew_is_not_held():
    for mode in Mode:
        plan = as_released(settled(PAST, mode=mode)).run(settled(PAST, at=60))
        assert ({cause for _, cause in plan.changes}, plan.held) == ({"expired"}, [])


def test_a_past_date_that_comes_with_the_upgrade_is_held():
    plan = as_released(settled(FIVE)).run(Pass(FIVE, PAST, at=60))
    assert (plan.changes, len(planned(plan.held))) == ([], 4)


CLAIMED = Pass("a x>user/x", "a", documented={"user/x"})


@table(
    Row(
        "the approved removal of what a deleted document covered",
        [CLAIMED, Pass("a x", "a"), Pass("a x", "a", approve=True)],
        {"document": "remove x"},
        undo="a x",
        kind=CATCH_ALL,
    ),
    Row(
        "the removal of what another document has stopped deciding",
        [CLAIMED, Pass("a x", "a", documented={"user/x"})],
        {"document": "remove x"},
        kind=CATCH_ALL,
    ),
    Row(
        "moving into place what was added at the end",
        [settled("+a +b"), Pass("+a +b", "+c +d +a +b"), Pass("+a +b +c", "+c +d +a +b")],
        {"document": "add d, move order"},
        kind=LIST,
    ),
    Row(
        "putting back an entry that a move has taken out",
        [settled("+a +b +c"), Pass("+a +b +c", "+c +a +b"), Pass("+a +b", "+c +a +b")],
        {"document": "add c"},
        kind=LIST,
    ),
    Row(
        "but not one that was never to move",
        [settled("+a +b +c"), Pass("+a +b +c", "+c +a +b"), Pass("+c +a", "+c +a +b")],
        {"drift": "add b"},
        kind=LIST,
    ),
    Row(
        "nor a restriction that becomes a grant while it moves",
        [settled("+a +b -c"), Pass("+a +b -c", "-c +a +b"), Pass("+c +a +b", "-c +a +b")],
        {"drift": "update c"},
        kind=LIST,
    ),
    Row(
        "nor a change of order once the write is verified",
        [settled("+a +b"), Pass("+a +b", "+b +a"), settled("+b +a"), Pass("+a +b", "+b +a")],
        {"drift": "move order"},
        kind=LIST,
    ),
)
def test_what_is_the_documents_doing(row):
    check(row)
