"""Runs one pass for each queue message. This is the only function that reaches a platform."""

# ruff: noqa: E402
import gc

gc.disable()  # until the start-up has ended, since all that it makes stays in use

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from aws_lambda_powertools import Logger, Metrics

from grantkeeper.aws.bucket import S3Bucket
from grantkeeper.aws.clients import Aws
from grantkeeper.aws.environment import required
from grantkeeper.aws.notifier import Channels
from grantkeeper.aws.queue import SqsQueue
from grantkeeper.aws.secrets import SecretStore
from grantkeeper.aws.table import DynamoTable
from grantkeeper.aws.together import in_threads
from grantkeeper.engine.ports import Ports
from grantkeeper.engine.worker import Worker, log_failure
from grantkeeper.platforms.budget import Clock

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.typing import LambdaContext

RETRY_STEP_SECONDS = 5
MAX_RETRY_SECONDS = 30

logger = Logger()
metrics = Metrics()
aws = Aws()
stack = required("STACK_NAME")
bucket = S3Bucket(aws, required("BUCKET_NAME"))
queue = SqsQueue(aws, required("QUEUE_URL"))
secrets = SecretStore(aws, stack)
table = DynamoTable(aws, required("TABLE_NAME"), bucket)
channels = Channels(aws, stack, required("TOPIC_ARN"), secrets, os.environ.get("SLACK_SECRET", ""))
worker = Worker(Ports(bucket, table, queue, secrets, channels, Clock(), in_threads))

gc.freeze()
gc.set_threshold(100_000)  # a large connection is many objects too
gc.enable()


@logger.inject_lambda_context
@metrics.log_metrics
def handler(event: dict[str, Any], context: "LambdaContext") -> dict[str, Any]:
    (record,) = event["Records"]  # the template's batch size
    connection, tries = (
        record["attributes"].get("MessageGroupId"),
        int(record["attributes"]["ApproximateReceiveCount"]),
    )
    metrics.add_metric("Messages", "Count", 1)
    failures = []
    try:
        counts = worker.handle(record["body"], context.get_remaining_time_in_millis() / 1000, tries)
    except Exception as error:
        # Raising would make Lambda lower the concurrency of every connection.
        log_failure(f"A message for {connection} failed, and stays in the queue", error)
        counts, failures = {"Errors": 1}, [{"itemIdentifier": record["messageId"]}]
        # The connection's other messages wait behind this one, so it must not sit out its visibility timeout.
        with suppress(Exception):
            queue.retry_in(record["receiptHandle"], min(tries * RETRY_STEP_SECONDS, MAX_RETRY_SECONDS))
    for name, count in counts.items():
        metrics.add_metric(name, "Count", count)
    logger.info("handled", connection=connection, counts=counts)
    return {**counts, "batchItemFailures": failures}
