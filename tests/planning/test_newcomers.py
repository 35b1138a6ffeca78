"""Newcomers go at once, and incumbents are defended and limited. `tables.py` explains the notation."""

from grantkeeper.model.documents import Mode
from grantkeeper.model.settings import Limits
from tests.planning.tables import HOUR, LIST, Pass, Row, allow, check, many, settled, table, users

ROGUES = "w x y z"  # one more than the limit
INVADED = f"a {ROGUES}"
REMOVED = f"remove {ROGUES}"


@table(
    Row(
        "at a first read everyone is an incumbent",
        [Pass(INVADED, "a")],
        held={"limit": REMOVED},
        newcomers="",
    ),
    Row(
        "what appears while the target is guarded goes at once",
        [settled("a"), Pass(INVADED, "a")],
        {"drift": REMOVED},
        newcomers=ROGUES,
    ),
    Row(
        "newcomers go however many they are",
        [settled("a"), Pass(f"a {many(40)}", "a")],
        {"drift": f"remove {many(40)}"},
    ),
    Row(
        "tighten guards a target too",
        [settled("a", mode=Mode.TIGHTEN), Pass(INVADED, "a", mode=Mode.TIGHTEN)],
        {"drift": REMOVED},
    ),
    Row(
        "observe does not guard",
        [settled("a", mode=Mode.OBSERVE), Pass(INVADED, "a")],
        held={"limit": REMOVED},
    ),
    Row(
        "a document that is not authoritative does not guard",
        [settled("a", authoritative=False), Pass(INVADED, "a")],
        held={"limit": REMOVED},
    ),
    Row(
        "a paused target is not guarded",
        [settled("a"), settled("a", paused=True), Pass(INVADED, "a")],
        held={"limit": REMOVED},
    ),
    Row(
        "a pause counts even if no pass saw it",
        [settled("a"), Pass(INVADED, "a", pause_ended=1.5)],
        held={"limit": REMOVED},
    ),
    Row(
        "a change of `ignore` starts the guard anew",
        [settled("a", ignore=["q"]), Pass(INVADED, "a")],
        held={"limit": REMOVED},
    ),
    Row(
        "a change of `protect` starts the guard anew",
        [settled("a"), Pass(INVADED, "a", settings_digest="other")],
        held={"limit": REMOVED},
    ),
    Row(
        "a name that resolves to another id is a first read",
        [settled("a"), Pass(INVADED, "a", platform_id="other")],
        held={"limit": REMOVED},
    ),
    Row(
        "a newcomer that survives a pass is still one",
        [settled("a"), Pass(INVADED, "a"), Pass(INVADED, "a", at=HOUR)],
        {"drift": REMOVED},
    ),
    Row(
        "a pause does not turn a known newcomer into an incumbent",
        [settled("a"), Pass(INVADED, "a"), Pass(INVADED, "a", paused=True), Pass(INVADED, "a")],
        {"drift": REMOVED},
    ),
    Row(
        "a newcomer that the document adopts becomes an incumbent",
        [settled("a"), Pass(INVADED, "a"), settled(INVADED), Pass(INVADED, "a")],
        held={"limit": REMOVED},
        newcomers="",
    ),
    Row(
        "an incumbent that left and came back is a newcomer",
        [Pass(INVADED, "a"), settled("a"), Pass(INVADED, "a")],
        {"drift": REMOVED},
    ),
    Row(
        "what we added just before a crash is no newcomer",
        [settled("a"), Pass("a", INVADED), Pass(INVADED, "a")],
        held={"limit": REMOVED},
    ),
)
def test_who_is_a_newcomer(row):
    check(row)


@table(
    Row(
        "outside changes are reverted however many they are",
        [settled(INVADED), Pass("a w=admin x=admin y=admin z=admin", INVADED)],
        {"drift": f"update {ROGUES}"},
    ),
    Row("an emptied target is restored", [settled(INVADED), Pass("", INVADED)], {"drift": f"add {INVADED}"}),
    Row(
        "a hold shelters no newcomer",
        [settled(INVADED), Pass(INVADED, "a"), Pass(f"{INVADED} n", "a")],
        {"drift": "remove n"},
        {"limit": REMOVED},
    ),
    Row(
        "a held incumbent that someone raises is put back",
        [settled(INVADED), Pass(INVADED, "a"), Pass("a w=admin x y z", "a")],
        {"drift": "update w"},
        {"limit": REMOVED},
    ),
    Row(
        "a declared incumbent is restored on a held target",
        [settled(INVADED), Pass(INVADED, "a"), Pass(ROGUES, "a")],
        {"drift": "add a"},
        {"limit": REMOVED},
    ),
    Row(
        "an outsider's reorder is reverted, whatever the limit",
        [settled("-a +ab"), Pass("+ab -a", "-a +ab", limits=Limits(per_target=0))],
        {"drift": "move order"},
        goal="a ab",
        kind=LIST,
    ),
)
def test_incumbents_are_defended(row):
    check(row)


@table(
    Row(
        "expired grants go, even if that empties the target",
        [settled("w@50 x@50 y@50 z@50"), settled("w@50 x@50 y@50 z@50", at=50)],
        {"expired": REMOVED},
    ),
    Row(
        "an expired grant is not restored", [settled("a x@50"), Pass("a", "a x@50", at=60)], status="in_sync"
    ),
    Row(
        "an expired grant counts towards no limit",
        [settled("a w@50 x y z"), Pass(INVADED, "a w@50", at=60)],
        {"expired": "remove w", "document": "remove x y z"},
    ),
    Row(
        "a grant whose exception ended counts towards no limit",
        [Pass(INVADED, "a", allowances=allow("w")), Pass(INVADED, "a")],
        {"allow_ended": "remove w", "document": "remove x y z"},
    ),
    Row(
        "blocked principals lose declared grants, however many",
        [settled(INVADED), settled(INVADED, blocked=users("wxyz"))],
        {"blocked": REMOVED},
    ),
    Row(
        "a blocked principal is not restored",
        [settled("a x"), Pass("a", "a x", blocked=users("x"))],
        status="in_sync",
    ),
    Row(
        "a block beats an exception and a shared target",
        [Pass("a x", "a", authoritative=False, allowances=allow("x"), blocked=users("x"))],
        {"blocked": "remove x"},
    ),
    Row(
        "a block works on a held target",
        [Pass(f"{INVADED} b", "a b"), Pass(f"{INVADED} b", "a b", blocked=users("b"))],
        {"blocked": "remove b"},
        {"limit": REMOVED},
    ),
    Row(
        "a block never lifts a restriction",
        [Pass("a -x", "a", lift_restrictions=True, blocked=users("x"))],
        kept={"x": "held"},
    ),
)
def test_what_is_never_held(row):
    check(row)


@table(
    Row(
        "no incumbent is removed, since it may be the same person",
        [settled("a b"), Pass("a b", "a", unresolved=True)],
        held={"unresolved": "remove b"},
    ),
    Row("a few newcomers still go", [settled("a"), Pass("a x", "a", unresolved=True)], {"drift": "remove x"}),
    Row(
        "newcomers count towards the limit",
        [settled("a"), Pass(INVADED, "a", unresolved=True)],
        held={"limit": REMOVED},
    ),
    Row(
        "a set's other additions go on",
        [settled("a"), Pass("a", "a b", unresolved=True)],
        {"document": "add b"},
    ),
    Row(
        "an ordered list gets no addition, since its order means something else",
        [settled("+a"), Pass("+a", "+a +b", unresolved=True)],
        held={"unresolved": "add b"},
        kind=LIST,
    ),
)
def test_while_a_declared_entry_is_unresolved(row):
    check(row)


@table(
    Row(
        "undo takes back what the document did",
        [settled("a b"), Pass("a b", "a c")],
        {"document": "remove b, add c"},
        undo="a b",
    ),
    Row(
        "undo never brings a newcomer back",
        [settled("a b"), Pass("a b x", "a")],
        {"document": "remove b", "drift": "remove x"},
        undo="a b",
    ),
    Row(
        "a plain repair leaves nothing to undo",
        [settled("a"), Pass("a x", "a")],
        {"drift": "remove x"},
        undo="",
    ),
)
def test_undo(row):
    check(row)
