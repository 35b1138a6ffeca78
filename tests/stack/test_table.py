"""The table and bucket ports on the local AWS."""

import math
import multiprocessing
import random

import pytest
from botocore.awsrequest import AWSResponse

from grantkeeper.aws.items import UnreadableState, key
from grantkeeper.aws.stack import Stack
from grantkeeper.aws.states import OVERFLOW_PREFIX
from grantkeeper.engine.controls import Control, ControlType
from grantkeeper.engine.ports import LOST_STATE, AlreadyExists, Changed, LeaseLost, ScheduleEntry
from tests.stack.helpers import count_calls, lose_first_replies

RACERS, ROUNDS = 16, 12


@pytest.fixture
def stack(bare):
    """With clients of its own, which a test may tamper with."""
    return Stack(bare.local.clients(), bare.stack.name, bare.stack.outputs)


@pytest.fixture
def table(stack):
    return stack.table


@pytest.fixture
def lease(table, request):
    return table.take(request.node.name, "first", now=0, until=100)


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def control(id, type=ControlType.ALLOW, **fields):
    return Control(id=id, type=type, by="alice", at=1, reason="test", **fields)


def test_a_lease_excludes_others_until_it_runs_out(table, lease):
    assert table.take(lease.connection, "second", now=99, until=200) is None
    table.renew(lease, 150)
    assert table.take(lease.connection, "second", now=149, until=200) is None
    assert table.take(lease.connection, "second", now=150, until=200).counter > lease.counter


def test_a_holder_that_lost_the_lease_writes_nothing(table, lease):
    winner = table.take(lease.connection, "second", now=101, until=200)
    kept = {"small": b"kept", "large": noise(400_000)}
    table.save(winner, kept, b"kept")
    for attempt in (
        lambda: table.confirm(lease),
        lambda: table.renew(lease, 999),
        lambda: table.save(lease, {"small": b"lost", "large": noise(400_000, 1), "new": b"lost"}),
        lambda: table.save(lease, {"small": None}, b"lost"),
        lambda: table.release(lease, b"lost", ScheduleEntry(5, 5)),
        lambda: table.retire(lease),
    ):
        with pytest.raises(LeaseLost):
            attempt()
    assert table.target_states(lease.connection) == kept
    assert table.connection_state(lease.connection) == b"kept"
    assert table.take(lease.connection, "third", now=199, until=300) is None


def _race(local, outputs, racer, barrier, results):
    table = Stack(local.clients(), "grantkeeper", outputs).table
    won = []
    for turn in range(ROUNDS):
        barrier.wait(60)
        lease = table.take("raced", f"{racer}/{turn}", now=0, until=100)
        barrier.wait(60)  # the winner holds on until all have tried
        if lease:
            won.append((turn, lease.counter))
            table.release(lease, str(int(lease.state or 0) + 1).encode())
    results.put(won)


def test_sixteen_processes_never_hold_one_lease_together(bare, table):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "tests.stack.preloaded"])
    barrier, results = context.Barrier(RACERS), context.Queue()
    racers = [
        context.Process(target=_race, args=(bare.local, bare.stack.outputs, n, barrier, results), daemon=True)
        for n in range(RACERS)
    ]
    for racer in racers:
        racer.start()
    wins = sorted(win for _ in racers for win in results.get(timeout=120))
    assert wins == [(turn, turn + 1) for turn in range(ROUNDS)]
    assert table.connection_state("raced") == str(ROUNDS).encode()


def test_requests_repeated_after_a_lost_reply_take_effect_once(stack, table):
    lose_first_replies(stack.aws.dynamodb)
    lose_first_replies(stack.aws.s3)
    revision = table.controls().revision
    lease = table.take("repeated", "me", now=0, until=100)
    table.save(lease, {"a": b"1"}, b"state")
    table.put_controls([control("repeated", subject="repeated")])
    assert table.confirm(lease) == revision + 1
    table.release(lease, b"done", ScheduleEntry(1, 2))
    table.retire(table.take("repeated", "me again", now=0, until=100))
    assert "repeated" not in table.schedule()
    assert stack.bucket.put("state/once", b"1", only_if_absent=True) == stack.bucket.version("state/once")
    with pytest.raises(AlreadyExists):
        stack.bucket.put("state/once", b"1", only_if_absent=True)


def test_a_write_or_a_deletion_can_depend_on_the_etag(stack):
    bucket, name = stack.bucket, "state/conditional"
    bucket.put(name, b"1")
    first = bucket.etag(name)
    bucket.put(name, b"2", if_match=first)
    with pytest.raises(Changed):
        bucket.put(name, b"3", if_match=first)
    with pytest.raises(Changed):
        bucket.delete(name, if_match=first)
    bucket.delete(name, if_match=bucket.etag(name))
    with pytest.raises(Changed):
        bucket.put(name, b"4", if_match=first)


def test_conflicts_and_keys_left_over_are_tried_again(stack, table, lease):
    left_over = {table.name: {"Keys": [key("connections", lease.connection)]}}
    replies = {
        "BatchGetItem": (200, {"Responses": {}, "UnprocessedKeys": left_over}),
        "TransactWriteItems": (400, {"Error": {}, "CancellationReasons": [{"Code": "TransactionConflict"}]}),
    }

    def interfere(model, **_):
        status, reply = replies.pop(model.name, (None, None))
        return status and (AWSResponse("", status, {}, None), reply)

    stack.aws.dynamodb.meta.events.register("before-call", interfere)
    table.save(lease, {}, b"state")
    assert table.connection_state(lease.connection) == b"state"
    assert not replies


def test_each_step_of_a_repair_is_one_call(stack, table):
    calls = count_calls(stack.aws.dynamodb)
    lease = table.take("counted", "me", now=0, until=100)
    table.controls()
    table.target_states("counted", ["role/a"])
    table.save(lease, {"role/a": b"{}"}, b"{}")
    table.confirm(lease)
    table.release(lease, b"{}", ScheduleEntry(1, 2))
    assert len(calls) == 6


def test_messages_missed_during_a_pass_outlast_its_release(table):
    table.note_missed("busy")
    assert table.schedule()["busy"] == ScheduleEntry(0, 0, missed=1)
    lease = table.take("busy", "me", now=0, until=100)
    table.note_missed("busy")
    table.release(lease, b"{}", ScheduleEntry(12.5, math.inf))
    assert table.schedule()["busy"] == ScheduleEntry(12.5, math.inf, missed=1)
    table.release(table.take("busy", "me again", now=0, until=100))
    assert table.schedule()["busy"].missed == 1


def test_any_id_can_name_a_target(table, lease):
    states = dict.fromkeys(("", "entity/", "a#b\0\n", "é" * 5000, "\ud800"), b"{}")
    table.save(lease, states)
    assert table.target_states(lease.connection) == states
    assert table.target_states(lease.connection, [*states, *states, "absent"]) == states
    assert table.target_states(lease.connection, []) == {}


@pytest.mark.parametrize(("count", "size"), [(250, 10), (16, 290_000)])
def test_a_save_may_outgrow_one_transaction(table, lease, count, size):
    states = {f"role/{n}": noise(size, n) for n in range(count)}
    table.save(lease, states, b"state")
    assert table.target_states(lease.connection, list(states)) == states
    assert table.target_states(lease.connection) == states
    table.retire(lease)
    assert table.target_states(lease.connection) == {}
    assert table.connection_state(lease.connection) is None


def test_a_state_that_outgrows_an_item_lies_in_the_bucket_while_it_is_needed(stack, table, lease):
    def objects():
        return {name for name, _ in stack.bucket.list(OVERFLOW_PREFIX)}

    before = objects()
    table.save(lease, {"compresses": b"x" * 2_000_000})
    assert objects() == before
    for seed in (1, 2):
        table.save(lease, {"big": noise(500_000, seed)}, noise(600_000, seed))
        assert table.target_states(lease.connection, ["big"]) == {"big": noise(500_000, seed)}
        assert len(objects() - before) == 2
    table.release(lease)
    lease = table.take(lease.connection, "second", now=0, until=100)
    assert lease.state == noise(600_000, 2)
    table.save(lease, {"big": None}, b"small")
    assert objects() == before


def test_state_that_cannot_be_read_is_never_taken_for_absent(stack, table, lease):
    before = dict(stack.bucket.list(OVERFLOW_PREFIX))
    table.save(lease, {"big": noise(500_000)})
    (name,) = dict(stack.bucket.list(OVERFLOW_PREFIX)).keys() - before.keys()
    stack.aws.s3.delete_object(Bucket=stack.bucket.name, Key=name, VersionId=stack.bucket.version(name))
    assert table.target_states(lease.connection) == {"big": LOST_STATE}
    stack.aws.dynamodb.put_item(TableName=table.name, Item=key("targets#later", "a") | {"format": {"N": "2"}})
    with pytest.raises(UnreadableState, match="newer"):
        table.target_states("later")


def test_controls_replace_their_slot_and_stay_in_the_log(stack, table):
    before = table.controls()
    many = [control(f"log-{n:03}", subject=f"entry {n // 2}", until=1000) for n in range(120)]
    pause = control("log-pause", ControlType.PAUSE)
    table.put_controls([*many, pause])
    after = table.controls()
    assert after.revision > before.revision
    assert {c.id for c in after.current} - {c.id for c in before.current} == {
        c.id for c in [*many[1::2], pause]
    }
    assert [c for c in table.control_log() if c.id.startswith("log-")] == [*many, pause]

    def item(partition, sort):
        return stack.aws.dynamodb.get_item(TableName=table.name, Key=key(partition, sort))["Item"]

    assert item("controls", many[0].slot)["expires_at"] == {"N": str(1000 + 30 * 86_400)}
    assert "expires_at" not in item("controls", pause.slot)
    assert "expires_at" not in item("control-log", many[0].id)


def test_the_bucket_reads_versions_and_parts(stack):
    bucket = stack.bucket
    first = bucket.put("state/b/1", b"first")
    bucket.put("state/b/1", b"second")
    bucket.put("state/b/2", b"")
    assert bucket.get("state/b/1", limit=3).data == b"sec"
    assert bucket.get("state/b/2", limit=3).data == b""
    assert list(bucket.list("state/b/", after="state/b/1")) == [("state/b/2", bucket.etag("state/b/2"))]
    bucket.put("state/b/deep/3", b"")
    assert list(dict(bucket.list("state/b/", shallow=True))) == ["state/b/1", "state/b/2"]
    bucket.delete("state/b/1")
    assert (bucket.get("state/b/1"), bucket.etag("state/b/1")) == (None, None)
    assert bucket.get("state/b/1", first).data == b"first"


def test_a_lease_that_outlasts_any_function_is_not_believed(table):
    assert table.take("ahead", "wrong clock", 86_400, 86_520)
    assert table.take("ahead", "right clock", 0, 120)
    assert table.take("ahead", "third", 1, 121) is None
