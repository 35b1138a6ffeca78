"""Repairs and undo beside rules that are not ours to touch, through the real engine."""

import pytest

from grantkeeper.operations import allowances, decisions
from grantkeeper_sandbox.simulators.fmc import Packet
from tests.platforms.fmc.builders import LAB, codes, lab, rule, wire_ports


@pytest.mark.parametrize("name", ["stop", "a"])
@pytest.mark.parametrize("authoritative", [True, False])
def test_an_interactive_block_of_someone_else_is_not_lifted_unnoticed(world, name, authoritative):
    """It is a new rule, or a declared permit that they changed."""
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("a", "ALLOW", 22), rule("rest"), authoritative=authoritative))
    if name == "a":
        sim.edit_rule(live, name, "oncall", action="BLOCK_INTERACTIVE")
    else:
        sim.add_rule(live, name, "BLOCK_INTERACTIVE", at=0, actor="oncall", **wire_ports(22))
    sim.forbid(live, [Packet(port=22)])
    world.sweep()

    is_drift = authoritative or name == "a"
    assert sim.rules(live)[name]["action"] == ("BLOCK" if is_drift else "BLOCK_INTERACTIVE")
    assert (world.report(LAB).status == "held", sim.state.violations) == (is_drift, [])


@pytest.mark.parametrize("ours", [True, False])
def test_an_interactive_block_goes_if_it_is_ours_or_lifted_and_shows_as_widening(world, ours):
    sim, live = world.sim, world.sim.add_policy("lab")
    sim.add_rule(live, "w", "BLOCK_INTERACTIVE", **wire_ports(22))
    if ours:
        world.publish(lab(rule("w", "BLOCK_INTERACTIVE", 22), rule("rest")))
    world.publish(lab(rule("rest"), lift_restrictions=not ours))
    world.advance(120)

    assert (world.report(LAB).status, list(sim.rules(live))) == ("in_sync", ["rest"])
    changes = [change for run in world.runs for target in run.targets for change in target.changes]
    assert ("remove", "w", "widens") in [(change.action, change.entry, change.effect) for change in changes]


def publish_and_widen_w_under_an_exception(world, *rules, beside_theirs=True):
    """`w` is then declared, and yet kept as it is."""
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(*rules, authoritative=False))
    if beside_theirs:
        sim.add_rule(live, "theirs", "BLOCK", at=0, actor="oncall", **wire_ports(1))
    allowances.allow(world.client, f"c/{LAB}", "w", seconds=3600, reason="incident").carry_out()
    sim.edit_rule(live, "w", "oncall", **wire_ports(2, 3))
    world.advance(120)
    return live


@pytest.mark.parametrize("action", ["BLOCK", "BLOCK_INTERACTIVE"])
def test_drift_around_an_allowed_block_is_repaired_without_approval(world, action):
    permits = [rule(f"p{n}", "ALLOW", 2) for n in range(10)]
    live = publish_and_widen_w_under_an_exception(world, rule("w", action, 2), *permits)
    before = list(world.sim.rules(live))
    world.sim.move_rule(live, "p9", 2, "mallory")
    world.sim.remove_rule(live, "p4", "mallory")
    world.advance(120)
    assert (world.report(LAB).status, list(world.sim.rules(live))) == ("in_sync", before)


@pytest.mark.parametrize("action", ["BLOCK", "BLOCK_INTERACTIVE"])
def test_an_allowed_block_that_a_document_puts_above_ten_permits_waits_for_approval(world, action):
    permits, block = [rule(f"p{n}", "ALLOW", 2) for n in range(10)], rule("w", action, 2)
    live = publish_and_widen_w_under_an_exception(world, *permits, block)
    before = list(world.sim.rules(live))
    world.publish(lab(block, *permits, authoritative=False))
    assert list(world.sim.rules(live)) == before
    world.advance(3600)
    assert (world.report(LAB).status, list(world.sim.rules(live))) == ("held", before)


@pytest.mark.parametrize("beside_theirs", [True, False])
def test_no_permit_rises_above_an_allowed_interactive_block_that_is_declared_above_it(world, beside_theirs):
    other, block, permit = rule("a", "ALLOW", 9), rule("w", "BLOCK_INTERACTIVE", 2), rule("p", "ALLOW", 2)
    live = publish_and_widen_w_under_an_exception(world, other, block, permit, beside_theirs=beside_theirs)
    world.sim.forbid(live, [Packet(port=2)])
    world.publish(lab(block, permit, other, authoritative=False))
    assert [finding.code for finding in world.report(LAB).findings] == ["grant_sunk"]
    world.advance(3600)
    assert (list(world.sim.rules(live))[-3:], world.sim.state.violations) == (["w", "p", "a"], [])


def test_a_repair_puts_no_permit_above_an_interactive_block_that_is_not_ours(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("p", "ALLOW", 2), rule("q", "ALLOW", 3), authoritative=False))
    sim.add_rule(live, "theirs", "BLOCK_INTERACTIVE", at=0, actor="oncall", **wire_ports(2))
    sim.move_rule(live, "q", 0, "mallory")
    sim.forbid(live, [Packet(port=2)])
    world.advance(120)
    assert (list(sim.rules(live))[-2:], sim.state.violations) == (["theirs", "p"], [])


@pytest.mark.parametrize("action", ["BLOCK", "BLOCK_INTERACTIVE"])
def test_a_block_does_not_leave_its_section_while_that_would_uncover_a_permit_that_is_not_ours(world, action):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("b", action, 2, section="mandatory"), authoritative=False))
    sim.add_rule(live, "theirs", section="Mandatory", actor="oncall", **wire_ports(2))
    sim.forbid(live, [Packet(port=2)])
    world.publish(lab(rule("b", action, 2, section="default"), authoritative=False))
    assert (list(sim.rules(live)), sim.state.violations) == (["b", "theirs"], [])
    assert [finding.code for finding in world.report(LAB).findings] == ["rule_displaced"]


def test_a_held_document_leaves_a_displaced_block_as_it_was_last_edited(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    permits, wider = [rule(name, "ALLOW", 3) for name in "pqrst"], rule("b", "BLOCK", 2, 3)
    world.publish(lab(rule("b", "BLOCK", 2, section="mandatory"), *permits, authoritative=False))
    sim.add_rule(live, "theirs", section="Mandatory", actor="oncall", **wire_ports(2))
    world.publish(lab(wider, *permits, authoritative=False))
    decisions.approve(world.client, world.report(LAB).plan_id).carry_out()
    sim.forbid(live, [Packet(port=3)])
    world.publish(lab(wider, permits[0], authoritative=False))
    assert (codes(world, LAB), sim.state.violations) == (["over_limit", "rule_displaced"], [])


def actions_in(sim, live):
    return {name: body["action"] for name, body in sim.rules(live).items()}


@pytest.mark.parametrize("section", ["Mandatory", "Default"])
def test_an_interactive_block_that_could_only_sink_past_a_kept_permit_becomes_plain(world, section):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("w", "BLOCK_INTERACTIVE", 2, section="mandatory"), authoritative=False))
    sim.add_rule(live, "their-permit", section="Mandatory", actor="oncall", **wire_ports(2))
    sim.add_rule(live, "their-block", "BLOCK", section=section, actor="oncall", **wire_ports(3))
    sim.forbid(live, [Packet(port=2), Packet(port=3, clicks_through=True)])
    world.publish(lab(rule("w", "BLOCK_INTERACTIVE", 2, 3, section="mandatory"), authoritative=False))
    assert (next(iter(actions_in(sim, live).items())), sim.state.violations) == (("w", "BLOCK"), [])


def test_an_interactive_block_with_no_safe_place_among_kept_rules_is_not_written(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    before, after = (rule("w", "BLOCK_INTERACTIVE", *ports, section="mandatory") for ports in ([2], [2, 3]))
    world.publish(lab(before, rule("rest", "BLOCK"), authoritative=False))
    sim.add_rule(live, "their-permit", section="Mandatory", actor="oncall", **wire_ports(2))
    sim.add_rule(live, "their-block", "BLOCK", actor="oncall", **wire_ports(3))
    writes = len(sim.writes)
    world.publish(lab(after, rule("rest", "BLOCK"), authoritative=False))
    assert ("kept_rule_in_the_way" in codes(world, LAB), len(sim.writes)) == (True, writes)


@pytest.mark.parametrize("edit", ["declared", "altered", "removed"])
def test_an_interactive_block_takes_no_permits_below_the_last_block(world, edit):
    sim, live = world.sim, world.sim.add_policy("lab")
    block = rule("w", "BLOCK_INTERACTIVE", 80)
    others = [rule("p", "ALLOW", 1), rule("q", "ALLOW", 2), rule("rest", "BLOCK")]
    world.publish(lab(*[block] * (edit != "declared"), *others, authoritative=False))
    sim.add_rule(live, "theirs", "BLOCK", actor="oncall", **wire_ports(80))
    sim.require(live, [Packet(port=1), Packet(port=2)])
    if edit == "declared":
        world.publish(lab(block, *others, authoritative=False))
    elif edit == "altered":
        sim.edit_rule(live, "w", "mallory", action="ALLOW")
    else:
        sim.remove_rule(live, "w", "mallory")
    world.advance(120)
    writes = len(sim.writes)
    world.sweep()
    assert (list(actions_in(sim, live).items())[:2], len(sim.writes)) == (
        [("w", "BLOCK"), ("p", "ALLOW")],
        writes,
    )
    assert (world.report(LAB).status, codes(world, LAB)) == ("drifted", ["grant_withheld"])
    assert "below `theirs`" in world.report(LAB).findings[0].message

    sim.remove_rule(live, "theirs", "oncall")
    world.advance(120)
    assert (world.report(LAB).status, actions_in(sim, live)["w"]) == ("in_sync", "BLOCK_INTERACTIVE")
    assert sim.state.violations == []


def with_w(*ports, permits=("p", "q")):
    """With no ports, there is no `w`."""
    block = [rule("w", "BLOCK_INTERACTIVE", *ports)] if ports else []
    return lab(*block, *(rule(name, "ALLOW", 1) for name in permits), authoritative=False)


def withhold_w(world, *, restored=False, **fields):
    """It is new, or someone deleted it, when their block stands at the end."""
    live = world.sim.add_policy("lab")
    world.publish(with_w(*[80] * restored, **fields))
    world.sim.add_rule(live, "theirs", "BLOCK", actor="oncall", **wire_ports(80))
    if restored:
        world.sim.remove_rule(live, "w", "mallory")
    else:
        world.publish(with_w(80, **fields))
    world.advance(120)
    return live


def w_once_their_block_is_gone(world, live):
    world.sim.remove_rule(live, "theirs", "oncall")
    world.advance(120)
    return world.report(LAB).status, actions_in(world.sim, live)["w"]


@pytest.mark.parametrize("writes", [1, 3])
def test_a_withheld_block_stays_ours_when_its_edit_breaks_off(world, writes):
    live = withhold_w(world)
    world.crash_after_writes(writes)
    world.publish(with_w(81))
    world.advance(300)
    assert world.sim.rules(live)["w"]["destinationPorts"] == wire_ports(81)["destinationPorts"]
    assert w_once_their_block_is_gone(world, live) == ("in_sync", "BLOCK_INTERACTIVE")


@pytest.mark.parametrize(("restored", "ports"), [(False, [81]), (True, [])])
def test_a_withheld_block_is_ours_after_its_edit_or_removal_is_undone(world, restored, ports):
    live = withhold_w(world, restored=restored)
    world.publish(with_w(*ports))
    decisions.undo(world.client, world.runs[-1].run).carry_out()
    world.publish(with_w(80))
    decisions.resume(world.client, f"c/{LAB}").carry_out()
    assert w_once_their_block_is_gone(world, live) == ("in_sync", "BLOCK_INTERACTIVE")


def test_a_held_document_leaves_a_withheld_block_as_it_was_last_edited(world):
    live = withhold_w(world, permits="pqrst")
    world.publish(with_w(81, permits="pqrst"))
    world.publish(with_w(81, permits="p"))
    world.sim.remove_rule(live, "w", "mallory")
    world.advance(120)
    assert world.sim.rules(live)["w"]["destinationPorts"] == wire_ports(81)["destinationPorts"]
    assert {change.held for change in world.report(LAB).changes} == {"limit"}


def test_a_block_that_was_once_withheld_is_held_when_someone_makes_it_plain(world):
    live = withhold_w(world)
    w_once_their_block_is_gone(world, live)
    world.sim.edit_rule(live, "w", "oncall", action="BLOCK")
    world.sim.add_rule(live, "theirs", "BLOCK", actor="oncall", **wire_ports(80))
    world.advance(120)
    assert w_once_their_block_is_gone(world, live) == ("held", "BLOCK")


def test_a_move_that_breaks_off_beside_a_permit_that_is_not_ours_leaves_that_one_in_place(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    a, b, block, rest = (
        rule("a", "ALLOW", 1),
        rule("b", "ALLOW", 4),
        rule("x", "BLOCK", 3),
        rule("z", "BLOCK"),
    )
    world.publish(lab(a, b, block, rest, authoritative=False))
    sim.add_rule(live, "theirs", at=2, actor="oncall", **wire_ports(2))
    sim.require(live, [Packet(port=2)])
    world.crash_after_writes(2)
    world.publish(lab(block, a, b, rest, authoritative=False))
    world.advance(300)
    assert (list(sim.rules(live)), sim.state.violations) == (["x", "a", "b", "theirs", "z"], [])


def test_an_allowed_interactive_block_that_no_permit_passes_stays_where_it_is(world):
    other, block = rule("a", "BLOCK_INTERACTIVE", 9), rule("w", "BLOCK_INTERACTIVE", 2)
    live = publish_and_widen_w_under_an_exception(world, other, block, beside_theirs=False)
    world.sim.add_rule(live, "theirs", at=1, actor="oncall", **wire_ports(9))
    world.publish(lab(block, other, authoritative=False))
    assert (world.report(LAB).status, list(world.sim.rules(live))) == ("in_sync", ["a", "theirs", "w"])


@pytest.mark.parametrize(
    ("protected", "edit"),
    [
        pytest.param("ALLOW", ["kept", "p", "b"], id="the interactive block above it goes"),
        pytest.param("BLOCK", ["new", "p", "w", "kept"], id="a new interactive block sinks below it"),
    ],
)
def test_a_declared_permit_that_is_protected_as_something_else_counts_as_kept(open_world, protected, edit):
    world = open_world(protect=["kept"])
    sim, live = world.sim, world.sim.add_policy("lab")
    actions = {"w": "BLOCK_INTERACTIVE", "p": "ALLOW", "kept": protected, "b": "BLOCK"}
    ports = {"w": 2, "p": 2 if protected == "BLOCK" else 1, "kept": 2, "b": 2}
    for name, action in actions.items():
        sim.add_rule(live, name, action, **wire_ports(ports[name]))
    rules = {name: rule(name, action, ports[name]) for name, action in actions.items()}
    rules |= {"kept": rule("kept", "ALLOW", 3), "new": rule("new", "BLOCK_INTERACTIVE", 2)}
    world.publish(lab(*(rules[name] for name in actions)))
    sim.forbid(live, [Packet(port=2)])
    world.publish(lab(*(rules[name] for name in edit)))
    assert (set(sim.rules(live)), sim.state.violations) == (set(edit), [])


def test_a_block_stays_until_the_default_action_that_replaces_it_is_restored(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    permit = rule("a", "ALLOW", 1)
    world.publish(lab(permit, rule("b", "BLOCK", 2), default_action="BLOCK"))
    allowances.allow(world.client, f"c/{LAB}", "default_action", seconds=600, reason="incident").carry_out()
    sim.set_default(live, "TRUST", "oncall")
    sim.forbid(live, [Packet(port=2)])
    world.publish(lab(permit, default_action="BLOCK"))
    report = world.report(LAB)
    assert (report.status, list(sim.rules(live))) == ("held", ["a", "b"])
    assert [(f.code, f.entries) for f in report.findings] == [
        ("restriction_not_in_force", ("default_action",))
    ]

    world.advance(720)
    assert (world.report(LAB).status, list(sim.rules(live)), sim.state.violations) == ("in_sync", ["a"], [])


def test_undo_leaves_a_protected_rule_that_differs_where_it_is(open_world):
    world = open_world(protect=["p"])
    sim, live = world.sim, world.sim.add_policy("lab")
    for name, action in [("a", "ALLOW"), ("p", "ALLOW"), ("w", "BLOCK_INTERACTIVE")]:
        sim.add_rule(live, name, action, **wire_ports(2))
    rules = [rule("a", "ALLOW", 2), rule("p", "ALLOW", 3), rule("w", "BLOCK_INTERACTIVE", 2)]
    world.publish(lab(*rules))
    world.publish(lab(rule("new", "BLOCK", 9), *rules))
    assert list(sim.rules(live)) == ["new", "a", "p", "w"]
    decisions.undo(world.client, world.runs[-1].run).carry_out()
    assert list(sim.rules(live)) == ["a", "p", "w"]


def test_undo_restores_the_other_rules_after_a_run_that_swapped_protected_ones(open_world):
    world = open_world(protect=["k*"])
    sim, live = world.sim, world.sim.add_policy("lab")
    k1, k2, a, b = (rule(name, "ALLOW", port) for port, name in enumerate(["k1", "k2", "a", "b"], 1))
    world.publish(lab(k1, k2, a, b))
    world.publish(lab(k2, k1, b))
    decisions.undo(world.client, world.runs[-1].run).carry_out()
    assert (world.report(LAB).status, list(sim.rules(live))) == ("paused", ["k2", "k1", "a", "b"])


@pytest.mark.parametrize("action", ["ALLOW", "BLOCK_INTERACTIVE"])
def test_undo_puts_no_permit_in_the_place_of_the_block_that_it_was_made_from(world, action):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("b", "BLOCK", 2)))
    sim.add_rule(live, "x", "BLOCK", at=0, actor="oncall", **wire_ports(2))
    world.deliver_events()
    sim.forbid(live, [Packet(port=2), Packet(port=2, clicks_through=True)])
    world.publish(
        lab(rule("b", "BLOCK", 2), rule("x", action, 2), rule("c", "ALLOW", 3), lift_restrictions=True)
    )
    decisions.undo(world.client, world.runs[-1].run).carry_out()
    assert (actions_in(sim, live), sim.state.violations) == ({"x": "BLOCK", "b": "BLOCK"}, [])
