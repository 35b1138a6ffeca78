"""`adopt` of an interactive block, which is two entries and one rule of a document."""

import pytest

from grantkeeper.cli import actions
from grantkeeper.cli.values import AdoptOptions, Format, StackOptions
from grantkeeper.estate.writing import to_yaml
from tests.operations.cli_world import CliWorld
from tests.platforms.fmc.builders import rule, wire_ports
from tests.rigs.fmc import AccessPolicyRig
from tests.support.memory import FakeClock


@pytest.fixture
def world(tmp_path, monkeypatch):
    clock = FakeClock()
    with AccessPolicyRig.simulator(clock) as sim:
        world = CliWorld(AccessPolicyRig(sim), clock, tmp_path / "estate")
        world.target = f"vc/{world.rig.create(0)}"
        rules = [rule("warn", "BLOCK_INTERACTIVE", 1), rule("p", "ALLOW", 2)]
        world.document(0).write_text(to_yaml(world.rig.document(0, [], rules=rules, lift_restrictions=True)))
        world.configure(watch="off")
        world.publish({"t0.yaml": world.document(0).read_bytes()})
        monkeypatch.setattr("grantkeeper.cli.actions.stack.Stack.find", lambda name: world)
        monkeypatch.setattr("grantkeeper.cli.actions.stack.Clock", lambda: world.client.clock)
        yield world


CHANGES = {
    "added": lambda sim, live: sim.add_rule(
        live, "new", "BLOCK_INTERACTIVE", actor="oncall", **wire_ports(3)
    ),
    "removed": lambda sim, live: sim.remove_rule(live, "warn", "oncall"),
    "made": lambda sim, live: sim.edit_rule(live, "p", "oncall", action="BLOCK_INTERACTIVE"),
    "made plain": lambda sim, live: sim.edit_rule(live, "warn", "oncall", action="BLOCK"),
}


@pytest.mark.parametrize("from_a_run", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_an_interactive_block_comes_to_stay(world, change, from_a_run):
    def actions_by_rule():
        return [(name, body["action"]) for name, body in world.sim.rules(live).items()]

    live = world.sim.policy("t0")
    CHANGES[change](world.sim, live)
    wanted = actions_by_rule()
    source = world.reconcile().run if from_a_run else world.target
    actions.adopt.adopt(StackOptions("stack"), world.estate, AdoptOptions(source), Format.TEXT)
    world.publish({"t0.yaml": world.document(0).read_bytes()})
    assert (actions_by_rule(), [one.status for one in world.reconcile().targets]) == (wanted, ["in_sync"])
