"""Edits of a document whose policy also has someone else's rules, through the real engine."""

import pytest

from grantkeeper.engine.queries.adopt_sources import present_drift
from grantkeeper.operations import decisions
from grantkeeper.planning.draft import draft_plan
from grantkeeper.planning.inputs import PlanInputs
from grantkeeper.platforms.fmc.kinds.access_policy.kind import AccessPolicyKind
from grantkeeper_sandbox.simulators.fmc import FmcSimulator, Packet
from tests.platforms.fmc.builders import policy, rule, wire_ports
from tests.support.memory import FakeClock
from tests.support.world import World

EDGE = "access_policy/Global/edge"


@pytest.fixture
def world():
    clock = FakeClock()
    with FmcSimulator(clock=clock) as sim:
        yield World(sim, clock, watch="off")


@pytest.fixture
def live(world):
    return world.sim.add_policy("edge")


def publish(world, *rules, **fields):
    world.publish({"edge.json": policy(*rules, authoritative=False, **fields)})


def outcome(world):
    report = world.report(EDGE)
    return report.status, [finding.code for finding in report.findings]


def last_changes(world, field):
    return [(change.entry, getattr(change, field)) for change in world.runs[-1].targets[0].changes]


def displace_p(world, live):
    """It is restored below their block, which is in the other section."""
    publish(world, rule("p", "ALLOW", 2, section="mandatory"))
    world.sim.add_rule(live, "theirs", "BLOCK", actor="oncall", **wire_ports(9))
    world.sim.remove_rule(live, "p", "mallory")
    world.advance(60)
    assert outcome(world) == ("drifted", ["rule_displaced"])


@pytest.mark.parametrize("edited", [[rule("p", "ALLOW", 2, 3, section="mandatory")], [rule("b", "BLOCK", 4)]])
def test_an_edit_of_a_rule_that_a_repair_displaced_is_the_documents_and_can_be_undone(world, live, edited):
    displace_p(world, live)
    publish(world, *edited)
    assert ("p", "document") in last_changes(world, "cause")
    decisions.undo(world.client, world.runs[-1].run).carry_out()
    assert world.sim.passing(live, [Packet(port=2), Packet(port=3)]) == {Packet(port=2)}


def test_someone_elses_edit_of_a_displaced_rule_is_drift(world, live):
    displace_p(world, live)
    world.sim.edit_rule(live, "p", "mallory", **wire_ports(2, 3))
    world.advance(60)
    assert last_changes(world, "cause") == [("p", "drift")]


def test_the_deletion_of_a_displaced_block_is_drift_though_it_comes_back_in_its_own_section(world, live):
    publish(world, rule("b", "BLOCK", 2, section="mandatory"))
    world.sim.add_rule(live, "theirs", section="Mandatory", actor="oncall", **wire_ports(2))
    publish(world, rule("b", "BLOCK", 2))
    world.sim.remove_rule(live, "b", "mallory")
    world.advance(60)
    assert last_changes(world, "cause") == [("b", "drift")]


def test_the_return_of_a_displaced_rule_to_its_section_is_not_drift(world, live):
    displace_p(world, live)
    world.sim.remove_rule(live, "theirs", "oncall")
    world.advance(60)
    assert last_changes(world, "cause") == [("p", "document")]


def test_adopt_takes_a_displaced_rule_only_once_someone_has_edited_it(adapter, sim, edge):
    def adopted():
        observation, settings = adapter.read(document), adapter.link.settings
        inputs = PlanInputs(adapter.clock.now(), settings.mode, settings.limits)
        draft = draft_plan(AccessPolicyKind(), observation, inputs, adapter.memory[EDGE])
        return list(present_drift(draft, named=False).labels.values())

    sim.add_rule(edge, "theirs", "BLOCK", **wire_ports(9))
    document = policy(rule("p", "ALLOW", 2, section="mandatory"), authoritative=False)
    assert adapter.repair(document)
    assert not adapter.repair(document)
    assert adopted() == []
    sim.edit_rule(edge, "p", "oncall", **wire_ports(2, 3))
    assert adopted() == ["p"]


def put_their_rules_between(world, live, first, their_actions=("ALLOW", "BLOCK")):
    """Theirs match the ports 5 and 6, and stand between `first` and our last block."""
    publish(world, first, rule("rest", "BLOCK"))
    for at, action in enumerate(their_actions, 1):
        world.sim.add_rule(
            live, f"their-{action.lower()}", action, at=at, actor="oncall", **wire_ports(4 + at)
        )
    world.advance(60)


@pytest.mark.parametrize(
    ("action", "edited", "their_actions"),
    [
        ("BLOCK", rule("b", "BLOCK_RESET", 2), ["ALLOW"]),
        ("BLOCK", rule("b", "BLOCK", 2, 3), ["ALLOW", "BLOCK"]),
        ("BLOCK_INTERACTIVE", rule("b", "BLOCK_INTERACTIVE", 2, 3), ["ALLOW"]),
    ],
)
def test_a_block_that_still_stops_all_it_did_sinks_no_kept_permit(world, live, action, edited, their_actions):
    put_their_rules_between(world, live, rule("b", action, 2), their_actions)
    order = list(world.sim.rules(live))
    world.sim.require(live, [Packet(port=5)])
    world.sim.forbid(live, [Packet(port=2)])
    publish(world, edited, rule("rest", "BLOCK"))
    assert (last_changes(world, "done"), list(world.sim.rules(live))) == ([("b", True)], order)
    assert world.sim.state.violations == []


BLOCKED_EDITS = [
    (rule("b", "BLOCK", 2), rule("b", "BLOCK", 3)),
    (rule("b", "BLOCK_INTERACTIVE", 2), rule("b", "BLOCK_INTERACTIVE", 2, 3)),
]


@pytest.mark.parametrize(("before", "after"), BLOCKED_EDITS)
def test_an_edit_that_would_reorder_kept_rules_waits_until_the_named_one_is_declared(
    world, live, before, after
):
    put_their_rules_between(world, live, before)
    writes = len(world.sim.writes)
    publish(world, after, rule("rest", "BLOCK"))
    report = world.report(EDGE)
    assert [f.entries for f in report.findings if f.code == "kept_rule_in_the_way"] == [("their-allow",)]
    assert (report.status, report.plan_id, len(world.sim.writes)) == ("held", None, writes)

    publish(world, after, rule("their-allow", "ALLOW", 5), rule("rest", "BLOCK"))
    assert ("b", True) in last_changes(world, "done")


@pytest.mark.parametrize(("before", "after"), BLOCKED_EDITS)
def test_drift_is_repaired_while_such_an_edit_waits(world, live, before, after):
    put_their_rules_between(world, live, before)
    publish(world, after, rule("rest", "BLOCK"))
    world.sim.remove_rule(live, "rest", "mallory")
    world.advance(60)
    assert "rest" in world.sim.rules(live)


def test_other_drift_is_repaired_while_an_altered_block_cannot_be(world, live):
    put_their_rules_between(world, live, rule("b", "BLOCK", 2))
    world.sim.edit_rule(live, "b", "mallory", **wire_ports(4))
    world.advance(60)
    world.sim.edit_rule(live, "rest", "mallory", action="ALLOW")
    world.advance(60)
    assert world.sim.rules(live)["rest"]["action"] == "BLOCK"
    assert outcome(world) == ("held", ["kept_rule_in_the_way", "unmanaged_grant_above"])


@pytest.mark.parametrize("altered_by", ["document", "mallory"])
def test_a_kept_interactive_block_takes_no_permit_below_the_last_block(world, live, altered_by):
    others = [rule("p", "ALLOW", 1), rule("rest", "BLOCK")]
    publish(world, rule("b", "BLOCK", 2), *others)
    world.sim.add_rule(live, "theirs", "BLOCK_INTERACTIVE", at=1, actor="oncall", **wire_ports(80))
    world.sim.require(live, [Packet(port=1)])
    if altered_by == "document":
        publish(world, rule("b", "BLOCK", 3), *others)
    else:
        world.sim.edit_rule(live, "b", "mallory", **wire_ports(3))
    world.advance(60)
    assert world.sim.state.violations == []
    assert outcome(world) == ("held", ["kept_rule_in_the_way", "unmanaged_grant_above"])

    publish(world, rule("b", "BLOCK", 4), rule("theirs", "BLOCK_INTERACTIVE", 80), *others)
    assert (outcome(world), world.sim.state.violations) == (("in_sync", []), [])


@pytest.mark.parametrize("action", ["BLOCK", "BLOCK_INTERACTIVE"])
def test_removing_a_block_above_a_kept_permit_is_shown_as_widening(world, live, action):
    publish(world, rule("b", action, 2), rule("p", "ALLOW", 1), default_action="BLOCK")
    world.sim.add_rule(live, "theirs", actor="oncall", **wire_ports(2))
    publish(world, rule("p", "ALLOW", 1), default_action="BLOCK")
    assert ("b", "widens") in last_changes(world, "effect")
    assert [kept.entry for kept in world.report(EDGE).kept] == ["theirs"]


def test_an_undo_moves_our_rules_and_never_makes_a_kept_one_anew(world, live):
    others = [rule("c", "BLOCK", 3), rule("d", "BLOCK", 4)]
    publish(world, rule("b", "BLOCK", 2), *others)
    world.sim.add_rule(live, "theirs", at=1, actor="oncall", **wire_ports(5))
    before = world.sim.rules(live)
    publish(world, *others)
    decisions.undo(world.client, world.runs[-1].run).carry_out()
    after = world.sim.rules(live)
    assert (list(after), after["theirs"]) == (list(before), before["theirs"])
    assert "theirs" not in dict(last_changes(world, "action"))


def test_a_narrowed_interactive_block_stops_all_it_did_again_beside_other_drift(world, live):
    publish(world, rule("a", "BLOCK", 9), rule("b", "BLOCK_INTERACTIVE", 2, 3), rule("p", "ALLOW"))
    world.sim.add_rule(live, "theirs", "BLOCK", actor="oncall", **wire_ports(6))
    world.sim.remove_rule(live, "a", "mallory")
    world.sim.edit_rule(live, "b", "mallory", **wire_ports(2))
    world.advance(60)
    assert world.sim.passing(live, [Packet(port=port) for port in (1, 2, 3, 9)]) == {Packet(port=1)}
    assert outcome(world) == ("drifted", ["grant_withheld"])


def test_a_repair_that_breaks_off_after_each_write_still_sinks_the_kept_permit(world, live):
    publish(world, rule("b", "BLOCK", 1), rule("c", "BLOCK", 1, 3))
    world.sim.add_rule(live, "theirs", at=1, actor="oncall", **wire_ports(1))
    world.sim.forbid(live, [Packet(port=1)])
    world.sim.after_write.append(lambda: world.clock.sleep(40))
    publish(world, rule("b", "BLOCK", 2), rule("c", "BLOCK", 1, 3))
    world.advance(600)
    assert (list(world.sim.rules(live)), world.sim.state.violations) == (["b", "c", "theirs"], [])


def test_an_unaltered_interactive_block_is_withheld_at_once_to_get_above_a_moved_permit(world, live):
    publish(world, rule("b", "BLOCK_INTERACTIVE", 3), rule("p", "ALLOW"), rule("rest", "BLOCK"))
    for at, action in ((0, "BLOCK"), (2, "ALLOW"), (3, "BLOCK")):
        world.sim.add_rule(live, f"theirs-{at}", action, at=at, actor="oncall", **wire_ports(5 + at))
    world.sim.move_rule(live, "p", 0, "mallory")
    world.advance(60)
    assert world.sim.passing(live, [Packet(port=3)]) == set()
