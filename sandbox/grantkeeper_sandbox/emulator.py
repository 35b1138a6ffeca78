"""Runs MiniStack, and ends it with all its functions once standard input closes.

The kernel closes that pipe however the parent ends, so not even SIGKILL leaves a process behind.
"""

import gc
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import nullcontext
from importlib import import_module
from typing import Any


def _follow_parent(state: str) -> None:
    sys.stdin.buffer.read()
    # The folder can only be removed once nothing writes to it: `cat` ends when this process has.
    sweeper = ["sh", "-c", 'cat; rm -rf "$0"', state]
    with subprocess.Popen(sweeper, stdin=subprocess.PIPE, start_new_session=True):
        os.killpg(os.getpid(), signal.SIGKILL)  # LocalAws made this process the leader of a new group


def _deliver_events_in_turn() -> None:
    """MiniStack starts a process for each concurrent EventBridge event, so one for each file published.

    It has no setting that helps: under reserved concurrency it drops the events that it throttles.
    """
    functions: Any = import_module("ministack.services.lambda_svc")
    execute, turn = functions._execute_function_with_config_scope, threading.Lock()

    def execute_in_turn(function: object, event: Any, *rest: object, **options: object) -> object:
        with turn if isinstance(event, dict) and "detail-type" in event else nullcontext():
            return execute(function, event, *rest, **options)

    functions._execute_function_with_config_scope = execute_in_turn


def _name_roles_as_aws_does() -> None:
    """For a role's session, AWS sets `aws:PrincipalArn` to the role. MiniStack sets it to the session."""
    iam: Any = import_module("ministack.core.iam_evaluator")
    resolve = iam._resolve_condition_key

    def resolve_to_role(key: str, context: object) -> object:
        value = resolve(key, context)
        if key.lower() != "aws:principalarn":
            return value
        return re.sub(r":sts::(\d+):assumed-role/([^/]+)/.*", r":iam::\1:role/\2", value)

    iam._resolve_condition_key = resolve_to_role


if __name__ == "__main__":
    threading.Thread(target=_follow_parent, args=(sys.argv.pop(),), daemon=True).start()
    gc.set_threshold(100_000)  # its services and SAM's transform are many objects that all stay in use
    app = import_module("ministack.app")
    _deliver_events_in_turn()
    _name_roles_as_aws_does()
    app.main()
