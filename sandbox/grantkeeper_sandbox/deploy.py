"""Deploys the real template and handlers on the local AWS, without SAM CLI."""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml
from botocore.config import Config

import grantkeeper
from grantkeeper.aws.stack import Stack
from grantkeeper_sandbox.errors import SandboxError
from grantkeeper_sandbox.local_aws import PATIENCE, LocalAws, wait_until

_HERE = Path(__file__).parent
# A wheel carries these files; a checkout has them at its root.
ASSETS = _HERE / "assets" if (_HERE / "assets").is_dir() else _HERE.parent.parent
STACK_NAME = "grantkeeper"


def load_template(path: Path = ASSETS / "template.yaml") -> dict[str, Any]:
    """With its YAML aliases written out, so that a change to one part changes no other."""
    return dict(json.loads(_as_json(path.read_text(encoding="utf-8"))))


@cache
def _as_json(template: str) -> str:
    class Loader(yaml.CSafeLoader):
        """SAM's own is written in Python, and ten times slower."""

    Loader.add_multi_constructor("!", import_module("samtranslator.yaml_helper").intrinsics_multi_constructor)
    return json.dumps(yaml.load(template, Loader))


def deploy(
    local: LocalAws,
    name: str = STACK_NAME,
    template: dict[str, Any] | None = None,
    parameters: Mapping[str, str] | None = None,
    *,
    update: bool = False,
    checkout: Path | None = None,
) -> Stack:
    """With `checkout`, it deploys the template and the code of that other version."""
    aws, root = local.clients(), checkout or ASSETS
    package = checkout / "layers/core/grantkeeper" if checkout else Path(grantkeeper.__file__).parent
    template, parameters = template or load_template(root / "template.yaml"), parameters or {}
    artifacts = f"{name}-artifacts"
    aws.s3.create_bucket(Bucket=artifacts)

    def upload(folder: Path, prefix: str = "") -> str:
        """Named by its content, as SAM does: CloudFormation updates code only if its address changes."""
        archive = _zipped(folder, prefix)
        key = hashlib.sha256(archive).hexdigest()
        aws.s3.put_object(Bucket=artifacts, Key=key, Body=archive)
        return f"s3://{artifacts}/{key}"

    for resource in template["Resources"].values():
        properties = resource.get("Properties", {})
        if "CodeUri" in properties:
            properties["CodeUri"] = upload(root / properties["CodeUri"])
        elif "ContentUri" in properties:  # the layer's libraries come from this Python environment
            properties["ContentUri"] = upload(package, "python/grantkeeper/")
    # The bucket policy's first statement insists on TLS, and the local AWS speaks plain HTTP.
    del template["Resources"]["BucketPolicy"]["Properties"]["PolicyDocument"]["Statement"][0]
    if not parameters.get("EstateWriterArns"):  # no statement is left
        del template["Resources"]["BucketPolicy"]
    # The API's own host name would need DNS.
    template["Outputs"]["WebhookUrl"]["Value"] = {
        "Fn::Sub": local.endpoint + "/_aws/execute-api/${Api}/$default"
    }

    # On a busy machine the SAM transform outlasts the usual timeout, and a repeated request is refused.
    cloudformation = local.clients(config=Config(read_timeout=PATIENCE)).client("cloudformation")
    (cloudformation.update_stack if update else cloudformation.create_stack)(
        StackName=name,
        TemplateBody=json.dumps(template),
        Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
        Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
    )

    def status() -> str:
        return str(cloudformation.describe_stacks(StackName=name)["Stacks"][0]["StackStatus"])

    wait_until(lambda: not status().endswith("IN_PROGRESS"))
    if status() not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
        events = cloudformation.describe_stack_events(StackName=name)["StackEvents"]
        reasons = [event.get("ResourceStatusReason") for event in events if "FAIL" in event["ResourceStatus"]]
        raise SandboxError(f"the stack did not deploy ({status()}): {reasons}")
    return Stack.find(name, aws)


def _zipped(folder: Path, prefix: str) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as files:
        for path in sorted(folder.rglob("*.py")):
            files.write(path, prefix + path.relative_to(folder).as_posix())
    return archive.getvalue()
