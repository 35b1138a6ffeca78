"""Tests of the real template on the local AWS. Those that share a local AWS share an xdist worker."""

import json
import os
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest
from botocore import handlers

from grantkeeper_sandbox.deploy import deploy, load_template
from grantkeeper_sandbox.local_aws import start_local_aws
from grantkeeper_sandbox.running import Sandbox, start_sandbox
from tests.stack import recorder
from tests.support.scheduling import WAITING_GROUP

AWS_CALLS = os.environ.get("AWS_CALLS")  # the folder in which `.ci/run` wants them recorded


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """The groups are long, so they go first. That on the `bare` stack mostly waits for retries and timers."""
    groups, rest = {"sandbox": [], WAITING_GROUP: []}, []
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            group = "sandbox" if "sandbox" in item.fixturenames else WAITING_GROUP
            item.add_marker(pytest.mark.stack)
            item.add_marker(pytest.mark.xdist_group(group))
            groups[group].append(item)
        else:
            rest.append(item)
    items[:] = [*groups["sandbox"], *groups[WAITING_GROUP], *rest]


@pytest.fixture(scope="session", autouse=True)
def _record_aws_calls():
    if not AWS_CALLS:
        yield
        return
    run = Sandbox.cli

    def recorded(sandbox, command, *arguments, **options):
        if "--stack" in arguments and sandbox.stack.name not in arguments:  # not under these policies
            return run(sandbox, command, *arguments, **options)
        record = recorder.handler(AWS_CALLS, command, sandbox.stack.name)
        with patch.object(handlers, "BUILTIN_HANDLERS", [*handlers.BUILTIN_HANDLERS, record]):
            return run(sandbox, command, *arguments, **options)

    copy = shutil.copy(recorder.__file__, Path(AWS_CALLS, f"{os.getpid()}.py"))
    copy.replace(Path(AWS_CALLS, "sitecustomize.py"))  # in one step, since another worker may be using it
    with pytest.MonkeyPatch.context() as patches:
        patches.setenv("PYTHONPATH", AWS_CALLS, prepend=os.pathsep)
        patches.setattr(Sandbox, "cli", recorded)
        yield


@pytest.fixture(scope="package")
def sandbox(tmp_path_factory):
    """A `Sandbox` with every simulator logged in, and the example estate published in mode enforce.

        sandbox.cli("status", "--format", "json")   the real CLI in this process: .code .out .err .json()
        sandbox.estate, sandbox.publish()           the estate's folder; `publish --yes --wait --allow-delete`
        sandbox.simulators["cloud"]                 by connection; their webhooks reach the stack
        sandbox.stack                               .bucket .table .queue .secrets .aws, as the account's root
        sandbox.settle()                            waits until the queue is empty
        sandbox.run_schedule("firewall")            polls that audit feed now; with `sweep=True`, sweeps
        sandbox.invoke("Dispatch", event)           calls a function
        sandbox.logs()                              all that the functions printed

    Wait with `grantkeeper_sandbox.local_aws.wait_until`. Later tests get the same sandbox, so leave it
    enforcing and in sync, with no pause, block or hold. The demo's scenes edit the example documents.
    """
    with start_sandbox(tmp_path_factory.mktemp("sandbox") / "estate") as running:
        yield running


@pytest.fixture
def checkout(sandbox, tmp_path, monkeypatch):
    """The current folder has a copy of the estate as `estate`. The original is published again afterwards."""
    monkeypatch.chdir(tmp_path)
    yield shutil.copytree(sandbox.estate, tmp_path / "estate")
    sandbox.cli("publish", sandbox.estate, "--yes", "--allow-delete").require()
    sandbox.settle()


@pytest.fixture(scope="package")
def bare(tmp_path_factory):
    """A second stack with no schedule and no consumer, so that its queue and table hold still."""
    template = load_template()
    del template["Resources"]["Reconcile"]["Properties"]["Events"]
    del template["Resources"]["Dispatch"]["Properties"]["Events"]["Minute"]
    with start_local_aws() as local:
        yield Sandbox(local, deploy(local, template=template), tmp_path_factory.mktemp("bare"))


@pytest.fixture(scope="package")
def hardening(bare):
    """The parameters that a security team asks for, with a key and a boundary that exist beside `bare`."""
    aws = bare.stack.aws
    services = ("dynamodb", "events", "kms", "logs", "s3", "secretsmanager", "sns", "sqs")
    statement = {"Effect": "Allow", "Action": [f"{service}:*" for service in services], "Resource": "*"}
    boundary = aws.client("iam").create_policy(
        PolicyName="boundary", PolicyDocument=json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    )
    return {
        "PermissionsBoundaryArn": boundary["Policy"]["Arn"],
        "KmsKeyArn": aws.client("kms").create_key()["KeyMetadata"]["Arn"],
        "HttpsProxy": bare.local.endpoint,  # nothing here speaks HTTPS, so nothing asks it
        "LogRetentionDays": "365",
        "EstateWriterArns": "arn:aws:iam::000000000000:user/writer",
    }
