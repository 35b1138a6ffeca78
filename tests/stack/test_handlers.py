"""The deployed functions, under their own roles."""

import base64
import json
import os
import subprocess
import sys
import time

import httpx
import pytest

from grantkeeper.engine.messages import ESTATE, Message, Trigger
from grantkeeper.engine.ports import ScheduleEntry
from grantkeeper.hooks.receive import MAX_BODY_BYTES
from grantkeeper_sandbox.deploy import ASSETS
from grantkeeper_sandbox.local_aws import wait_until
from tests.stack.helpers import drain

SECRET = "sandbox-webhook-secret"
BEARER = {"authorization": f"Bearer {SECRET}"}
WEBHOOKS = sorted(path.stem for path in (ASSETS / "events").glob("webhook-*.json"))


def sample(name):
    return json.loads((ASSETS / "events" / f"{name}.json").read_text())


@pytest.fixture
def queued(bare):
    """Gives what has been queued since it was last asked."""

    def take():
        return drain(bare.stack.aws, bare.stack.queue.url)

    take()
    return take


@pytest.mark.parametrize("name", WEBHOOKS)
def test_each_sample_delivery_is_queued_each_time_it_comes(bare, queued, name):
    event = sample(name)
    connection = event["pathParameters"]["connection"]
    scheme = "cloudstack" if connection == "cloud" else name.removeprefix("webhook-")
    bare.stack.secrets.store_webhook_secret(connection, scheme, SECRET)
    encoded = event | {"body": base64.b64encode(event["body"].encode()).decode(), "isBase64Encoded": True}
    assert [bare.invoke("Webhook", form)["statusCode"] for form in (event, encoded)] == [200, 200]
    first, second = queued()
    assert (first["connection"], first["trigger"], first["hint"]) == (connection, "webhook", second["hint"])


def test_refused_deliveries_queue_nothing_and_leak_nothing(bare, queued):
    bare.stack.secrets.store_webhook_secret("strict", "cloudstack", SECRET)

    def post(connection, headers, body=b"{}"):
        url = f"{bare.stack.webhook_url}/hooks/{connection}"
        reply = httpx.post(url, content=body, headers=headers, trust_env=False, timeout=60)
        return reply.status_code, reply.text

    unsigned = post("strict", {})
    assert unsigned[0] == 401
    assert post("strict", {"x-cs-signature": "wrong"}) == unsigned
    assert post("unknown", BEARER) == unsigned
    assert post("not%20a%20name", BEARER) == unsigned
    assert post("strict", BEARER, b" " * (MAX_BODY_BYTES + 1))[0] == 413
    assert post("strict", BEARER, b'{"targets": ["another/role/a"]}')[0] == 400
    assert post("strict", BEARER, b"\xff\xfe{")[0] == 400
    assert queued() == []
    assert post("strict", BEARER)[0] == 200
    assert len(queued()) == 1
    log = bare.logs("Webhook")
    assert "WebhooksRefused" in log
    assert SECRET not in log


@pytest.mark.parametrize(
    ("name", "connection"), [("s3-document", "cloud"), ("s3-settings", ESTATE), ("s3-publish-ended", ESTATE)]
)
def test_each_sample_change_is_queued_for_whom_it_concerns(bare, queued, name, connection):
    bare.invoke("Dispatch", sample(name))
    assert [(one["connection"], one["trigger"]) for one in queued()] == [(connection, "documents")]


def test_only_the_estate_and_the_end_of_a_publish_trigger_work(bare, queued):
    bucket = bare.stack.bucket
    for prefix in ("runs", "state", "coverage", "replies", "proposals"):
        bucket.put(f"{prefix}/x.json", b"{}")
    bucket.put("publish/last.json", b"{}")

    def put(key):
        bucket.put(key, b"{}")

    def put_and_delete(key):  # the local AWS raises no event for deleting what is absent
        put(key)
        bucket.delete(key)

    seen = []
    for act, key, woken in (
        (put, "grantkeeper.yaml", ESTATE),
        (put, "desired/a/b/c.yaml", "a"),
        (put, "certs/corp.pem", ESTATE),
        (put, "desired/teams.yaml", ESTATE),
        (bucket.delete, "desired/a/b/c.yaml", "a"),
        (put_and_delete, "publish/in-progress.json", ESTATE),
    ):
        time.sleep(1 - time.time() % 1)  # changes within a second are one message, an earlier test's too
        expected = [*(one["connection"] for one in seen), woken]
        act(key)
        wait_until(lambda expected=expected: seen.extend(queued()) or len(seen) >= len(expected), 60)
        assert [one["connection"] for one in seen] == expected


def test_a_publish_wakes_nobody_until_it_ends_and_the_queue_merges_a_second_of_changes(bare, queued):
    event = sample("s3-document")
    bare.stack.bucket.put("publish/in-progress.json", b"{}")
    assert bare.invoke("Dispatch", event) == {"queued": []}
    bare.stack.bucket.delete("publish/in-progress.json")
    assert wait_until(queued, 60)

    for _ in range(3):
        bare.stack.queue.send(Message("merged", Trigger.DOCUMENTS, 1000.0))
    assert [one["connection"] for one in queued()] == ["merged"]


def test_the_schedule_queues_what_is_due_and_counts_what_is_stale(bare, queued):
    table, later = bare.stack.table, time.time() + 3600
    standings = {
        "due": ScheduleEntry(1, later),
        "missed": ScheduleEntry(later, later),
        "stale": ScheduleEntry(later, 1, unreviewed=2),
    }
    for name, standing in standings.items():
        table.release(table.take(name, "me", 0, 1), b"{}", standing)
    table.note_missed("missed")
    bare.invoke("Dispatch", sample("schedule"))
    messages = queued()
    assert {one["trigger"] for one in messages} == {"schedule"}
    assert {one["connection"] for one in messages} & {ESTATE, *standings} == {ESTATE, "due", "missed"}
    lines = bare.logs("Dispatch").splitlines()
    metrics = json.loads(next(line for line in reversed(lines) if "StaleConnections" in line))
    assert metrics["StaleConnections"] == [sum(one.stale_at < later for one in table.schedule().values())]
    assert metrics["UnreviewedChanges"] == [2]


def test_the_sample_message_leads_to_a_repair(sandbox):
    cloud = sandbox.simulators["cloud"]
    sandbox.settle()
    declared = cloud.rules("operators")
    cloud.flip_rule("operators", "deleteVolume", "allow")  # raises no event
    assert sandbox.invoke("Reconcile", sample("queue"))["Repairs"] == 1
    assert cloud.rules("operators") == declared


def test_a_message_whose_work_could_not_be_recorded_soon_comes_back(bare, queued):
    aws, url = bare.stack.aws, bare.stack.queue.url
    role = {"RoleName": bare.resource("ReconcileRole"), "PolicyName": "outage"}
    outage = {
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Deny", "Action": "dynamodb:*", "Resource": "*"}],
    }
    bare.stack.queue.send(Message("outage", Trigger.WEBHOOK))
    (message,) = aws.sqs.receive_message(QueueUrl=url)["Messages"]
    # A count of 0 makes the delay 0, so that the test need not wait.
    record = {"body": message["Body"], "receiptHandle": message["ReceiptHandle"], "messageId": "m"}
    record["attributes"] = {"ApproximateReceiveCount": "0"}
    aws.client("iam").put_role_policy(**role, PolicyDocument=json.dumps(outage))
    try:
        reply = bare.invoke("Reconcile", {"Records": [record]})
        assert reply == {"Errors": 1, "batchItemFailures": [{"itemIdentifier": "m"}]}
    finally:
        aws.client("iam").delete_role_policy(**role)
    assert [one["connection"] for one in queued()] == ["outage"]
    # Lambda counts no error for this, so PassErrorsAlarm has to see one.
    metrics = json.loads(
        next(line for line in reversed(bare.logs("Reconcile").splitlines()) if "_aws" in line)
    )
    assert metrics["_aws"]["CloudWatchMetrics"][0]["Namespace"] == "Grantkeeper"
    assert (metrics["Errors"], metrics["service"]) == ([1], bare.stack.name)


def start(function, then="", **environment):
    command = [sys.executable, "-c", f"import sys, app; {then}"]
    folder = ASSETS / "functions" / function
    return subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize("function", ["webhook", "dispatch"])
def test_the_small_functions_load_no_heavy_library(function):
    names = dict.fromkeys(("STACK_NAME", "QUEUE_URL", "TABLE_NAME", "BUCKET_NAME"), "x")
    modules = set(start(function, "print(*sys.modules)", **names).stdout.split())
    assert "app" in modules
    assert not modules & {"httpx", "pydantic", "yaml"}


def test_the_reconcile_function_starts_without_the_parser():
    names = dict.fromkeys(("STACK_NAME", "QUEUE_URL", "TABLE_NAME", "BUCKET_NAME", "TOPIC_ARN"), "x")
    modules = start("reconcile", "print(*sys.modules)", **names).stdout.split()
    assert ("app" in modules, "yaml" in modules) == (True, False)
    assert "grantkeeper.estate.source" not in modules


def test_a_function_without_its_environment_does_not_start():
    assert "QUEUE_URL is not set" in start("webhook").stderr
