"""sweeps and repairs in a connection of 10,000 targets and 200,000 entries, against small ones"""

import statistics
from collections.abc import Iterator
from typing import Any

from benchmarks.results import Result, at_most, at_most_times, duration
from benchmarks.site import Site, Spent, open_site
from grantkeeper.estate.types import DOCUMENTS_PREFIX, SETTINGS_KEY
from tests.rigs import cloudstack, spacelift, vsphere

RIGS = {"CloudStack": cloudstack.RoleRig, "vSphere": vsphere.EntityRig, "Spacelift": spacelift.UserRig}
LARGE, TENTH, SMALL = 10_000, 1_000, 10
SWEEPS, REPAIRS = 5, 40
MEGABYTES = 512


def run() -> Iterator[Result]:
    for name, rig_class in RIGS.items():
        yield from _platform(name, rig_class)


def _platform(name: str, rig_class: Any) -> Iterator[Result]:
    with open_site(rig_class, LARGE) as (large, first):
        work = f"{name}, first sweep of {LARGE:,}"
        yield Result(work, f"{duration(first.cpu_seconds)} of CPU")
        yield _memory(f"{work}, peak memory", large.worker.peak_megabytes)
        with open_site(rig_class, TENTH) as (tenth, _):
            yield from _sweeps(name, large, tenth)
        yield from _cold_repair(name, large)
        with open_site(rig_class, SMALL) as (small, _):
            yield _repairs(name, large, small)


def _cold_repair(name: str, site: Site) -> Iterator[Result]:
    site.go_cold()
    spent = site.repair()
    keys = [call.arguments[0] for call in spent.calls_to("bucket.get")]
    yield Result(f"{name}, a cold worker's first repair among {LARGE:,}", duration(spent.seconds))
    fetched = sum(key.startswith(DOCUMENTS_PREFIX) or key == SETTINGS_KEY for key in keys)
    yield at_most(f"{name}, YAML files that the cold worker fetched", fetched, 0)


def _repairs(name: str, large: Site, small: Site) -> Result:
    pairs = [(large.repair().seconds, small.repair().seconds) for _ in range(REPAIRS)]
    ours, baseline = map(statistics.median, zip(*pairs, strict=True))
    return at_most_times(f"{name}, warm repair among {LARGE:,} and among {SMALL}", ours, baseline, 2)


def _sweeps(name: str, large: Site, tenth: Site) -> Iterator[Result]:
    """The second sweep finds that the stored states stay as they are, and the later ones skip by that."""
    work, writes = f"{name}, sweep of {LARGE:,}", large.world.table.target_writes
    large.go_cold()
    tenth.go_cold()
    yield _for_information(f"{work}, every target planned by a cold worker", large.sweep())
    tenth.sweep()
    sweeps, small_sweeps = zip(*((large.sweep(), tenth.sweep()) for _ in range(SWEEPS)), strict=True)
    sweep, small = (min(some, key=lambda one: one.cpu_seconds) for some in (sweeps, small_sweeps))
    peak = large.worker.peak_megabytes  # before the baseline adds to it
    replies = min(large.reply_seconds() for _ in range(SWEEPS))
    yield at_most_times(
        f"{work}, CPU against fetching and parsing its replies", sweep.cpu_seconds, replies, 3
    )
    yield at_most_times(f"{work} and of {TENTH:,}, CPU", sweep.cpu_seconds, small.cpu_seconds, 12)
    yield Result(
        f"{work}, with the simulator's time",
        f"{duration(sweep.seconds)} against {duration(small.seconds)}; slices {sweep.counts['Messages']}, "
        f"platform requests {len(sweep.requests)}, target states read {sweep.states_read:,}",
    )
    yield _memory(f"{work}, peak memory", peak)
    yield _for_information(f"{work}, after a change on the platform", large.sweep_after_change())
    yield at_most(f"{work}, target states written", large.world.table.target_writes - writes, 0)


def _memory(work: str, peak: int) -> Result:
    return Result(work, f"{peak} MB", f"under {MEGABYTES} MB", peak < MEGABYTES)


def _for_information(work: str, spent: Spent) -> Result:
    return Result(work, f"{duration(spent.cpu_seconds)} of CPU, target states read {spent.states_read:,}")
