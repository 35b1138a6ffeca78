"""For a fork server to import, so that its children need not each read DynamoDB's model. It sends nothing."""

from pathlib import Path

from grantkeeper_sandbox.local_aws import LocalAws

LocalAws(port=1, state=Path()).clients().client("dynamodb")
