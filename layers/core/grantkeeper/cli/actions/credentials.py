"""Runs `login` and `logout`."""

import re
from pathlib import Path
from secrets import token_urlsafe

from grantkeeper.cli.actions.credential_input import read_credential
from grantkeeper.cli.actions.estates import connection_named
from grantkeeper.cli.actions.stack import open_stack
from grantkeeper.cli.errors import Failure
from grantkeeper.cli.terminal import print_json, say
from grantkeeper.cli.values import Format, StackOptions
from grantkeeper.estate.settings import load_settings
from grantkeeper.estate.types import CONNECTION_NAME, SETTINGS_KEY
from grantkeeper.model.settings import origin
from grantkeeper.model.text import did_you_mean
from grantkeeper.operations.requests import queue_pass


def login(options: StackOptions, connection: str, directory: Path | None, format: Format) -> None:
    file = (directory or Path()) / SETTINGS_KEY
    if directory and not file.is_file():
        raise Failure(f"there is no {file}; give --dir the estate's folder, or run `grantkeeper init`")
    with open_stack(options) as (stack, client):
        estate = load_settings(file.read_bytes()) if file.is_file() else client.settings()
        settings = connection_named(estate, connection)
        fields, given = read_credential(connection, settings)
        made = None if given or stack.secrets.has_webhook_secret(connection) else token_urlsafe(32)
        bound_to, url = origin(settings.url), f"{stack.webhook_url.rstrip('/')}/hooks/{connection}"
        stack.secrets.store_credential(connection, settings.platform, bound_to, fields)
        if secret := given or made:
            stack.secrets.store_webhook_secret(connection, settings.platform, secret)
        if format is Format.JSON:
            print_json(
                {"connection": connection, "origin": bound_to, "webhook_url": url, "webhook_secret": made}
            )
        else:
            say(f"Stored the credential of {connection}. It is sent only to {bound_to}.")
            say(f"Webhook URL: {url}")
            if made:
                say("Webhook secret, shown only now: ", (made, "bold"))
            else:
                say(f"Webhook secret: {'stored as given' if given else 'kept'}")
        queue_pass(client, connection)


def logout(options: StackOptions, connection: str) -> None:
    with open_stack(options) as (stack, client):
        # The settings are not checked: a connection that was removed from them may still have a credential.
        if not (re.fullmatch(CONNECTION_NAME, connection) and stack.secrets.remove(connection)):
            advice = did_you_mean(connection, set(client.table.schedule()) - {connection})
            raise Failure(f"no credential is stored for `{connection}`{advice}")
        say(f"Removed the credential and the webhook secret of {connection}. Revoke it on the platform too.")
        queue_pass(client, connection)
