"""Through the real engine and commands."""

import json
from pathlib import Path

import pytest
import yaml

from grantkeeper.cli.main import run
from grantkeeper.platforms.fmc.kinds.access_policy import handler, spec
from grantkeeper.platforms.fmc.kinds.access_policy.entries import temporary_stem
from grantkeeper_sandbox.scenes.fmc import GENERATED_RULE
from grantkeeper_sandbox.simulators.faults import answer
from grantkeeper_sandbox.simulators.fmc import Packet, seeded
from grantkeeper_sandbox.simulators.fmc.replies import BARE
from tests.platforms.fmc.builders import LAB, codes, lab, rule, wire_ports
from tests.platforms.fmc.everything import EVERYTHING, add_objects
from tests.support.memory import FakeClock
from tests.support.world import World

EXAMPLE = (Path(__file__).parents[3] / "examples/estate/desired/firewall/edge.yaml").read_text()
VALUES = (Path(__file__).parents[3] / "examples/estate/desired/firewall/objects.yaml").read_text()
EDGE = "access_policy/Global/edge"


def test_a_policy_full_of_nulls_and_ids_validates_offline_and_applies(world):
    world.publish({"edge.yaml": EXAMPLE, "objects.yaml": VALUES})
    assert (world.report(EDGE).status, codes(world, EDGE), world.sim.writes) == ("in_sync", [], [])

    world.publish({"edge.yaml": EXAMPLE + GENERATED_RULE})
    vpn, other = (Packet("10.0.9.9", host, 51820, "17") for host in ("192.0.2.70", "192.0.2.71"))
    assert world.sim.passing(world.sim.policy("edge"), [vpn, other]) == {vpn}
    assert (world.report(EDGE).status, codes(world, EDGE)) == ("in_sync", ["not_deployed"])
    assert not any(b"null" in request.body for request in world.sim.writes)


def test_one_rogue_rule_among_a_thousand_costs_one_write(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    rules = [(f"r{port}", "ALLOW" if port % 10 else "BLOCK", port) for port in range(1000)]
    for name, action, port in rules:
        sim.add_rule(live, name, action, **wire_ports(port))
    world.publish(lab(*(rule(*one) for one in rules)))
    before = sim.rules(live)
    sim.add_rule(live, "rogue", at=500, actor="mallory")
    world.deliver_events()

    assert [request.method for request in sim.writes] == ["DELETE"]
    assert sim.rules(live) == before
    assert [(change.entry, change.actor) for change in world.runs[-1].targets[0].changes] == [
        ("rogue", "mallory")
    ]


def test_a_dropped_reference_fails_the_target_and_nothing_is_ever_opened(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    sim.forbid(live, [Packet()])
    world.publish(lab(rule("a", application_filter_objects=[{"id": "404", "type": "ApplicationFilter"}])))

    assert (world.report(LAB).status, codes(world, LAB)) == ("failed", ["rule_not_stored"])
    assert (sim.rules(live), sim.state.violations) == ({}, [])
    world.advance(600)
    assert len(sim.writes) <= 10


def test_while_a_name_does_not_resolve_only_rogue_rules_are_written(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("a", "ALLOW", 1), rule("b", "BLOCK", 2)))
    before = sim.rules(live)
    sim.requests.clear()
    sim.add_rule(live, "rogue", actor="mallory")
    world.publish(
        lab(rule("new"), rule("a", "ALLOW", 3), rule("b", "BLOCK", source_zones=[{"name": "outsde"}]))
    )

    assert sim.rules(live) == before
    assert [request.method for request in sim.writes] == ["DELETE"]
    assert world.report(LAB).status == "invalid"
    assert "did you mean `outside`?" in world.report(LAB).findings[0].message


def test_a_bare_reply_causes_no_write(world):
    world.sim.inject(answer(BARE), lambda request: request.path.endswith("accessrules"), times=-1)
    world.publish({"edge.yaml": EXAMPLE})

    assert (world.report(EDGE).status, world.sim.writes) == ("unreadable", [])


@pytest.mark.parametrize("writes", range(1, 10))
def test_the_pass_after_a_crash_finishes_without_approval(world, writes):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("b", "BLOCK", 1, 2), rule("w", "BLOCK_INTERACTIVE", 3), rule("rest")))
    sim.forbid(live, [Packet(port=1), Packet(port=1, clicks_through=True), Packet(port=3)])
    world.crash_after_writes(writes)
    world.publish(lab(rule("b", "BLOCK", 1, 4), rule("w", "BLOCK_INTERACTIVE", 3, 5), rule("rest")))
    world.advance(300)

    assert (world.report(LAB).status, sim.state.violations) == ("in_sync", [])
    assert list(sim.rules(live)) == ["b", "w", "rest"]


def test_a_long_repair_runs_in_slices_within_the_budget_on_one_session(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    for port in range(20):
        sim.add_rule(live, f"old{port}", **wire_ports(port))
    world.publish(lab(*(rule(f"{age}{port}", "ALLOW", port) for port in range(20) for age in ("new", "old"))))
    world.advance(120)

    assert world.report(LAB).status == "in_sync"
    assert len(world.runs) > 1
    assert (sim.api.sessions.logins, len(sim.requests)) == (
        1,
        1 + sum(r["subSystem"] == "API" for r in sim.state.audit),
    )


def test_a_rule_that_fmc_keeps_putting_in_the_wrong_place_fails_across_slices(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    sim.add_rule(live, "a")
    sim.after_write.append(lambda: live.sections["Default"].sort(key=lambda rule: rule.body["name"]))
    world.publish(lab(rule("b", "BLOCK", 1), rule("a")))

    assert (world.report(LAB).status, codes(world, LAB)) == ("failed", ["write_not_stored"])
    assert len(sim.writes) < 12

    world.advance(1800)
    assert world.report(LAB).status == "failed"
    assert 3 <= world.state(LAB).setback.attempts <= 6


def test_a_permit_that_is_named_like_a_temporary_rule_is_drift_with_an_actor(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("a", "ALLOW", 1)))
    sim.add_rule(live, f"{temporary_stem('rule:a')}-1", at=0, actor="mallory")
    world.deliver_events()

    assert list(sim.rules(live)) == ["a"]
    assert [(c.cause, c.actor) for c in world.runs[-1].targets[0].changes] == [("drift", "mallory")]


def test_a_repair_is_deployed_and_followed_by_later_invocations(open_world):
    world = open_world(deploy=True)
    (device,) = world.sim.state.devices.values()
    world.publish({"edge.yaml": EXAMPLE + GENERATED_RULE, "objects.yaml": VALUES})
    world.restart()
    assert codes(world, EDGE) == ["deploying", "not_deployed"]

    world.advance(180)
    assert (world.report(EDGE).status, codes(world, EDGE)) == ("in_sync", [])
    assert device.running[-1]["name"] == "vpn-to-bastion"
    assert len(world.sim.api.deployments.jobs) == 1


def test_a_relayed_audit_record_leads_to_a_repair(open_world):
    world = open_world(poll=False)
    world.sim.relays_audit, edge = True, world.sim.policy("edge")
    world.publish({"edge.yaml": EXAMPLE})
    world.sim.add_rule(edge, "rogue", actor="mallory")
    world.deliver_webhooks()

    assert "rogue" not in world.sim.rules(edge)


def test_import_and_then_plan_shows_nothing(start, tmp_path, monkeypatch, capsys):
    adapter = start(rate_limit=None)
    add_objects(adapter.sim)
    adapter.settle(EVERYTHING)
    child = adapter.sim.add_policy("child", "INHERIT_FROM_PARENT", adapter.edge)
    adapter.sim.add_rule(child, "no", "BLOCK_RESET", sendEventsToFMC=True, newComments=["CHG-1"])
    settings = {"version": 1, "connections": {"firewall": adapter.sim.settings()}}
    (tmp_path / "grantkeeper.yaml").write_text(yaml.safe_dump(settings))
    monkeypatch.setenv("GRANTKEEPER_CREDENTIALS_FIREWALL", json.dumps(adapter.sim.credential()))
    adapter.sim.requests.clear()

    assert run(["import", "firewall", "--dir", str(tmp_path)]) == 0
    capsys.readouterr()
    assert run(["plan", str(tmp_path), "--format", "json"]) == 0
    targets = json.loads(capsys.readouterr().out)["targets"]
    assert [(target["status"], target["changes"]) for target in targets] == [("in_sync", [])] * len(targets)
    assert {"access_policy/Global/edge", "access_policy/Global/child"} <= {
        one["target"].partition("/")[2] for one in targets
    }
    assert adapter.sim.writes == []


@pytest.mark.parametrize("relayed", [False, True])
def test_a_renamed_policy_stays_guarded_by_its_events_and_its_repairs_are_deployed(open_world, relayed):
    world = open_world(deploy=True, poll=not relayed, sweep_every="1h")
    sim, edge = world.sim, world.sim.policy("edge")
    world.publish({"edge.yaml": EXAMPLE, "objects.yaml": VALUES})
    edge.name, sim.relays_audit = "retired", relayed
    if relayed:  # a relayed record finds it once a read has seen the new name
        world.reconcile()
    world.advance(60)
    sim.add_rule(edge, "rogue", actor="mallory")
    world.deliver_events()

    assert "rogue" not in sim.rules(edge)
    assert "renamed" in codes(world, EDGE)
    world.advance(180)
    assert (len(sim.api.deployments.jobs), codes(world, EDGE)) == (1, ["renamed"])


def test_a_hold_from_the_first_release_over_rules_with_the_spaced_variable_set_stays_a_hold(monkeypatch):
    clock = FakeClock()
    with seeded(clock=clock, default_set_name="Default Set") as sim:
        world, live = World(sim, clock), sim.add_policy("lab")
        with monkeypatch.context() as first_release:
            for module in (spec, handler):
                first_release.setattr(module, "is_default_set", lambda reference: False)
            world.publish(lab(*(rule(name, variable_set={"name": "Default Set"}) for name in "abcde")))
            world.publish(lab(rule("a", variable_set={"name": "Default Set"})))
        stored = [entry.value for entry in world.state(LAB).memory.incumbents if entry.in_order]
        assert [value["variable_set"] for value in stored] == ["Default Set"] * 5
        sim.requests.clear()
        world.sweep()

        assert (world.report(LAB).status, codes(world, LAB)) == ("held", ["over_limit"])
        assert (list(sim.rules(live)), sim.writes) == (list("abcde"), [])
