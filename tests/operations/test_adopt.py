"""`adopt` as an operator meets it. tests/contract has the main job on every kind."""

import json
import shlex
from dataclasses import replace

import pytest

from grantkeeper.engine.records import run_key
from grantkeeper.model.text import format_time
from tests.operations.cli_world import T0, T1, CliWorld
from tests.rigs.cloudstack import RoleRig
from tests.support.memory import FakeClock
from tests.support.world import Outage

HEAD = "# Production\nkind: vsphere.entity\npath: DC1/vm/t0\nauthoritative: true\npermissions:\n"
DOCUMENT = (
    HEAD
    + r"""  - {principal: corp\u0, role: rig-operator, propagate: true, reason: on call}  # since May
  # the builders
  - principal: CORP\u1
    role: rig-operator
  - {principal: CORP\u2, role: rig-operator}
"""
)


def adopt(world, *words):
    return world.run("adopt", *words, "--dir", world.estate)


def files(world):
    return {path: path.read_bytes() for path in world.estate.rglob("*") if path.is_file()}


def refused(world, *words):
    before = files(world)
    result = adopt(world, *words).require(1)
    assert files(world) == before
    return result.err


def reverted(world):
    return world.reconcile().run


def stays(world):
    world.ship("--wait").require()
    assert not any(report.changes for report in world.reconcile(dry_run=True).targets)


def test_the_edit_is_what_a_person_would_make_and_nothing_is_published(world):
    world.document(0).write_text(DOCUMENT, newline="\r\n")  # not published, but it says the same
    published = world.published()
    world.rig.alter(0, 0)
    world.rig.remove(0, 2)
    world.rig.add(0, 9)
    wanted, run = world.rig.items(0), reverted(world)

    assert "`CORP\\u0` gives admin rights" in adopt(world, run, "corp\\U0").require().out
    shown = adopt(world, run, "--format", "json").require().json()

    assert [(one["entry"], one["action"]) for one in shown["adopted"]] == [
        ("CORP\\u2", "remove"),
        ("CORP\\u9", "add"),
    ]
    expected = DOCUMENT.replace("rig-operator, propagate", "Admin, propagate").replace(
        "  - {principal: CORP\\u2, role: rig-operator}", "  - principal: 'CORP\\u9'\n    role: rig-operator"
    )
    expected = expected.replace(HEAD, HEAD + "  # REVIEW: this gives admin rights\n")
    assert world.document(0).read_bytes() == expected.replace("\n", "\r\n").encode()
    assert world.published() == published
    assert "Nothing to adopt" in adopt(world, run).require().out
    stays(world)
    assert world.rig.items(0) == wanted


def test_for_makes_a_new_grant_expire_and_nothing_else(world):
    world.rig.add(0, 9)
    world.rig.alter(0, 0)
    world.rig.remove(0, 1)
    run = reverted(world)
    assert "cannot expire" in refused(world, run, "CORP\\u0", "--for", "2h")
    assert "cannot expire" in refused(world, run, "CORP\\u1", "--for", "2h")
    adopt(world, run, "CORP\\u9", "--for", "2h").require()
    assert f"expires: '{format_time(world.clock.now() + 7200)[:13]}" in world.document(0).read_text()
    stays(world)
    assert world.rig.items(0) == [0, 1, 2, 9]
    world.clock.sleep(7300)
    expired = reverted(world)
    assert world.rig.items(0) == [0, 1, 2]
    assert "Nothing to adopt" in adopt(world, expired).out
    adopt(world, expired, "CORP\\u9").require()
    assert "expires" not in world.document(0).read_text()


def test_refusals(world):
    world.rig.add(0, 9)
    world.rig.add(1, 8)
    run = reverted(world)
    assert "did you mean `CORP\\u9`" in refused(world, run, "CORP\\u99")
    assert "there is no run" in refused(world, run[:-2])
    assert "no open change" in refused(world, "u0123456789a")

    world.declare(0, [0, 1])  # as in a copy from before a colleague added someone
    assert "differs from the published one in `CORP\\u2`" in refused(world, run)
    world.document(0).unlink()
    assert "this folder has no document" in refused(world, run)
    world.declare(0, [0, 1, 2])

    world.run("block", "CORP\\u9", "--reason", "r")
    assert "is blocked" in refused(world, run)
    world.edit_settings(protect=["CORP\\u8"])
    world.ship("--wait").require()
    assert "is protected" in refused(world, run, "CORP\\u8")

    record = json.loads(world.bucket.get(run_key(run)).data)
    del record["reverted"]
    world.bucket.put(run_key(run), json.dumps(record).encode())
    assert "kept too little" in refused(world, run)


def test_an_exception_is_adopted_and_a_held_removal_is_not(world):
    world.declare(1, [])
    world.ship("--wait").require(3)
    world.run("allow", T0, "CORP\\u9", "--for", "1h", "--reason", "r", "--exact").require()
    world.rig.add(0, 9)
    adopted = adopt(world, "vc", "--format", "json").require().json()["adopted"]
    assert [(one["target"], one["entry"]) for one in adopted] == [(T0, "CORP\\u9")]
    assert world.statuses()[T1] == "held"


def test_an_unreviewed_change_gets_a_document_that_declares_nothing_else(world):
    world.rig.create(2)
    world.rig.add(2, 5)
    world.run("reconcile", "--full")
    world.rig.alter(2, 6)
    world.rig.alter(2, 7)
    changes = world.json("reconcile", "--full")["unreviewed"]
    (id,) = (one["id"] for one in changes if "u6" in one["summary"])
    assert f"grantkeeper adopt {id}" in [item.adopt for item in world.alert_items("problem")]
    before = world.rig.items(2)

    adopt(world, id).require()

    assert (world.estate / "desired/vc/entity-DC1-vm-t2.yaml").read_text() == (
        "kind: vsphere.entity\npath: DC1/vm/t2\nauthoritative: false\npermissions:\n"
        "  # REVIEW: this gives admin rights\n  - {principal: 'CORP\\u6', role: Admin}\n"
    )
    stays(world)
    assert world.rig.items(2) == before
    (left,) = world.json("status")["unreviewed"]
    assert "u7" in left["summary"]
    adopt(world, left["id"]).require()
    stays(world)
    assert world.json("status")["unreviewed"] == []


def test_a_team_is_edited_only_on_request(world):
    teams = world.estate / "desired/teams.yaml"
    teams.write_text("kind: team\nname: sre\nmembers:\n  - {vc: CORP\\u0}\n  - {vc: CORP\\u1}  # new\n")
    team = "  - {team: sre, role: rig-operator}\n"
    world.document(0).write_text(HEAD + team + "  - {principal: CORP\\u2, role: rig-operator}\n")
    world.document(1).write_text(HEAD.replace("t0", "t1") + team)
    world.ship("--wait").require()
    world.rig.alter(0, 0)
    world.rig.remove(0, 1)
    world.rig.add(0, 9)
    run = reverted(world)

    assert "whose members all get the same" in refused(world, run, "CORP\\u0", "--edit-shared")
    why = refused(world, run, "CORP\\u1")
    assert all(part in why for part in ("desired/teams.yaml", T1, "--edit-shared"))
    adopt(world, run, "CORP\\u9").require()
    adopt(world, run, "CORP\\u1", "--edit-shared").require()

    assert teams.read_text() == "kind: team\nname: sre\nmembers:\n  - {vc: CORP\\u0}\n"
    assert team in world.document(0).read_text()
    stays(world)
    assert (world.rig.items(0), world.rig.items(1)) == ([0, 2, 9], [0])


@pytest.mark.parametrize("shared", [False, True])
def test_rules_go_to_their_places_in_an_ordered_list(tmp_path, shared):
    clock = FakeClock()
    with RoleRig.simulator(clock) as sim:
        world = CliWorld(rig := RoleRig(sim), clock, tmp_path / "estate")
        target = f"vc/{rig.create(0)}"
        rules = rig.document(0, [0, 1, 2, 3])["rules"]
        world.declare(0, [], rules=[{"include": "all"}] if shared else rules)
        (world.estate / "desired/l.json").write_text(
            json.dumps({"kind": "list", "name": "all", "entries": rules})
        )
        world.ship("--wait").require()
        for item in (9, 1, 2):  # each goes to the end
            if item != 9:
                rig.remove(0, item)
            rig.add(0, item)
        wanted, run = rig.items(0), reverted(world)
        assert rig.items(0) == [0, 1, 2, 3] != wanted
        if shared:
            assert "--edit-shared" in refused(world, run)
        adopt(world, run, *["--edit-shared"] * shared).require()
        stays(world)
        assert rig.items(0) == wanted
        assert "Nothing to adopt" in adopt(world, target).require().out


def test_an_older_stack_is_named(world, monkeypatch):
    world.rig.add(0, 9)
    run, send = reverted(world), world.queue.send
    monkeypatch.setattr(world.queue, "send", lambda message: send(replace(message, adopt=None)))
    assert "the stack is older" in refused(world, run)


def alerted(world, event):
    """The words of each `adopt` that an alert has named."""
    return [shlex.split(item.adopt)[2:] for item in world.alert_items(event) if item.adopt]


def guard_all(world):
    path = world.estate / "desired/vc/all.yaml"
    path.write_text(json.dumps(world.rig.document(0, [], descendants=True) | {"path": "DC1"}))
    world.rig.create(2)
    world.rig.create(3)
    world.declare(3, [], authoritative=False)
    world.ship("--wait").require()
    return path


def test_what_a_catch_all_removed_goes_into_the_document_of_its_own_object(world):
    catch_all = guard_all(world)
    before = catch_all.read_bytes()
    for target, item in ((2, 7), (2, 8), (2, 9), (3, 9)):
        world.rig.add(target, item)
    world.reconcile()
    assert (world.rig.items(2), world.rig.items(3)) == ([], [])

    for words in alerted(world, "repaired"):
        if "u7" not in words[1]:
            adopt(world, *words).require()

    assert catch_all.read_bytes() == before
    stays(world)
    world.rig.add(2, 5)  # the catch-all still guards it
    world.reconcile()
    assert (world.rig.items(2), world.rig.items(3)) == ([8, 9], [9])


def test_a_document_gets_its_own_change_and_a_catch_alls_in_one_edit(world):
    guard_all(world)
    world.declare(3, [0], authoritative=False)
    world.ship("--wait").require()
    world.run("pause", "--reason", "r").require()
    world.rig.remove(3, 0)
    world.rig.add(3, 9)
    assert "Adopted 2 changes in 1 file" in adopt(world, "vc").require().out
    world.ship("--wait")
    world.run("resume").require()
    assert world.rig.items(3) == [9]


def test_a_switch_that_is_not_published_is_not_carried_along(world):
    world.rig.add(0, 9)
    run = reverted(world)
    world.declare(0, [0, 1, 2], descendants=True)
    assert "differs from the published one in `descendants`" in refused(world, run)


def test_a_published_change_that_is_not_written_yet_is_no_change_by_hand(world):
    world.run("pause", "--reason", "r").require()
    world.declare(0, [0, 1, 5])  # a leaver and a joiner
    world.ship("--wait")
    world.rig.add(0, 9)
    result = adopt(world, T0, "--format", "json").require()
    assert [one["entry"] for one in result.json()["adopted"]] == ["CORP\\u9"]
    assert "`CORP\\u2`, `CORP\\u5`" in result.err
    assert "Adopted 1 change" in adopt(world, T0, "CORP\\u2").require().out


@pytest.mark.parametrize("source", ["run", "target"])
def test_an_aws_outage_is_not_called_a_bug(world, source, caplog):
    def fail_once(name, call):
        result = call()
        is_record = name == "bucket.get" and result and b'"trigger"' in result.data
        is_state = name == "table.target_states" and world.calls.count(name) > 1  # the first is a plan's
        if (is_record or is_state) and not world.counts["Errors"]:
            raise Outage
        return result

    world.rig.add(0, 9)
    word = reverted(world) if source == "run" else T0
    world.calls.clear()
    world.watch = fail_once
    assert "Adopted 1 change" in adopt(world, word).require().out
    assert world.counts["Errors"] == 1
    assert "code failed" not in caplog.text


def test_an_unreviewed_change_that_has_changed_again_is_not_adopted(world):
    world.rig.create(2)
    world.run("reconcile", "--full")
    world.sim.directory.add("CORP\\eve")
    world.sim.grant(world.rig.path(2), "CORP\\eve", "Admin", propagate=False, actor="eve")
    (change,) = world.json("reconcile", "--full")["unreviewed"]
    world.sim.grant(world.rig.path(2), "CORP\\eve", "Admin", propagate=True, actor="eve")
    world.drop_events()
    assert "has changed again" in refused(world, change["id"])


def test_an_alert_does_not_offer_to_adopt_another_role_for_one_member_of_a_team(world):
    (world.estate / "desired/teams.yaml").write_text("kind: team\nname: sre\nmembers: [{vc: CORP\\u0}]\n")
    world.declare(1, [], permissions=[{"team": "sre", "role": "rig-operator"}])
    world.ship("--wait").require()
    world.rig.alter(1, 0)
    world.rig.add(1, 9)
    run = reverted(world)
    assert alerted(world, "repaired") == [[run, "CORP\\u9"]]


def test_new_documents_whose_names_are_alike_get_a_file_each(world):
    guard_all(world)
    for target in ("a b", "a-b"):
        world.rig.create(target)
        world.rig.add(target, 9)
    assert "Adopted 2 changes in 2 files" in adopt(world, reverted(world)).require().out
