"""Work grows with the change, and not with the estate. These count; benchmarks/ has the ratios."""

import pytest

from grantkeeper.engine import run_index
from grantkeeper.engine.catalog import code_version, endpoints, parsed_settings
from grantkeeper.engine.catalog.cache import CatalogCache
from grantkeeper.engine.catalog.contents import Catalog
from grantkeeper.engine.catalog.snapshot import NoSnapshot
from grantkeeper.engine.messages import ESTATE, new_id
from grantkeeper.engine.records import run_key
from grantkeeper.model.text import format_time
from grantkeeper.operations.history import read_history
from tests.support.slow_platform import SlowPlatform
from tests.support.world import Outage

TARGETS = 60


def publish_additions(site, edit=lambda documents: None):
    """One addition on each target of a slow platform. Returns after the first slice."""
    site.manage([1], targets=TARGETS)
    SlowPlatform(site)
    documents = [site.document(target, [1, 2]) for target in range(TARGETS)]
    edit(documents)
    site.world.upload({f"t{target}.json": one for target, one in enumerate(documents)})
    site.world.step()
    return site.world.connection_state().backlog


def test_a_slice_of_a_bulk_publish_plans_little_more_than_it_can_write(site):
    backlog, world = publish_additions(site), site.world
    assert len(backlog) > TARGETS / 2
    last = next(target for target, id in site.ids.items() if id == backlog[-1])
    world.counts.clear()
    while not world.counts["Repairs"]:
        assert world.step()
    echoes = TARGETS - len(backlog)  # of the first slice's writes
    assert world.counts["TargetsRead"] - echoes <= 1.5 * world.counts["Repairs"] < len(backlog)
    assert site.items(last) == [1]
    world.drain()
    assert all(site.items(target) == [1, 2] for target in range(TARGETS))
    assert world.connection_state().backlog == []


def test_rogue_access_on_a_target_in_the_backlog_does_not_wait_for_its_turn(site):
    backlog, world = publish_additions(site), site.world
    last, before_it = (next(t for t, id in site.ids.items() if id == backlog[place]) for place in (-1, -2))
    site.rig.add(last, 7)
    world.receive_webhooks()
    while 7 in site.items(last):
        assert world.step()
    assert site.items(before_it) == [1]


def test_a_target_with_a_grant_that_soon_expires_is_kept_out_of_the_backlog(folders):
    def expire(documents):
        for document in documents[::2]:
            document["permissions"][1]["expires"] = format_time(folders.clock.now() + 200)

    backlog = publish_additions(folders, expire)
    assert backlog
    assert set(backlog) <= {folders.ids[target] for target in range(1, TARGETS, 2)}


@pytest.fixture
def parses(site, monkeypatch):
    """Three connections, and the settings that their passes parse."""
    for name in "de":
        site.world.connect(name, site.sim, tenant_label=name, watch="off")
    site.manage([1])
    seen, load = [], parsed_settings.load_settings
    monkeypatch.setattr(parsed_settings, "load_settings", lambda data: seen.append(data) or load(data))
    return seen


def test_no_connection_parses_an_edit_of_the_settings(site, parses):
    site.world.configure(mode="observe")
    assert (site.report().mode, parses) == ("observe", [])


def catalog_of(world):
    return CatalogCache(world.bucket, world.connection).load(Catalog, world.connection_state().catalog)


def test_a_catalog_keeps_nothing_of_the_other_connections(site, parses):
    catalog = catalog_of(site.world)
    assert (list(catalog.estate.connections), catalog.shared_connections) == (["c"], [])
    assert (sorted(catalog.endpoints(site.world.bucket)), parses) == (["c", "d", "e"], [])


@pytest.mark.parametrize("stored", [None, b"{", b'{"by_name": {"c": "elsewhere"}}'])
def test_lost_endpoints_come_from_the_file_but_never_from_a_newer_one(site, parses, stored):
    world, catalog = site.world, catalog_of(site.world)
    key = endpoints.endpoints_key(catalog.endpoints_id)
    world.bucket.put(key, stored) if stored else world.bucket.delete(key)
    assert sorted(catalog.endpoints(world.bucket)) == ["c", "d", "e"]
    endpoints.stored_endpoints.cache_clear()
    del world.settings["connections"]["e"]
    world.configure()
    with pytest.raises(NoSnapshot):
        catalog.endpoints(world.bucket)


@pytest.mark.parametrize("copy", ["older", "damaged"])
def test_a_pass_that_comes_before_the_settings_check_reads_the_file_itself(site, parses, copy):
    world = site.world
    if copy == "damaged":
        world.bucket.put(parsed_settings.settings_key(world.connection), b"{")
    world.bucket.on_change = lambda key: None
    world.configure(mode="observe")
    site.rig.add(0, 7)
    world.deliver_events()
    assert (site.items(), len(parses)) == ([1, 7], 1)


def test_an_upgrade_does_not_believe_the_settings_as_older_code_parsed_them(site, parses, monkeypatch):
    world, key = site.world, parsed_settings.settings_key(site.world.connection)
    world.bucket.put(key, world.bucket.get(key).data.replace(b"enforce", b"observe"))
    monkeypatch.setattr(code_version, "_digest", lambda kinds: "newer")
    site.rig.add(0, 7)
    world.deliver_events()
    assert (site.items(), len(parses)) == ([1], 1)


@pytest.fixture
def quiet_runs(site, monkeypatch):
    """200 settled runs, for several pages of the index. Returns the ids of target 0's four, newest first."""
    monkeypatch.setattr(run_index, "RUNS_A_PAGE", 50)
    site.manage([1], targets=2)
    first, ids = site.world.runs[0], []
    site.world.bucket.delete(run_key(first.run))
    for number in range(200):
        site.clock.sleep(1)
        run, report = new_id(site.clock.now()), first.targets[number % 50 != 0]
        store(site, first.model_copy(update={"run": run, "targets": [report]}))
        ids += [run] if report.target == site.full_id(0) else []
    return ids[::-1]


def store(site, record):
    site.world.bucket.put(run_key(record.run), record.model_dump_json().encode())


def history(site, **options):
    """The runs that it finds for target 0, and how many records it reads."""
    bucket, keys = site.world.bucket, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            bucket, "get", lambda key, *a, get=bucket.get, **k: keys.append(key) or get(key, *a, **k)
        )
        found = read_history(site.client, site.full_id(0), **options)
    return [record.run for record in found], sum(key.startswith("runs/") for key in keys)


def test_history_reads_only_a_targets_own_records_once_they_are_indexed(site, quiet_runs):
    assert history(site) == (quiet_runs, 200)
    site.world.advance(900)
    assert len(site.world.connection_state(ESTATE).index_pages) == 4
    assert history(site) == (quiet_runs, 4)
    assert history(site, limit=2) == (quiet_runs[:2], 2)


def test_the_index_hides_no_record(site, quiet_runs):
    world = site.world
    own, other = world.runs[0], world.runs[1]
    store(site, other.model_copy(update={"finished": None}))
    store(site, notice := world.runs[2].model_copy(update={"resolved": ["unavailable"]}))
    world.advance(900)
    store(site, other.model_copy(update={"targets": own.targets}))  # it finished late
    store(site, late := own.model_copy(update={"run": own.run[:10] + "Z" * 16}))  # from a slow clock
    expected = sorted([*quiet_runs, other.run, notice.run, late.run], reverse=True)
    assert history(site) == (expected, len(expected))
    world.bucket.versions = {
        key: blob for key, blob in world.bucket.versions.items() if "runs-" not in key[0]
    }
    assert history(site) == (expected, 201)


def test_indexing_goes_on_after_an_outage_and_drops_the_pages_of_expired_runs(site, quiet_runs):
    world = site.world

    def fail(name, call):
        result = call()
        if name == "bucket.get" and result and b'"trigger"' in result.data and not failed:
            failed.append(name)
            raise Outage
        return result

    failed, world.watch = [], fail
    world.advance(1200)
    assert (failed, world.counts["Errors"]) == (["bucket.get"], 0)
    assert history(site) == (quiet_runs, 4)
    runs = world.runs
    for record in runs[:120]:
        world.bucket.delete(run_key(record.run))
    store(site, runs[-1].model_copy(update={"run": new_id(site.clock.now())}))
    world.advance(900)
    pages = [key for key in world.bucket.objects if key.startswith(f"state/{ESTATE}/runs-")]
    assert len(pages) == len(world.connection_state(ESTATE).index_pages) == 3
