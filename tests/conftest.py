"""No test can reach a real AWS account, whatever the shell that started it holds."""

import gc
import os
import socket
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.support.plain_http import plain_http
from tests.support.scheduling import SpareWorkerWaits

ENGINE_TESTS = {"chaos", "compatibility", "contract", "engine", "operations", "properties", "watch"}
ENGINE_TESTS |= {"test_docs_commands.py", "test_outage.py", "test_safety.py"}
PLUGIN_RIGS = os.environ.get("GRANTKEEPER_RIGS")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return SpareWorkerWaits(config, log) if config.getoption("dist") == "loadgroup" else None


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """As in the reconcile function: what is loaded here stays, so the collector need not go through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(1_000_000)
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    """After a test nearly all new objects are garbage, so collecting then looks at few of them twice."""
    result = yield
    gc.collect(0)
    return result


@pytest.fixture(scope="session", autouse=True)
def _dummy_aws_settings():
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # and never listens, so a stray call is refused
        for name in [name for name in os.environ if name.startswith(("AWS_", "GRANTKEEPER_"))]:
            patch.delenv(name)
        for name, value in {
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            "SAM_CLI_TELEMETRY": "0",
            "NO_PROXY": "127.0.0.1,localhost",
            "no_proxy": "127.0.0.1,localhost",
        }.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(autouse=True)
def _cheap_transport(request):
    """Not for a plugin's rigs, whose requests no other test sends through httpx's own transport."""
    places = set(request.path.relative_to(Path(__file__).parent).parts)
    runs_engine = places & ENGINE_TESTS or ("platforms" in places and "world" in request.fixturenames)
    with plain_http() if runs_engine and not PLUGIN_RIGS else nullcontext():
        yield
