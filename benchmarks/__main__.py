"""Runs the named benchmarks, or all. Exits with 1 if a target is missed."""

import argparse
import gc
import os
import platform
import sys
import time
from importlib import import_module

from benchmarks.results import InvalidRun

NAMES = (
    "plan",
    "webhook",
    "round_trips",
    "scale",
    "backlog",
    "throttled",
    "harness_sweep",
    "refusal",
    "convert",
    "teams",
    "access",
    "ordering",
    "bulk_publish",
    "settings_edit",
    "history",
    "cold_start",
    "deploy",
    "cost",
)


def main() -> int:
    gc.set_threshold(100_000)  # as the command line and the reconcile function do
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"one of: {', '.join(NAMES)}")
    names = parser.parse_args().names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"there is no benchmark `{unknown[0]}`; choose from {', '.join(NAMES)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    missed = []
    for name in names:
        module, began = import_module(f"benchmarks.{name}"), time.monotonic()
        print(f"\n== {name}: {module.__doc__} (load {os.getloadavg()[0]:.1f})", flush=True)
        try:
            for result in module.run():
                print(result, flush=True)
                missed += [] if result.met else [result.work]
        except InvalidRun as error:
            print(f"FAILED: {error}")
            missed.append(f"{name} could not be measured")
        print(f"({time.monotonic() - began:.0f} s)")
    print("\n" + ("\n".join(f"MISSED: {work}" for work in missed) or "Every target was met."))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
