"""The management server's endpoint, and the ways to seed it and to act as someone else."""

import hmac
import ssl
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Self

from grantkeeper_sandbox.simulators.base import Simulator
from grantkeeper_sandbox.simulators.cloudstack import events, seed, signing
from grantkeeper_sandbox.simulators.cloudstack.account_writes import AccountWrites
from grantkeeper_sandbox.simulators.cloudstack.accounts import Accounts
from grantkeeper_sandbox.simulators.cloudstack.call import Call, Json
from grantkeeper_sandbox.simulators.cloudstack.cloud import (
    ACCOUNT_TYPES,
    Account,
    Cloud,
    Project,
    Role,
    Rule,
    Switches,
    User,
    Webhook,
    named_id,
)
from grantkeeper_sandbox.simulators.cloudstack.errors import BAD_SIGNATURE, ApiError
from grantkeeper_sandbox.simulators.cloudstack.jobs import Jobs
from grantkeeper_sandbox.simulators.cloudstack.member_writes import MemberWrites
from grantkeeper_sandbox.simulators.cloudstack.reads import READS, listed
from grantkeeper_sandbox.simulators.cloudstack.writes import WRITES
from grantkeeper_sandbox.simulators.wire import Request, Response, form_fields

PATH = "/client/api"


class CloudStack(Simulator):
    """It starts with the built-in roles, a few root admins, and the user and role `grantkeeper`.

    Keyword arguments are `Switches`. Rules are given as text, such as `list* allow`, which a description
    may follow.
    """

    webhook_tries = 3

    def __init__(
        self, clock: Callable[[], float] = time.time, tls: ssl.SSLContext | None = None, **switches: Any
    ) -> None:
        self.switches = Switches(**switches)
        self.cloud = Cloud(self.switches)
        self.history: list[tuple[Role, list[tuple[str, str]]]] = []  # its list after each write over HTTP
        self.accounts = Accounts(self)
        self._jobs = Jobs()
        self._access_writes = {
            **AccountWrites(self.accounts, self._jobs).commands,
            **MemberWrites(self.accounts, self._jobs).commands,
        }
        self.webhook = Webhook()
        self.webhook_state = "Enabled"
        self.webhook_connection = "c"  # what the listed webhook is for, while there is no `webhook_url`
        super().__init__(clock, tls)
        for name, role_type, rules in seed.BUILT_IN_ROLES:
            self.create_role(name, rules, role_type).is_default = True
        self.root_role = self.role("Root Admin")
        self.root_role.is_root_admin = True
        self.own_role = self.create_role("grantkeeper", seed.OWN_RULES, "Admin")
        self.user("admin").is_default = self.user("admin").account.is_default = True
        self.user("grantkeeper", self.own_role)
        # Stored samples hold the ids that come next, so what follows here draws none.
        for api in (*seed.WATCH_APIS, *seed.ACCOUNT_APIS):
            rule = self.cloud.rules[named_id(api)] = Rule(named_id(api), self.own_role, api, "allow", None)
            self.own_role.rules.insert(-1, rule)
        for name in seed.ADMINISTRATORS:
            self._add_account(name, self.root_role, [named_id(f"{name} {number}") for number in range(4)])

    @classmethod
    def seeded(cls, clock: Callable[[], float] = time.time, **options: Any) -> Self:
        """In sync with the example estate."""
        simulator = cls(clock, **options)
        for name, rules in seed.ROLES.items():
            simulator.create_role(name, rules)
        project = simulator.create_project(seed.PROJECT)
        for name, rules in seed.PROJECT_ROLES.items():
            simulator.create_role(name, rules, project=project)
        for name, role in seed.ACCOUNTS.items():
            simulator.user(name, simulator.role(role))
        project.members[simulator.user(seed.PROJECT_ADMIN).account] = "Admin"
        simulator._seed_tenant()
        return simulator

    def _seed_tenant(self) -> None:
        """Like the end of `__init__`, it draws no ids."""
        project = Project(named_id(seed.TENANT_PROJECT), seed.TENANT_PROJECT, domain=seed.TENANT_DOMAIN)
        self.cloud.projects[project.id] = project
        for name, (role, others) in seed.TENANT_ACCOUNTS.items():
            self._add_account(name, self.role(role), [named_id(f"{name} {number}") for number in range(4)])
            (account := self.user(name).account).domain = seed.TENANT_DOMAIN
            self.cloud.users |= {user: User(named_id(user), account, user, "", "") for user in others}
        project.members = {self.user("lab").account: "Admin", self.user("dana"): "Regular"}

    def settings(self) -> dict[str, Any]:
        return {"platform": "cloudstack", "url": self.origin + PATH}

    def credential(self, user: str = "grantkeeper") -> dict[str, str]:
        return {"api_key": self.user(user).api_key, "secret_key": self.user(user).secret_key}

    def change_password(self) -> None:
        with self.lock:
            self.user("grantkeeper").secret_key = f"secret-{self.cloud.new_id()}"

    # The endpoint

    @staticmethod
    def parameters(request: Request) -> dict[str, str]:
        return dict(form_fields(request.query_string) + form_fields(request.body.decode()))

    def command(self, request: Request) -> str:
        return self.parameters(request).get("command", "")

    def is_write(self, request: Request) -> bool:
        return (command := self.command(request)) in WRITES or command in self._access_writes

    def handle(self, request: Request) -> Response:
        if request.path != PATH or request.method not in ("GET", "POST"):
            return Response.html(404)
        sent = self.parameters(request)
        command = sent.get("command", "")
        if sent.get("response") != "json":
            return Response(200, b'<?xml version="1.0"?><response/>', {"Content-Type": "text/xml"})
        try:
            return Response.json({f"{command.lower()}response": self._serve(request.method, command, sent)})
        except ApiError as error:
            return error.response(command)

    def _serve(self, method: str, command: str, sent: dict[str, str]) -> Json:
        webhooks = {"listWebhooks": self._list_webhooks} if self.switches.webhooks else {}
        writes = WRITES | self._access_writes
        run = {**READS, **writes, **webhooks, "queryAsyncJobResult": self._jobs.query}.get(command)
        if run is None:
            raise ApiError(401, BAD_SIGNATURE, "errorresponse")
        # The statuses with which 4.21 enforces POST (400) and timestamps (401) are guesses.
        if self.switches.enforce_post_and_timestamps and command in writes and method != "POST":
            raise ApiError(400, "State changing command has to be sent using a POST request")
        parameters = {name.lower(): value for name, value in sent.items()}
        caller = self._authenticate(command, sent, parameters)
        call = Call(self.cloud, caller, command, parameters, self._announce)
        if command not in WRITES:
            return run(call)
        rule = self.cloud.rules.get(parameters.get("id", ""))
        reply = run(call)
        role = rule.role if rule else call.role()
        self.history.append((role, role.listing))
        return reply

    def _authenticate(self, command: str, sent: dict[str, str], parameters: dict[str, str]) -> User:
        user = next((u for u in self.cloud.users.values() if u.api_key == parameters.get("apikey")), None)
        enforced = self.switches.enforce_post_and_timestamps
        if not (user and user.api_key and user.is_enabled) or user.api_key_access == "DISABLED":
            raise ApiError(401, BAD_SIGNATURE)
        if not signing.is_timely(parameters, self.clock(), enforced):
            raise ApiError(401, BAD_SIGNATURE)
        if not self.cloud.allows(user.role, command):
            text = f"The API [{command}] does not exist or is not available for the account {user.name}."
            raise ApiError(432, text, "errorresponse")
        expected = signing.signature(sent, user.secret_key)
        if not hmac.compare_digest(parameters.get("signature", "").encode(), expected.encode()):
            raise ApiError(401, BAD_SIGNATURE)
        return user

    def _list_webhooks(self, call: Call) -> Json:
        url = self.webhook_url or f"{self.origin}/hooks/{self.webhook_connection}"
        webhook = {"id": named_id("webhook"), "name": "grantkeeper", "scope": self.webhook.scope}
        webhook |= {"state": self.webhook_state, "payloadurl": self.webhook.redirected_to or url}
        secret = {"secretkey": self.webhook_secret} if self.webhook_secret else {}
        return listed("webhook", [webhook | secret])

    def _announce(self, event: str, actor: User, fields: dict[str, str]) -> None:
        if self.switches.webhooks and self.webhook_state == "Enabled" and self.webhook == Webhook():
            id = self.cloud.new_id()
            self.deliver(events.delivery(id, event, actor, self.clock(), fields, self.webhook_secret))

    # Seeding, which raises no event, and looking

    def create_role(
        self, name: str, rules: Iterable[str] = (), type: str = "User", project: Project | None = None
    ) -> Role:
        with self.lock:
            role = Role(self.cloud.new_id(), name, type, project)
            (self.cloud.project_roles if project else self.cloud.roles)[role.id] = role
            if project:
                project.roles.append(role)
            self.set_rules(role, rules)
            return role

    def set_rules(self, role: Role, rules: Iterable[str]) -> None:
        with self.lock:
            self.cloud.clear(role)
            for rule in rules:
                self.cloud.append(role, *rule.split(" ", 2))

    def keep_to_roles(self) -> None:
        """Leaves our role with the privileges of the first release, which reach no account or member."""
        self.set_rules(self.own_role, seed.OWN_RULES)

    def create_project(self, name: str) -> Project:
        with self.lock:
            project = Project(self.cloud.new_id(), name)
            self.cloud.projects[project.id] = project
            return project

    def user(self, name: str, role: Role | None = None) -> User:
        """Made on first use, in an account of the same name, by default as a root admin."""
        with self.lock:
            if name not in self.cloud.users:
                self._add_account(name, role or self.root_role, [self.cloud.new_id() for _ in range(4)])
            return self.cloud.users[name]

    def _add_account(self, name: str, role: Role, ids: Sequence[str]) -> None:
        id, account_id, key, secret = ids
        account = self.cloud.accounts[account_id] = Account(account_id, name, role, ACCOUNT_TYPES[role.type])
        self.cloud.users[name] = User(id, account, name, f"key-{key}", f"secret-{secret}")

    def role(self, role: Role | str) -> Role:
        """Every method that takes a role also takes its name, if that is unique."""
        if isinstance(role, Role):
            return role
        with self.lock:
            roles = (*self.cloud.roles.values(), *self.cloud.project_roles.values())
            [found] = (other for other in roles if other.name == role and not other.removed)
            return found

    def rules(self, role: Role | str) -> list[str]:
        with self.lock:
            return [f"{text} {permission}" for text, permission in self.role(role).listing]

    def allows(self, role: Role | str, api: str) -> bool:
        with self.lock:
            return self.cloud.allows(self.role(role), api)

    def admins(self) -> set[str]:
        """The names of the users who now have admin access anywhere, in folded case."""
        with self.lock:
            return {user.name.casefold() for user in self.cloud.users.values() if self.cloud.is_admin(user)}

    # Someone else's changes, which raise the usual events

    def raise_event(self, event: str, actor: str = "mallory", **fields: str) -> None:
        with self.lock:
            self._announce(event, self.user(actor), fields)

    def add_role(self, name: str, rules: Iterable[str], type: str = "User", actor: str = "mallory") -> Role:
        """As `importRole`, which makes the role and its rules at once."""
        with self.lock:
            role = self.create_role(name, (), type)
            self.import_role(role, rules, actor)
            return role

    def add_rule(
        self, role: Role | str, rule: str, permission: str = "allow", actor: str = "mallory"
    ) -> None:
        """Appends, as the API does."""
        self._act("create", role, actor, rule=rule, permission=permission)

    def remove_rule(self, role: Role | str, rule: str, actor: str = "mallory") -> None:
        with self.lock:
            self._act("delete", role, actor, id=self._rule(role, rule).id)

    def flip_rule(self, role: Role | str, rule: str, permission: str, actor: str = "mallory") -> None:
        with self.lock:
            id = self._rule(role, rule).id
            self._act("update", role, actor, ruleid=id, projectrolepermissionid=id, permission=permission)

    def move_to_top(self, role: Role | str, rules: Sequence[str], actor: str = "mallory") -> None:
        """Puts `rules` first, in that order, with one reorder."""
        with self.lock:
            order = dict.fromkeys([*map(partial(self._rule, role), rules), *self.role(role).rules])
            self._act("update", role, actor, ruleorder=",".join(rule.id for rule in order))

    def import_role(self, role: Role | str, rules: Iterable[str], actor: str = "mallory") -> None:
        with self.lock:
            role = self.role(role)
            self.set_rules(role, rules)
            description = f"Successfully completed importing Role. Role: {role.name}"
            self._announce("ROLE.IMPORT", self.user(actor), {"description": description})

    def rename_role(self, role: Role | str, name: str, actor: str = "mallory") -> None:
        with self.lock:
            role = self.role(role)
            role.name = name
            self._announce_role(role, "UPDATE", actor)

    def delete_role(self, role: Role | str, actor: str = "mallory") -> None:
        with self.lock:
            role = self.role(role)
            role.removed = True
            self.cloud.clear(role)
            self._announce_role(role, "DELETE", actor)

    def _announce_role(self, role: Role, verb: str, actor: str) -> None:
        event, field = ("PROJECT.ROLE", "ProjectRole") if role.project else ("ROLE", "Role")
        self._announce(f"{event}.{verb}", self.user(actor), {field: role.id})

    def _rule(self, role: Role | str, text: str) -> Rule:
        return {rule.text: rule for rule in self.role(role).rules}[text]

    def _act(self, verb: str, role: Role | str, actor: str, **parameters: str) -> None:
        with self.lock:
            role = self.role(role)
            command = f"{verb}{'Project' if role.project else ''}RolePermission"
            if role.project:
                parameters.update(projectid=role.project.id, projectroleid=role.id)
            else:
                parameters.update(roleid=role.id)
            WRITES[command](Call(self.cloud, self.user(actor), command, parameters, self._announce))
