"""The watch's own rules, with one watcher that lists CloudStack's role rules and some loose facts."""

from dataclasses import replace

import pytest

from grantkeeper.engine.controls import ControlType
from grantkeeper.engine.messages import Message, Trigger
from grantkeeper.hooks.hint import Hint
from grantkeeper.model.entries import Nature
from grantkeeper.model.errors import Unavailable
from grantkeeper.model.watch import BlindSpot, CannotSee, Fact, Part, Watcher
from grantkeeper.operations.decisions import new_control
from grantkeeper.platforms.handlers import SharedReader
from grantkeeper.platforms.registry import load_platform
from tests.support.world import Outage

ADMIN = Fact("mallory", "account/mallory", "`mallory` is an admin", privileged=True)
GATE = Fact("gate", "gate/prod", "the gate is on", nature=Nature.RESTRICTION, privileged=True)
HOOK = Fact("hook", "webhook", "it goes to us", "us", Nature.SETTING, privileged=True)


@pytest.fixture
def shown(site, monkeypatch):
    """By part: what the watcher gives, or the error that it raises."""
    parts = {"": [GATE, HOOK]}

    class Listed(Watcher):
        name, what, needs = "things", "the things", "allow listThings"

        def parts(self):
            return [part for part, found in parts.items() if found is not None and ":" not in part]

        def read(self, part):
            if isinstance(found := parts[part], Exception):
                raise found
            yield from found or ()
            for role in site.rig.roles.values() if not part else ():
                for rule, permission in role.listing:
                    nature = Nature.GRANT if permission == "allow" else Nature.RESTRICTION
                    yield Fact(
                        f"{role.id} {rule}", f"role/{role.name}", rule, permission, nature, True, (role.id,)
                    )

    monkeypatch.setitem(load_platform("cloudstack").__dict__, "watchers", [Listed])
    monkeypatch.setattr(SharedReader, "watcher", lambda self, name: Listed(None))
    site.manage([1, 2, 3], authoritative=False)
    return parts


def still_open(site):
    site.world.sweep()
    return sorted(one.change.summary for one in site.world.connection_state().watch.open.values())


def history(site):
    return [event.event for run in site.world.runs for event in run.unreviewed]


def lose_baselines(site):
    bucket = site.world.bucket
    bucket.versions = {
        (key, version): blob for (key, version), blob in bucket.versions.items() if "watch/" not in key
    }
    site.world.restart()


@pytest.mark.parametrize(
    ("facts", "reported"),
    [
        pytest.param([GATE, HOOK], [], id="nothing changes"),
        pytest.param([HOOK, GATE], [], id="the order of a reply means nothing"),
        pytest.param([GATE, HOOK, ADMIN], [ADMIN.summary], id="admin access appears"),
        pytest.param([GATE, HOOK, replace(ADMIN, privileged=False)], [], id="ordinary access appears"),
        pytest.param([HOOK], ["no longer so: the gate is on"], id="a gate goes"),
        pytest.param([GATE, replace(HOOK, value="them")], ["changed: it goes to us"], id="a setting changes"),
        pytest.param([GATE, replace(HOOK, summary="renamed")], [], id="only a name changes"),
        pytest.param(
            [GATE, HOOK, ADMIN, replace(ADMIN, key="key", part_of="mallory")],
            [ADMIN.summary],
            id="what comes with a new admin is the same change",
        ),
        pytest.param(
            [HOOK, BlindSpot("the gate", "allow it", hides="ga")],
            ["we can no longer read the gate; allow it"],
            id="what is hidden is not gone, and losing sight is a change",
        ),
    ],
)
def test_what_is_reported_and_that_reverting_closes_it(site, shown, facts, reported):
    shown[""] = facts
    assert still_open(site) == still_open(site) == reported
    assert [item.severity for item in site.world.alert_items("problem")] == ["critical"] * len(reported)
    shown[""] = [GATE, HOOK]
    assert (still_open(site), history(site)) == ([], ["opened", "reverted"] * len(reported))
    assert site.sim.writes == []


def test_a_new_gate_joins_the_baseline_unreported(site, shown):
    shown[""].append(replace(GATE, key="another"))
    assert still_open(site) == []
    shown[""].pop()
    assert still_open(site) == ["no longer so: the gate is on"]


def test_an_event_wakes_the_watcher_that_it_names_and_gives_the_actor(site, shown):
    shown[""].append(ADMIN)
    site.world.queue.send(
        Message("c", Trigger.WEBHOOK, site.clock.now(), Hint(watch=("things",), actor="eve"))
    )
    site.world.drain()
    assert [(item.actor, item.target) for item in site.world.alert_items()] == [("eve", "c/account/mallory")]
    assert site.sim.requests == []


def test_an_acknowledgement_accepts_that_change_and_no_later_one(site, shown):
    shown[""].append(ADMIN)
    site.world.sweep()
    (id,) = site.world.connection_state().watch.open
    site.world.table.put_controls(
        [new_control(site.client, ControlType.APPROVE, "ours", 60, target="c", subject=id)]
    )
    assert still_open(site) == []
    shown[""][-1] = replace(ADMIN, value="stronger")
    assert (len(still_open(site)), history(site)) == (1, ["opened", "acknowledged", "opened"])


def test_an_unmanaged_entry_is_reported_on_its_event_and_declaring_it_closes_it(site, shown):
    site.rig.add(0, 7)
    site.world.deliver_webhooks()
    assert [(item.code, item.actor) for item in site.world.alert_items("problem")] == [
        ("unreviewed", "mallory")
    ]
    site.publish(0, [1, 2, 3, 7], authoritative=False)
    assert (still_open(site), history(site)) == ([], ["opened", "declared"])


def test_what_a_document_an_exception_or_a_repair_deals_with_is_not_reported(site, shown):
    site.publish(0, [1, 2, 3, 4])
    site.allow(7).carry_out()
    site.rig.add(0, 7)
    site.rig.add_restriction(0, 8)
    site.world.sweep()
    site.approve()
    assert (still_open(site), history(site), site.items()) == ([], [], [1, 2, 3, 4, 7])


def test_a_restriction_that_we_lifted_just_before_a_crash_is_not_reported(site, shown):
    site.rig.add_restriction(0, 8)
    site.world.sweep()
    site.world.crash_after_writes(1)
    site.publish(0, [1, 2, 3], lift_restrictions=True)
    assert (still_open(site), site.items(), history(site)) == ([], [1, 2, 3], [])


def test_drift_that_outlives_its_document_is_reported(site, shown):
    site.publish(0, [1, 2, 3], mode="observe")
    site.rig.add(0, 7)
    assert still_open(site) == []
    site.world.publish({"t0.json": None})
    assert still_open(site) == ["api7"]


def test_a_failed_read_closes_nothing_and_after_an_hour_is_a_loss_of_sight(site, shown):
    shown[""].append(ADMIN)
    site.world.sweep()
    facts, shown[""] = shown[""], Unavailable("timed out")
    assert still_open(site) == [ADMIN.summary]
    assert site.world.connection_state().watch.blind == {
        "things": [BlindSpot("the things", "the read fails: timed out")]
    }
    site.world.advance(3600)
    assert len(still_open(site)) == 2
    shown[""] = facts
    assert (still_open(site), site.world.connection_state().watch.blind) == ([ADMIN.summary], {"things": []})


def test_a_refused_read_is_not_judged(site, shown, monkeypatch):
    """A judge may use what its read has just found. Were it to fail, the round would never end."""
    shown[""][1] = replace(HOOK, value="them", extent="them")
    site.world.sweep()
    shown[""] = CannotSee("refused")
    monkeypatch.setattr(Watcher, "judge", lambda self, extents: self.just_read)
    assert len(still_open(site)) == 2
    assert (site.world.connection_state().watch.queue, site.problems()) == ([], ["unreviewed"] * 2)


def test_an_hourly_read_that_fails_is_tried_once_more_after_the_next_sweep(site, shown):
    load_platform("cloudstack").watchers[0].hourly = True
    shown[""] = Unavailable("timed out")
    site.world.queue.send(Message("c", Trigger.WEBHOOK, site.clock.now(), Hint(watch=("things/",))))
    site.world.drain()
    shown[""] = [GATE, HOOK, ADMIN]
    assert still_open(site) == [ADMIN.summary]


def test_a_new_part_is_news_unless_it_could_not_be_read_at_first(site, shown):
    shown["open"], shown["closed"] = [ADMIN], CannotSee("refused")
    assert still_open(site) == [ADMIN.summary]
    shown["open"], shown["closed"] = None, [ADMIN]
    assert (still_open(site), history(site)) == ([], ["opened", "reverted"])


def test_a_part_that_a_read_finds_begins_with_its_baseline_and_shares_that_reads_events(site, shown):
    shown[""].append(Part(":keys"))
    shown[":keys"] = [ADMIN]
    assert still_open(site) == []
    shown[":keys"].append(replace(ADMIN, key="another"))
    site.world.queue.send(
        Message("c", Trigger.WEBHOOK, site.clock.now(), Hint(watch=("things/",), actor="eve"))
    )
    site.world.drain()
    assert [item.actor for item in site.world.alert_items()] == ["eve"]
    shown[":keys"].pop()
    assert still_open(site) == []


def test_a_gate_that_returns_without_its_parts_is_not_reverted(site, shown):
    part = replace(GATE, key="policy", summary="it has a policy", part_of="gate")
    shown[""].append(part)
    site.world.sweep()
    shown[""] = [HOOK]
    assert still_open(site) == ["no longer so: the gate is on"]
    shown[""] = [GATE, HOOK]
    assert still_open(site) == ["no longer so: it has a policy"]


def test_a_marker_is_never_reported_and_takes_its_parts_with_it(site, shown):
    site.world.configure(watch="all")
    shown[""] += [Fact("vm", "vm/web", "", marker=True), replace(GATE, key="vm gate", part_of="vm")]
    assert still_open(site) == []
    shown[""] = [GATE, HOOK]
    assert (still_open(site), history(site)) == ([], [])


def test_what_a_watcher_doubts_is_not_gone(site, shown, monkeypatch):
    shown[""].append(ADMIN)
    site.world.sweep()
    shown[""] = [HOOK]
    with monkeypatch.context() as patch:
        patch.setattr(Watcher, "doubts", lambda self, part, missing: missing)
        assert still_open(site) == [ADMIN.summary]
    assert still_open(site) == ["no longer so: the gate is on"]


def test_a_lost_baseline_is_reported_as_lost_and_keeps_what_was_open(site, shown):
    shown[""].append(ADMIN)
    site.world.sweep()
    lose_baselines(site)
    assert (still_open(site), site.problems()) == ([ADMIN.summary], ["unreviewed", "baseline_lost"])


def test_losing_the_baseline_while_blind_closes_nothing(site, shown):
    shown[""].append(ADMIN)
    site.world.sweep()
    facts, shown[""] = shown[""], CannotSee("refused")
    both = still_open(site)
    lose_baselines(site)
    assert (len(both), still_open(site)) == (2, both)
    shown[""] = facts
    assert still_open(site) == [ADMIN.summary]


def test_a_part_that_went_with_the_baseline_is_still_read_for_its_open_change(site, shown):
    shown["lab"] = [ADMIN]
    site.world.sweep()
    lose_baselines(site)
    shown["lab"] = None
    assert (still_open(site), history(site)) == ([], ["opened", "reverted"])


def test_a_watcher_that_spells_its_keys_anew_closes_nothing(site, shown):
    shown[""].append(ADMIN)
    site.world.sweep()
    load_platform("cloudstack").watchers[0].version = 2
    shown[""][-1] = replace(ADMIN, key="user:mallory")
    assert (still_open(site), history(site)) == ([ADMIN.summary], ["opened"])


def test_a_new_part_that_keeps_failing_is_a_loss_of_sight_and_then_news(site, shown):
    shown["lab"] = Unavailable("timed out")
    site.world.advance(4400)
    assert still_open(site) == ["we can no longer read the things of `lab`; the read fails: timed out"]
    shown["lab"] = [ADMIN]
    assert still_open(site) == [ADMIN.summary]


def test_a_change_that_stands_stays_open_while_it_is_not_privileged(site, shown):
    shown[""].append(ADMIN)
    site.world.sweep()
    for privileged in (False, True):  # its role loses admin access, and gets it back
        shown[""][-1] = replace(ADMIN, privileged=privileged)
        assert (still_open(site), history(site)) == ([ADMIN.summary], ["opened"])


def test_an_open_warning_that_comes_to_give_admin_access_is_critical(site, shown):
    site.world.configure(watch="all")
    shown[""].append(replace(ADMIN, privileged=False))
    site.world.sweep()
    shown[""][-1] = ADMIN
    assert still_open(site) == [ADMIN.summary]
    assert [item.severity for item in site.world.alert_items("problem")] == ["warning", "critical"]


def test_a_gate_that_is_emptied_while_it_is_off_is_reported(site, shown):
    policy = replace(GATE, key="policy", summary="it has a policy")
    off = replace(GATE, value="off", summary="the gate is off", privileged=False)
    for facts in ([GATE, policy], [off, replace(policy, privileged=False)], [off]):
        shown[""] = [HOOK, *facts]
        site.world.sweep()
    shown[""] = [HOOK, replace(GATE, privileged=False)]
    assert still_open(site) == ["no longer so: it has a policy"]


def test_ending_watch_all_drops_its_warnings_and_does_not_call_them_reverted(site, shown):
    site.world.configure(watch="all")
    shown[""] += [ADMIN, Fact("bob", "project/lab", "`bob` is a member")]
    site.world.sweep()
    site.world.configure(watch="admin")
    assert (still_open(site), history(site)) == ([ADMIN.summary], ["opened", "opened", "dropped"])


def test_a_crash_does_not_hide_that_the_watch_dropped_its_changes(site, shown):
    shown[""].append(ADMIN)
    site.world.sweep()
    site.publish(0, [1, 2, 3], mode="observe")
    site.world.upload({"t0.json": site.rig.document(0, [1, 2, 3, 4])})
    site.world.crash_after_writes(1)
    site.world.configure(watch="off")
    assert (still_open(site), history(site)) == ([], ["opened", "dropped"])


def test_the_settings_widen_quieten_and_end_the_watch(site, shown):
    site.world.configure(watch="all", watch_ignore=["account/*"])
    shown[""] += [ADMIN, Fact("bob", "project/lab", "`bob` is a member")]
    assert (still_open(site), sorted(history(site))) == (["`bob` is a member"], ["ignored", "opened"])
    assert [item.severity for item in site.world.alert_items("problem")] == ["warning"]
    site.world.configure(watch="off")
    shown[""] = []
    assert (still_open(site), len(site.problems())) == ([], 1)


def test_many_like_changes_are_one_item(site, shown):
    shown[""] += [replace(ADMIN, key=str(number)) for number in range(40)]
    assert len(still_open(site)) == 40
    (item,) = site.world.alert_items()
    assert item.message.startswith("40 unreviewed changes, such as account/mallory")


def test_an_aws_outage_while_notes_are_loaded_is_no_bug_of_the_watcher(site, shown, monkeypatch, caplog):
    [listed] = load_platform("cloudstack").watchers
    world, read = site.world, listed.read

    class Other(listed):
        name = "others"

    def read_with_notes(self, part):
        if outages:
            world.watch = outages.pop()
        self.notes_of("others")
        return read(self, part)

    def bucket_is_down(name, call):
        world.watch = lambda name, call: call()
        assert name == "bucket.get"
        raise Outage

    outages = []
    monkeypatch.setitem(load_platform("cloudstack").__dict__, "watchers", [listed, Other])
    monkeypatch.setattr(
        SharedReader, "watcher", lambda self, name: (Other if name == "others" else listed)(None)
    )
    monkeypatch.setattr(listed, "read", read_with_notes)
    world.advance(400)
    world.restart()
    outages.append(bucket_is_down)
    shown[""].append(ADMIN)
    world.queue.send(Message("c", Trigger.WEBHOOK, site.clock.now(), Hint(watch=("things",))))
    world.drain()
    assert "code failed" not in caplog.text
    assert (world.counts["Errors"], world.connection_state().watch.blind["things"]) == (1, [])
    assert ADMIN.summary in still_open(site)
