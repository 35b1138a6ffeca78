"""What has been added to format 1 since the first release opens whole too. The samples are never edited."""

import gzip
import json
from importlib import import_module
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from grantkeeper.engine import bindings, records, run_index
from grantkeeper.engine.catalog.cache import CatalogCache
from grantkeeper.engine.controls import Control, Controls
from grantkeeper.engine.messages import Message
from grantkeeper.engine.state import WatchState
from grantkeeper.engine.watch.baselines import Baselines, WatchBaseline
from grantkeeper.estate.folder import load_estate
from grantkeeper.estate.settings_json import dump_settings
from grantkeeper.platforms.registry import load_platform
from tests.compatibility.test_frozen import FORMATS, lost
from tests.support.memory import FakeClock, MemoryBucket
from tests.support.world import World

FROZEN = Path(__file__).parent / "format-1-additions"
MODELS = FORMATS | {"published": records.PinnedPublish, "message": Message}


def sample(name):
    return json.loads((FROZEN / f"{name}.json").read_text())


def reopened(model, stored):
    adapter = TypeAdapter(model)
    return adapter.dump_python(adapter.validate_json(json.dumps(stored)), mode="json") | {"format": 1}


def restored(prefix):
    """A bucket with the frozen objects under `prefix`, and by key their versions and their JSON."""
    bucket, objects = MemoryBucket(), {}
    for key, stored in sample("bucket").items():
        if key.startswith(prefix):
            data = json.dumps(stored).encode()
            objects[key] = bucket.put(key, gzip.compress(data) if key.endswith(".gz") else data), stored
    assert objects
    return bucket, objects


def meaning_of(folder):
    """The settings, and each target's document with its teams and lists expanded."""
    estate = load_estate(folder)
    assert estate.errors == []
    return {
        "settings": json.loads(dump_settings(estate.settings)),
        "documents": {
            f"{connection}/{target}": declared.document.model_dump(mode="json", exclude_unset=True)
            for connection, documents in estate.documents.items()
            for target, declared in documents.items()
        },
    }


def first_baselines(platform):
    """By watcher, of the platform's seeded simulator."""
    clock = FakeClock()
    with import_module(f"grantkeeper_sandbox.routes.{platform}").seeded(clock=clock) as sim:
        world = World(sim, clock, watch="all")
        world.drop_events()
        world.advance(120)
    cache, versions = CatalogCache(world.bucket, world.connection), world.connection_state().watch.baselines
    return {name: cache.load(WatchBaseline, version, f"watch/{name}") for name, version in versions.items()}


@pytest.mark.parametrize("name", sample("records"))
def test_records_with_newer_fields_open_whole(name):
    stored = sample("records")[name]
    assert lost(stored, [reopened(MODELS[name], one) for one in stored]) == []


def test_teams_lists_and_newer_kinds_and_settings_mean_the_same():
    assert lost(sample("estate-meaning"), meaning_of(FROZEN / "estate")) == []


def test_the_watch_finds_its_baselines_whole():
    bucket, objects = restored("state/c/watch/")
    watchers = {watcher.name: watcher for watcher in load_platform("vsphere").watchers}
    for key, (version, stored) in objects.items():
        name = Path(key).name.removesuffix(".json.gz")
        baselines = Baselines(CatalogCache(bucket, "c"), WatchState(baselines={name: version}))
        opened = baselines.of(watchers[name])
        assert baselines.lost == []
        if watchers[name].version == stored["version"]:  # otherwise it is taken anew, on purpose
            assert lost(stored, opened.model_dump(mode="json")) == []


@pytest.mark.parametrize("platform", sample("facts"))
def test_a_fact_keeps_its_key_and_digest_unless_its_watcher_has_a_new_version(platform):
    """Otherwise an upgrade would raise an alarm for each such fact."""
    baselines = first_baselines(platform)
    for name, stored in sample("facts")[platform].items():
        if baselines[name].version == stored["version"]:
            parts = baselines[name].parts.items()
            digests = {part: {key: seen.digest for key, seen in facts.items()} for part, facts in parts}
            assert lost(stored["parts"], digests, name) == []


def test_the_index_of_runs_is_found_and_still_excuses_the_same_runs():
    bucket, objects = restored("state/.estate/runs-")
    ((version, page),) = objects.values()
    outlines = []
    assert list(run_index.skipping(bucket, {min(page["runs"]): version}, page["runs"], outlines.append)) == []
    assert lost(list(page["runs"].values()), [outline.model_dump() for outline in outlines]) == []


def test_each_control_finds_what_it_was_bound_to():
    bucket, objects = restored("state/.controls/")
    controls = Controls([Control.model_validate(one) for one in sample("records")["control"]], 1).current
    found = bindings.stored_bindings(bucket, controls, max(control.at for control in controls))
    stored = {key.split("/")[2]: [binding] for key, (_, binding) in objects.items()}
    assert lost(stored, {id: [one.model_dump() for one in each] for id, each in found.items()}) == []
