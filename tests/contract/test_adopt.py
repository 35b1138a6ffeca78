"""`adopt` on every kind: after it and `publish`, the change stays and nothing is left to do."""

import difflib

import pytest
import yaml

from grantkeeper.cli import actions
from grantkeeper.cli.errors import Failure
from grantkeeper.cli.values import AdoptOptions, Format, StackOptions
from grantkeeper.estate.writing import to_yaml
from grantkeeper.operations import decisions
from tests.operations.cli_world import CliWorld
from tests.platforms.fmc.builders import rule, wire_ports
from tests.support.memory import FakeClock

NOT_FROM_A_RUN = ("harness.policy",)  # no record keeps a policy's text


@pytest.fixture
def world(rig_class, tmp_path, monkeypatch):
    clock = FakeClock()
    with rig_class.simulator(clock) as sim:
        world = CliWorld(rig_class(sim), clock, tmp_path / "estate")
        world.target = f"vc/{world.rig.create(0)}"
        for item in (0, 1, 2):
            world.rig.add(0, item)
        fields = world.rig.document(
            0, [0, 1, 2], **({"lift_restrictions": True} if world.rig.restricts else {})
        )
        world.document(0).write_text("# Ours.\n" + to_yaml(yaml.safe_load(yaml.safe_dump(fields))))
        world.configure(watch="off")
        world.publish({"t0.yaml": world.document(0).read_bytes()})
        monkeypatch.setattr("grantkeeper.cli.actions.stack.Stack.find", lambda name: world)
        monkeypatch.setattr("grantkeeper.cli.actions.stack.Clock", lambda: world.client.clock)
        yield world


def adopt(world, source, **options):
    """Adopts and publishes. Returns the signs of the changed lines."""
    path = world.document(0)
    before = path.read_text().splitlines()
    actions.adopt.adopt(StackOptions("stack"), world.estate, AdoptOptions(source, **options), Format.TEXT)
    world.publish({one.name: one.read_bytes() for one in path.parent.iterdir()})
    lines = difflib.ndiff(before, path.read_text().splitlines())
    return "".join(sorted(line[0] for line in lines if line[0] in "+-" and "# REVIEW" not in line))


def left_to_do(world):
    return [change for report in world.reconcile(dry_run=True).targets for change in report.changes]


def test_what_a_run_reverted_and_then_present_drift_come_to_stay(world):
    rig = world.rig
    rig.add(0, 9)
    rig.remove(0, 1)
    wanted = rig.items(0)
    run = world.reconcile().run
    assert rig.items(0) == [0, 1, 2]
    assert any(item.adopt for item in world.alert_items("repaired")) == (rig.kind not in NOT_FROM_A_RUN)
    if rig.kind in NOT_FROM_A_RUN:
        before = world.document(0).read_bytes()
        with pytest.raises(Failure, match="nothing was changed"):
            adopt(world, run)
        assert world.document(0).read_bytes() == before
    else:
        signs = adopt(world, run)
        assert (rig.items(0), left_to_do(world)) == (wanted, [])
        # One item each, which may be too long for a line. What is added below a catch-all has its own file.
        assert signs in (("-", "--", "---") if rig.variant == ":descendants" else ("+-", "++--", "+++---"))

    decisions.pause(world.client, "*", reason="work by hand").carry_out()
    (rig.alter if rig.can_alter else rig.remove)(0, 2)
    wanted = rig.items(0)
    assert adopt(world, world.target) in ("+-", "-", "--", "---")
    assert left_to_do(world) == []
    decisions.resume(world.client, "*").carry_out()
    assert (rig.items(0), world.report(world.target.removeprefix("vc/")).status) == (wanted, "in_sync")


@pytest.mark.kinds(has_principals=False, can_expire=True)
def test_for_ends_a_new_grant(world):
    world.rig.add(0, 9)
    run = world.reconcile().run
    adopt(world, run, seconds=600)
    assert world.rig.items(0) == [0, 1, 2, 9]
    world.clock.sleep(700)
    world.reconcile()
    assert world.rig.items(0) == [0, 1, 2]


@pytest.mark.kinds(can_alter=True, has_principals=False)
def test_a_reverted_value_comes_back(world):
    world.rig.alter(0, 2)
    wanted = world.rig.items(0)
    assert adopt(world, world.reconcile().run) == "+-"
    assert (world.rig.items(0), left_to_do(world)) == (wanted, [])


@pytest.mark.kinds(kind="fmc.access_policy")
@pytest.mark.parametrize("seconds_before_adopting", [0, 60])
def test_a_setting_a_move_and_a_rule_in_a_new_category(world, seconds_before_adopting):
    sim, policy, path = world.sim, world.rig.policies[0], world.document(0)
    path.write_text(path.read_text() + "default_action: BLOCK  # the last word\n")
    world.publish({path.name: path.read_bytes()})
    decisions.pause(world.client, "*", reason="work by hand").carry_out()
    sim.set_default(policy, "TRUST", "mallory")
    sim.move_rule(policy, "item-2", 0, "mallory")
    sim.add_category(policy, "urgent", "Mandatory")
    sim.add_rule(policy, "stop", "BLOCK", category="urgent", actor="mallory")
    wanted = list(sim.rules(policy))
    world.advance(seconds_before_adopting)
    adopt(world, world.target)
    assert left_to_do(world) == []
    assert [rule["name"] for rule in yaml.safe_load(path.read_text())["rules"]] == wanted
    assert "default_action: TRUST  # the last word\n" in path.read_text()


INTERACTIVE_CHANGES = {
    "added": lambda sim, live: sim.add_rule(
        live, "new", "BLOCK_INTERACTIVE", actor="oncall", **wire_ports(3)
    ),
    "removed": lambda sim, live: sim.remove_rule(live, "warn", "oncall"),
    "made": lambda sim, live: sim.edit_rule(live, "p", "oncall", action="BLOCK_INTERACTIVE"),
    "made plain": lambda sim, live: sim.edit_rule(live, "warn", "oncall", action="BLOCK"),
}


@pytest.mark.kinds(kind="fmc.access_policy")
@pytest.mark.parametrize("from_a_run", [False, True])
@pytest.mark.parametrize("change", INTERACTIVE_CHANGES)
def test_a_change_to_an_interactive_block_comes_to_stay(world, change, from_a_run):
    """Such a block is two entries, and one rule of a document."""

    def actions_by_rule():
        return [(name, body["action"]) for name, body in world.sim.rules(live).items()]

    live, path = world.sim.policy("t0"), world.document(0)
    rules = [rule("warn", "BLOCK_INTERACTIVE", 1), rule("p", "ALLOW", 2)]
    path.write_text(to_yaml(world.rig.document(0, [], rules=rules, lift_restrictions=True)))
    world.publish({path.name: path.read_bytes()})
    assert actions_by_rule() == [("warn", "BLOCK_INTERACTIVE"), ("p", "ALLOW")]
    INTERACTIVE_CHANGES[change](world.sim, live)
    wanted = actions_by_rule()
    adopt(world, world.reconcile().run if from_a_run else world.target)
    assert (actions_by_rule(), [one.status for one in world.reconcile().targets]) == (wanted, ["in_sync"])
