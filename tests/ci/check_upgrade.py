"""The first release makes a stack and its data, and this checkout updates it. Run it with `.ci/run upgrade`.

The tests tell one story, so they run in order. Nothing here stores state: only the two versions' code does.
"""

import json
import os
import shutil
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from grantkeeper_sandbox.deploy import ASSETS, deploy
from grantkeeper_sandbox.local_aws import start_local_aws, wait_until
from grantkeeper_sandbox.running import Result, Sandbox
from tests.ci.upgrade_estate import EXPIRES, FOREIGN, LEAVER, ROGUE, Case, Estate, start_platforms
from tests.compatibility.test_frozen import lost
from tests.rigs.vsphere import ROLE

RELEASED = Path(os.environ["RELEASED"])  # an export of that commit, installed in its own .venv
SCHEDULE_EVENT = json.loads((ASSETS / "events/schedule.json").read_text())
WEBHOOK_CONNECTIONS = {"cloud", "vcenter", "spacelift"}
SIX, YEAR = [0, 1, 2, 3, 4, 5], 365 * 86_400
DONE, FAILED, USAGE, DRIFT = 0, 1, 2, 3


class Site:
    """The stack, the estate, and both command lines, which have only the stack's policies for people."""

    def __init__(self, sandbox, estate):
        self.sandbox, self.estate = sandbox, estate
        iam = sandbox.stack.aws.client("iam")
        iam.create_user(UserName="veteran")
        for policy in "AdministratorPolicyArn", "OperatorPolicyArn":
            iam.attach_user_policy(UserName="veteran", PolicyArn=sandbox.stack.outputs[policy])
        key = iam.create_access_key(UserName="veteran")["AccessKey"]
        self._user = {
            "AWS_ACCESS_KEY_ID": key["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"],
        }

    def run_old(self, *arguments, stdin=""):
        ended = subprocess.run(
            [RELEASED / ".venv/bin/grantkeeper", *map(str, arguments)],
            input=stdin,
            cwd=self.estate.folder,
            env=self.sandbox.local.environment() | self._user,
            capture_output=True,
            text=True,
        )
        return Result(ended.returncode, ended.stdout, ended.stderr)

    def old(self, *arguments, codes=(DONE, DRIFT), stdin=""):
        """The JSON of a command of the released command line."""
        return self.run_old(*arguments, "--format", "json", stdin=stdin).require(*codes).json()

    def new(self, *arguments, codes=(DONE, DRIFT)):
        return self.sandbox.cli(*arguments, "--format", "json", env=self._user).require(*codes).json()

    def publish(self, command_line, **options):
        return command_line("publish", self.estate.folder, "--yes", "--wait", "--allow-delete", **options)

    def update(self, checkout=None):
        deploy(self.sandbox.local, update=True, checkout=checkout)

    def runs_the_release(self):
        """Whether the reconcile function does, which cannot answer `access`."""
        return "stack_too_old" in json.dumps(self.new("access", "firewall", codes=(DONE, FAILED)))

    def tick(self):
        self.sandbox.invoke("Dispatch", SCHEDULE_EVENT)
        self.sandbox.settle()

    def deliver_queue(self, enabled):
        functions = self.sandbox.stack.aws.client("lambda")
        (mapping,) = functions.list_event_source_mappings()["EventSourceMappings"]
        functions.update_event_source_mapping(UUID=mapping["UUID"], Enabled=enabled)

    def waiting(self, queue="QueueUrl"):
        count, stack = "ApproximateNumberOfMessages", self.sandbox.stack
        reply = stack.aws.sqs.get_queue_attributes(QueueUrl=stack.outputs[queue], AttributeNames=[count])
        return int(reply["Attributes"][count])

    @contextmanager
    def changing(self, expected, drift=0):
        """Afterwards these targets hold these items, and no other has changed.

        The simulators may take one write for each item that comes or goes, and for each of the `drift` items
        that the `with` block puts on every one of these targets.
        """
        live, writes = self.estate.live(), Counter(self.estate.writes())
        yield
        self.sandbox.settle()
        assert self.estate.live() == live | {target.id: items for target, items in expected.items()}
        most = Counter()
        for target, items in expected.items():
            most[target.connection] += len(set(items) ^ set(live[target.id])) + drift
        # Fewer will do, since some platforms take several items in one request.
        assert Counter(self.estate.writes()) - writes - most == Counter()


def each(targets, items):
    return dict.fromkeys(targets, items)


def by_target(answer):
    return {report["target"]: report for report in answer["targets"]}


def standing(status):
    """What `status` says, without the wording and the times of reads."""
    return {
        "targets": {
            id: {
                **{name: report[name] for name in ("status", "mode", "plan_id", "document")},
                "changes": [(one["action"], one["entry"], one["held"]) for one in report["changes"]],
                "kept": sorted((one["entry"], one["reason"]) for one in report["kept"]),
            }
            for id, report in by_target(status).items()
        },
        "controls": {control["id"]: control for control in status["controls"]},
        "expiries": {(one["target"], one["entry"]): one["expires"] for one in status["expiries"]},
    }


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("estate")
    with ExitStack() as running:
        local = running.enter_context(start_local_aws())
        running.enter_context(patch.dict(os.environ, local.environment()))
        estate = Estate(folder, RELEASED / "examples/estate", start_platforms(running))
        yield Site(Sandbox(local, deploy(local, checkout=RELEASED), folder), estate)


@pytest.fixture(scope="module")
def before(site):
    """Brings each target to its `Case` with the released command line, and gives what that then prints."""
    publish_first(site)
    seconds = publish_edits(site)
    add_controls(site)
    estate = site.estate
    for case in Case.PAUSED, Case.OBSERVED, Case.ALLOWED:
        for target in estate[case]:
            target.add(ROGUE)
    for target in estate[Case.RESTRICTED]:
        target.rig.add_restriction(int(target.case), ROGUE)
    site.sandbox.settle()

    # The release must read these ends before they pass, however busy the machine is.
    margin, excepted = int(10 + 3 * seconds), estate.one(Case.EXPIRING, "vcenter")
    site.old(
        "allow", excepted.id, excepted.label(ROGUE), "--exact", "--for", f"{margin}s", "--reason", "brief"
    )
    excepted.add(ROGUE)
    expiry = time.time() + margin
    for target in estate[Case.EXPIRING]:
        target.declare([0, 1, EXPIRES], expires={1: expiry + YEAR, EXPIRES: expiry})
    site.publish(site.old)
    site.sandbox.settle()
    assert site.runs_the_release()
    site.deliver_queue(False)
    status = site.old("status")
    return SimpleNamespace(expiry=expiry, status=status, runs=site.old("history")["runs"])


def publish_first(site):
    for target in site.estate.targets:
        items = {
            Case.HELD: SIX,
            Case.APPROVED: SIX,
            Case.EXPIRING: [0, 1, EXPIRES],
            Case.BLOCKED: [0, 1, LEAVER],
        }.get(target.case, [0, 1])
        fields = {Case.OWNED: {"authoritative": False}, Case.OBSERVED: {"mode": "observe"}}
        target.add(*items, *[FOREIGN] * (target.case is Case.OWNED))
        target.declare(items, **fields.get(target.case, {}))
    for name, sim in site.estate.sims.items():
        site.old("login", name, stdin=json.dumps(sim.credential() | {"webhook_secret": sim.webhook_secret}))
    site.publish(site.old, codes=[DONE])
    site.sandbox.invoke("Webhook", {"pathParameters": {"connection": "warm-up"}})
    for name, sim in site.estate.sims.items():
        sim.webhook_url = f"{site.sandbox.stack.webhook_url}/hooks/{name}"


def publish_edits(site):
    """Gives the seconds that it took."""
    for case in Case.HELD, Case.APPROVED, Case.EDITED:
        for target in site.estate[case]:
            target.declare([0])
    began = time.time()
    site.publish(site.old)
    return time.time() - began


def add_controls(site):
    reports = by_target(site.old("status"))
    for case in Case.PAUSED, Case.APPROVED:
        site.old("pause", f"*/t{case:d}", "--reason", "maintenance")
    for target in site.estate[Case.APPROVED]:
        site.old("approve", reports[target.id]["plan_id"])
    for target in site.estate[Case.ALLOWED]:
        site.old("allow", target.id, target.label(ROGUE), "--exact", "--for", "2h", "--reason", "incident")
    site.old("block", "leaver", "--reason", "has left")


@pytest.fixture(scope="module")
def alerts(site, before):
    """Gives the alerts since the release's last pass."""
    with site.sandbox.inbox() as received:

        def all_received():
            texts = []
            while len(texts) < len(texts := received()):  # each call fetches ten more
                pass
            return texts

        yield all_received


def test_the_release_leaves_each_target_as_its_case_says(site, before):
    expected = {
        Case.OWNED: ("in_sync", [0, 1, FOREIGN]),
        Case.HELD: ("held", SIX),
        Case.PAUSED: ("paused", [0, 1, ROGUE]),
        Case.OBSERVED: ("drifted", [0, 1, ROGUE]),
        Case.EXPIRING: ("in_sync", [0, 1, EXPIRES]),
        Case.RESTRICTED: ("held", [0, 1, f"restriction {ROGUE}"]),
        Case.APPROVED: ("paused", SIX),
        Case.ALLOWED: ("in_sync", [0, 1, ROGUE]),
        Case.BLOCKED: ("in_sync", [0, 1]),
        Case.EDITED: ("in_sync", [0]),
    }
    reports, targets = by_target(before.status), site.estate.targets
    found = {target.id: (reports[target.id]["status"], target.items) for target in targets}
    excepted = {site.estate.one(Case.EXPIRING, "vcenter").id: ("in_sync", [0, 1, EXPIRES, ROGUE])}
    assert found == {target.id: expected[target.case] for target in targets} | excepted
    assert site.run_old("access").code == USAGE  # so it is the released command line


def test_the_update_writes_only_what_was_queued_or_fell_due_meanwhile(site, before, alerts):
    estate = site.estate
    drifted = [target for target in estate[Case.EDITED] if target.connection in WEBHOOK_CONNECTIONS]
    for target in drifted:
        target.add(ROGUE)
    assert wait_until(lambda: site.waiting() >= len(drifted))

    with site.changing(each(drifted, [0]) | each(estate[Case.EXPIRING], [0, 1])):
        site.update()
        time.sleep(max(0, before.expiry - time.time()))
        site.deliver_queue(True)
        site.sandbox.settle()
        site.tick()
    assert not site.runs_the_release()

    runs = site.new("history")["runs"][: -len(before.runs)]
    done = {
        (report["target"], change["cause"])
        for run in runs
        for report in run["targets"]
        for change in report["changes"]
        if change["done"]
    }
    assert done == {
        *((target.id, "drift") for target in drifted),
        *((target.id, "expired") for target in estate[Case.EXPIRING]),
        (estate.one(Case.EXPIRING, "vcenter").id, "allow_ended"),
    }
    assert "webhook" in {run["trigger"] for run in runs}


def test_a_full_pass_writes_nothing_and_the_watch_starts_without_an_alarm(site, before, alerts):
    with site.changing({}):
        site.new("reconcile", "--full")
    status = site.new("status")
    assert status["unreviewed"] == []
    assert [one["findings"] for one in status["connections"]] == [[]] * 5
    blind = {one["connection"] for one in status["connections"] if one["blind_spots"]}
    assert blind == {"cloud", "vcenter", "firewall", "harness"}  # so they do lack the newer privileges
    site.new("doctor", codes=[DONE])

    # Controls from just before the update are announced. A hold or drift that was told of is not told again.
    items = [line for text in alerts() for line in text.splitlines() if line.startswith("[")]
    assert items
    assert [line for line in items if " REPAIRED " not in line and "user/veteran" not in line] == []
    assert [text for text in alerts() if '"NewStateValue": "ALARM"' in text] == []


@pytest.mark.parametrize("command_line", ["old", "new"])
def test_status_and_history_are_whole(site, before, command_line):
    run, expected = getattr(site, command_line), standing(before.status)
    for target in site.estate[Case.EXPIRING]:
        del expected["expiries"][target.id, target.label(EXPIRES)]
    (brief,) = [id for id, control in expected["controls"].items() if control["reason"] == "brief"]
    del expected["controls"][brief]
    expected["targets"][site.estate.one(Case.EXPIRING, "vcenter").id]["kept"] = []
    assert lost(expected, standing(run("status"))) == []
    assert lost(before.runs, run("history")["runs"][-len(before.runs) :]) == []
    assert run("explain", before.runs[0]["run"])["run"] == before.runs[0]["run"]


def test_new_drift_is_repaired_also_on_a_held_target_and_the_block_still_binds(site):
    estate = site.estate
    with site.changing(each(estate[Case.HELD], SIX) | each(estate[Case.BLOCKED], [0, 1]), drift=1):
        for target in estate[Case.HELD]:
            target.add(ROGUE)
        for target in estate[Case.BLOCKED]:
            target.add(LEAVER)
        site.old("reconcile")


def test_the_released_publish_removes_what_the_release_owned_and_keeps_what_is_foreign(site):
    with site.changing(each(site.estate[Case.OWNED], [0, FOREIGN])):
        for target in site.estate[Case.OWNED]:
            target.declare([0], authoritative=False)
        site.publish(site.old)


def test_each_hold_is_approved_under_its_old_id(site, before):
    reports, held = by_target(before.status), site.estate[Case.HELD]
    with site.changing(each(held, [0])):
        for target in held:
            (site.old if target is held[0] else site.new)("approve", reports[target.id]["plan_id"])


def test_an_approval_from_before_is_used_when_its_pause_ends(site):
    with site.changing(each(site.estate[Case.APPROVED], [0])):
        site.old("resume", f"*/t{Case.APPROVED:d}")


def test_a_pause_an_exception_and_a_block_from_before_end(site):
    estate = site.estate
    with site.changing(each(estate[Case.PAUSED], [0, 1])):
        site.new("resume", f"*/t{Case.PAUSED:d}")
    with site.changing(each(estate[Case.ALLOWED], [0, 1])):
        for target in estate[Case.ALLOWED]:
            site.new("allow", target.id, target.label(ROGUE), "--end")
    with site.changing(each(estate[Case.BLOCKED], [0, 1, LEAVER])):
        site.new("unblock", "leaver")


def test_a_run_of_the_release_is_undone(site, before):
    edited = [target for target in site.estate[Case.EDITED] if target.connection == "vcenter"]
    (run,) = [run for run in before.runs if run["undoable"] and edited[0].id in by_target(run)]
    with site.changing(each(edited, [0, 1])):
        site.new("undo", run["run"])


def test_the_released_command_line_pauses(site):
    site.old("pause", f"*/t{Case.PAUSED:d}", "--reason", "again")
    for target in site.estate[Case.PAUSED]:
        target.add(ROGUE)
    with site.changing({}):
        answer = site.new("reconcile", "--full")
    assert answer["unreviewed"] == []  # after all that both versions have written
    assert {by_target(answer)[target.id]["status"] for target in site.estate[Case.PAUSED]} == {"paused"}


def test_the_watch_sees_a_new_admin_and_the_released_command_line_is_not_put_out(site):
    for path in "DC1/vm/Test", "DC1/datastore/ssd":
        site.estate.sims["vcenter"].grant(path, "CORP\\mallory", "Admin")
    first, second = site.new("reconcile", "vcenter", "--full")["unreviewed"]
    site.new("acknowledge", first["id"], "--reason", "agreed")
    assert site.new("status")["unreviewed"] == [second]
    assert lost(standing(site.old("status")), standing(site.new("status"))) == []
    # It leaves out the records that tell only of controls or of the watch.
    about_targets = [run for run in site.new("history")["runs"] if run["targets"]]
    assert lost(site.old("history")["runs"], about_targets) == []


def test_no_pass_has_failed_and_no_message_was_dropped(site):
    logs = site.sandbox.logs()
    assert '"message":"handled"' in logs
    assert [line for line in logs.splitlines() if '"level":"ERROR"' in line] == []
    assert site.waiting("DeadLetterQueueUrl") == 0


# The way back, with an estate that has come to use what the release does not know.


@pytest.fixture(scope="module")
def newer(site):
    """Publishes a team, an `owner`, a new kind and a new setting, and makes a hold and an exception."""
    estate, desired = site.estate, site.estate.folder / "desired"
    with_team, with_owner = estate.one(Case.ALLOWED, "vcenter"), estate.one(Case.ALLOWED, "harness")
    members = [{"vcenter": with_team.label(item)} for item in (0, 1)]
    (desired / "teams.json").write_text(json.dumps({"kind": "team", "name": "ops", "members": members}))
    with_team.declare([], permissions=[{"team": "ops", "role": ROLE}])
    with_owner.declare([0, 1], owner="platform-team")
    shutil.copy(ASSETS / "examples/estate/desired/spacelift/run-approver.yaml", desired / "spacelift")
    estate.settings["connections"]["firewall"]["watch"] = "all"
    estate.write_settings()
    emptied, excepted = estate.one(Case.APPROVED, "cloud"), estate.one(Case.ALLOWED, "cloud")
    emptied.declare([])
    with site.changing({excepted: [0, 1, ROGUE]}):
        site.new(
            "allow", excepted.id, excepted.label(ROGUE), "--exact", "--for", "2h", "--reason", "incident"
        )
        excepted.add(ROGUE)
        site.publish(site.new)
    # The release takes the new kind's document for deleted, and holds what a catch-all then finds unless a
    # sweep began after that target last changed. It compares whole seconds.
    with site.changing({}):
        time.sleep(1)
        site.sandbox.run_schedule("spacelift", sweep=True)
    status = site.new("status")
    assert by_target(status)[emptied.id]["status"] == "held"
    return SimpleNamespace(targets=[with_team.id, with_owner.id], status=status)


def test_going_back_with_a_new_setting_stops_every_write(site, newer):
    with site.changing({}):
        site.update(RELEASED)
        findings = site.old("reconcile", codes=[FAILED])["findings"]
    codes = {name: [finding["code"] for finding in found] for name, found in findings.items()}
    assert codes == {name: ["invalid_settings"] for name in site.estate.sims}


def test_without_it_the_release_keeps_holds_and_controls_and_refuses_only_the_newer_documents(site, newer):
    del site.estate.settings["connections"]["firewall"]["watch"]
    site.estate.write_settings()
    drifted, catch_all = site.estate[Case.HELD], site.estate.one(Case.HELD, "spacelift")
    # A catch-all removes nothing while a document of its connection is invalid.
    with site.changing(each(drifted, [0]) | {catch_all: [0, ROGUE]}, drift=1):
        for target in drifted:
            target.add(ROGUE)
        site.publish(site.new, codes=[FAILED])
    assert site.runs_the_release()

    reports = by_target(site.old("status", codes=[FAILED]))
    invalid = {id for id, report in reports.items() if report["status"] == "invalid"}
    assert invalid == {*newer.targets, "spacelift/file/desired/spacelift/run-approver.yaml"}
    expected = standing(newer.status)
    for id in list(expected["targets"]):
        if id in newer.targets or id.startswith(("spacelift/role/", "spacelift/space/")):
            del expected["targets"][id]
    assert lost(expected, standing(site.new("status", codes=[FAILED]))) == []


def test_a_second_upgrade_has_everything_again_but_the_open_change(site, newer):
    with site.changing({site.estate.one(Case.HELD, "spacelift"): [0]}):  # the catch-all removes again
        site.update()
        site.new("reconcile", "--full")
    status = site.new("status")
    assert lost(standing(newer.status), standing(status)) == []
    assert (len(newer.status["unreviewed"]), status["unreviewed"]) == (1, [])
