"""What the fault harness and the stateful test have found, each reduced to its cause."""

from contextlib import suppress

import pytest

from grantkeeper.engine.messages import Message, Trigger
from grantkeeper.engine.records import PUBLISHED_KEY, Published
from grantkeeper.operations import decisions
from grantkeeper.operations.status import read_status
from grantkeeper.platforms.fmc.kinds.access_policy.entries import rule_key, temporary_stem
from grantkeeper.platforms.http import Http
from grantkeeper_sandbox.simulators import faults
from grantkeeper_sandbox.simulators.wire import Response
from tests.rigs.cloudstack import ProjectRoleRig, RoleRig
from tests.rigs.fmc import AccessPolicyRig
from tests.rigs.harness import RoleAssignmentsRig
from tests.rigs.spacelift import UserRig
from tests.support.site import HOUR, open_site
from tests.support.world import Outage


@pytest.fixture
def site():
    with open_site(RoleRig, sweep_every="1d") as opened:
        opened.manage([1, 2, 3])
        yield opened


def test_a_write_that_cannot_be_read_back_stays_in_its_record(site):
    site.rig.add(0, 7)
    site.sim.after_write.append(lambda: site.sim.inject(faults.answer(Response.html(503)), times=-1))
    site.world.receive_webhooks()
    site.world.step()

    [report] = site.world.runs[-1].targets
    assert (site.items(), report.status) == ([1, 2, 3], "unreadable")
    assert [(change.action, change.entry, change.done) for change in report.changes] == [
        ("remove", "api7", False)
    ]
    assert "unverified" in {finding.code for finding in report.findings}


def test_a_lease_that_is_lost_after_it_was_confirmed_stops_the_write(site):
    def stall(name, call):
        result = call()
        if name == "table.confirm":
            site.clock.sleep(121)
            assert site.world.table.take("c", "another worker", site.clock.now(), site.clock.now() + 120)
        return result

    site.rig.add(0, 7)
    site.world.watch = stall
    site.world.deliver_webhooks()
    assert (site.sim.writes, site.world.counts["LostLeases"]) == ([], 1)


@pytest.mark.parametrize("tries_again", [False, True])
def test_no_write_follows_a_renewal_that_failed(site, monkeypatch, caplog, tries_again):
    def fail(name, call):
        if name == "table.renew":
            raise Outage
        result = call()
        site.clock.sleep(100 if name == "table.confirm" else 0)
        return result

    def twice(*arguments, send=Http.send, **options):
        with suppress(Exception):
            return send(*arguments, **options)
        return send(*arguments, **options)

    if tries_again:  # as a plugin might
        monkeypatch.setattr(Http, "send", twice)
    site.rig.add(0, 7)
    site.world.watch = fail
    site.world.deliver_webhooks()
    assert (site.sim.writes, site.world.counts["Errors"], caplog.text) == ([], 1, "")


def test_a_restriction_made_after_an_unfinished_repair_of_that_entry_is_held(site):
    site.rig.remove(0, 3)
    site.world.crash_after_writes(1)
    site.world.deliver_webhooks()
    site.sim.flip_rule("t0", "api3", "deny", actor="oncall")
    site.world.advance(300)
    assert (site.items(), site.status()) == ([1, 2, "restriction 3"], "held")


def test_approving_the_removal_of_a_grant_lifts_no_restriction_that_took_its_place(site):
    site.publish(0, [])
    decisions.approve(site.client, site.report().plan_id).store()
    site.sim.flip_rule("t0", "api3", "deny", actor="oncall")
    site.world.reconcile()
    assert site.items() == ["restriction 3"]


def test_intruding_restrictions_that_a_document_lifts_are_not_held_for_outlasting_a_pass():
    with open_site(ProjectRoleRig) as site:
        site.manage([1, 2, 3])
        for item in range(10, 15):
            site.rig.add(0, item)
        site.sim.inject(faults.answer(Response.html(503)), site.sim.is_write, times=-1)
        site.world.reconcile()
        site.sim.faults.clear()
        site.clock.sleep(2 * HOUR)
        site.world.reconcile()
        assert (site.items(), site.status()) == ([1, 2, 3], "in_sync")


def test_lifting_many_restrictions_that_were_held_still_needs_approval(site):
    for item in range(10, 15):
        site.rig.add_restriction(0, item)
    site.world.reconcile()
    site.publish(0, [1, 2, 3], lift_restrictions=True)
    site.world.reconcile()
    assert (site.sim.writes, site.status()) == ([], "held")


def test_a_target_that_the_feed_names_is_not_repaired_to_an_outdated_document():
    with open_site(RoleAssignmentsRig, sweep_every="1d") as site:
        site.manage([1, 2, 3])
        site.rig.remove(0, 3)
        site.world.upload({"t0.json": site.document(0, [1, 2])})
        site.world.queue.bodies.clear()  # the event from S3 is late
        site.world.advance(60)
        assert (site.items(), site.sim.writes) == ([1, 2], [])


def test_a_target_whose_pause_ends_is_not_repaired_to_an_outdated_document(site):
    site.pause(seconds=100)
    site.rig.remove(0, 3)
    site.world.drop_events()
    site.world.upload({"t0.json": site.document(0, [1, 2])})
    site.world.queue.bodies.clear()
    site.world.advance(180)
    assert (site.items(), site.sim.writes) == ([1, 2], [])


@pytest.mark.parametrize("rig", [RoleAssignmentsRig, UserRig], ids=["a feed", "an event with no target"])
def test_a_rate_limit_that_hides_a_change_is_told_long_before_the_next_sweep(rig):
    with open_site(rig, sweep_every="1d") as site:
        site.manage([1, 2, 3])
        site.sim.inject(faults.answer(Response(429, headers={"Retry-After": "600"})), times=-1)
        site.rig.add(0, 7)
        if site.sim.outbox:
            site.world.drop_events()
            site.world.queue.send(Message("c", Trigger.WEBHOOK, site.clock.now()))
            site.world.drain()
        site.world.advance(240)
        assert (site.problems(), read_status(site.client).has_errors) == (["repair_overdue"], True)

        site.sim.faults.clear()
        site.world.advance(600)
        assert (site.items(), read_status(site.client).has_errors) == ([1, 2, 3], False)


def test_a_stand_in_that_someone_widens_is_still_ours_without_authority():
    with open_site(AccessPolicyRig) as site:
        site.manage([1, 2, 3], authoritative=False)
        name = f"{temporary_stem(rule_key('item-2'))}-123456781"
        site.sim.add_rule(site.rig.policies[0], name)
        site.world.sweep()
        assert (site.items(), site.status()) == ([1, 2, 3], "in_sync")


def test_an_unreadable_target_is_read_again_however_rare_sweeps_are():
    with open_site(RoleAssignmentsRig, sweep_every="1d") as site:
        site.manage([1, 2, 3], targets=2)
        site.sim.inject(faults.answer(Response.json({}, 403)), lambda request: "t0" in str(request), times=-1)
        site.world.reconcile()
        site.world.advance(180)
        assert site.status() == "unreadable"
        site.sim.faults.clear()
        site.world.advance(720)
        assert site.status() == "in_sync"


def test_a_pass_that_publishes_keep_overtaking_waits_and_is_no_error(site):
    def publish_again(name, call):
        if name.startswith("bucket."):
            record = Published(id=str(site.clock.now()), by="ci", at=site.clock.now())
            site.world.bucket.put(PUBLISHED_KEY, record.encode())
        return call()

    site.rig.add(0, 7)
    site.world.drop_events()
    site.world.queue.send(Message("c", Trigger.DOCUMENTS, site.clock.now()))
    site.world.watch = publish_again
    site.world.step()
    site.world.watch = lambda name, call: call()
    site.world.queue.bodies.clear()
    assert (site.items(), site.world.counts["Errors"]) == ([1, 2, 3, 7], 0)

    site.world.advance(120)
    assert site.items() == [1, 2, 3]
