"""This template as an update over the released one. For code and data, see tests/ci/check_upgrade.py."""

import pytest

from grantkeeper_sandbox.deploy import deploy, load_template
from tests.stack.rendering import EVERY_PARAMETER, REGION, RELEASED, policy_of, render

BEFORE, NOW = load_template(RELEASED), load_template()


def create_only(resource):
    """The properties that CloudFormation can change only by replacing the resource, by its own schema."""
    from cfnlint.schema import PROVIDER_SCHEMA_MANAGER  # at the top, it would cost every worker seconds

    kind = resource["Type"].replace("Serverless", "Lambda")
    schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema(REGION, kind).schema
    paths = schema.get("createOnlyProperties", []) + schema.get("conditionalCreateOnlyProperties", [])
    return {name: resource["Properties"].get(name) for name in (path.split("/")[2] for path in paths)}


def replaced(template, parameters):
    def identity(resource):
        # SAM makes a resource of each event, whose logical id holds the event's name.
        return resource["Type"], create_only(resource), set(resource["Properties"].get("Events", ()))

    now = render(template, **parameters)
    before = render(BEFORE, **parameters)
    return [name for name, one in before.items() if name not in now or identity(one) != identity(now[name])]


@pytest.mark.parametrize("parameters", [{}, EVERY_PARAMETER], ids=["defaults", "every parameter"])
def test_no_logical_id_or_create_only_property_has_changed(parameters):
    assert replaced(NOW, parameters) == []


def test_a_reworded_policy_and_a_renamed_table_would_be_noticed():
    template = load_template()
    template["Resources"]["ReaderPolicy"]["Properties"]["Description"] = "Read."
    template["Resources"]["State"] = template["Resources"].pop("Table")
    assert replaced(template, {}) == ["Table", "ReaderPolicy"]


def test_the_defaults_leave_storage_logs_and_peoples_policies_as_released():
    before, now = render(BEFORE), render(NOW)
    changed = {name for name in before if before[name] != now[name]}
    assert changed == {"Reconcile", "DispatchRole", "Dashboard"}
    del now["Reconcile"]["Properties"]["Events"]["Work"]["Properties"]["FunctionResponseTypes"]
    assert policy_of(now["DispatchRole"])["Statement"].pop()["Action"] == "s3:GetObject"
    assert (now["Reconcile"], now["DispatchRole"]) == (before["Reconcile"], before["DispatchRole"])


def test_the_released_stack_is_updated_in_place_with_every_new_parameter(bare, hardening):
    stack = deploy(bare.local, "upgraded", load_template(RELEASED))
    cloudformation, iam = stack.aws.client("cloudformation"), stack.aws.client("iam")

    def physical_ids():
        found = cloudformation.describe_stack_resources(StackName=stack.name)["StackResources"]
        # Each deployment makes a new version of the layer.
        kept = (one for one in found if not one["ResourceType"].endswith("LayerVersion"))
        return {(one["LogicalResourceId"], one["PhysicalResourceId"]) for one in kept}

    try:
        before = physical_ids()
        version = stack.bucket.put("runs/old.json", b"{}")
        stack.table.note_missed("old")
        stack.secrets.store_credential("old", "harness", "https://h:443", {"api_key": "one"})
        stack.secrets.store_webhook_secret("old", "harness", "kept")
        iam.create_user(UserName="veteran")
        iam.attach_user_policy(UserName="veteran", PolicyArn=stack.outputs["ReaderPolicyArn"])
        stack = deploy(bare.local, stack.name, parameters=hardening, update=True)
        assert physical_ids() > before
        assert stack.bucket.version("runs/old.json") == version
        assert stack.secrets.credential("old", fresh=True).fields == {"api_key": "one"}
        (attached,) = iam.list_attached_user_policies(UserName="veteran")["AttachedPolicies"]
        assert attached["PolicyArn"] == stack.outputs["ReaderPolicyArn"]
        assert "old" in stack.table.schedule()
    finally:
        cloudformation.delete_stack(StackName=stack.name)
