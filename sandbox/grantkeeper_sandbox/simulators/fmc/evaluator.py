"""What a firewall that ran a policy would do with a packet."""

import ipaddress
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from grantkeeper_sandbox.simulators.fmc.policy import Policy
from grantkeeper_sandbox.simulators.fmc.replies import Json
from grantkeeper_sandbox.simulators.fmc.storing import BARE_LISTS, CONDITIONS

Objects = Mapping[tuple[str, str], Json]  # by type and id


@dataclass(frozen=True)
class Packet:
    source: str = "198.51.100.7"
    destination: str = "192.0.2.10"
    port: int = 443
    protocol: str = "6"
    source_port: int = 50_000
    source_zone: str = "outside"
    destination_zone: str = "inside"
    traits: frozenset[str] = frozenset()  # for other conditions: names of the objects, and URLs, that it fits
    clicks_through: bool = False  # whether its user dismisses an interactive block


def passing(policy: Policy, objects: Objects, packets: Sequence[Packet]) -> set[Packet]:
    bodies = (row.rule.body for row in policy.rows())
    first = [
        (b["action"], _conditions(b))
        for b in (policy.prefilter.rules if policy.prefilter else ())
        if b["enabled"]
    ]
    deciding = [(b["action"], _conditions(b)) for b in bodies if b["enabled"] and b["action"] != "MONITOR"]
    defaults = (ancestor.default["action"] for ancestor in reversed(policy.lineage))
    default = next(action for action in defaults if action != "INHERIT_FROM_PARENT")

    def verdict(packet: Packet, rules: list[tuple[str, list[tuple[str, list[Json]]]]], otherwise: str) -> str:
        for action, conditions in rules:
            if all(any(_fits(packet, name, m, objects) for m in members) for name, members in conditions):
                return action
        return otherwise

    def passes(packet: Packet) -> bool:
        if (action := verdict(packet, first, "ANALYZE")) == "ANALYZE":
            action = verdict(packet, deciding, default)
        return packet.clicks_through if "INTERACTIVE" in action else not action.startswith("BLOCK")

    return set(filter(passes, packets))


def _conditions(body: Json) -> list[tuple[str, list[Json]]]:
    """Those that have members. Any other means "any"."""
    conditions = [(name, body[name]) for name in BARE_LISTS if name in body]
    for name in CONDITIONS.keys() & body.keys():
        conditions.append((name, [m for part in CONDITIONS[name] for m in body[name].get(part, ())]))
    return [(name, members) for name, members in conditions if members]


def _fits(packet: Packet, condition: str, member: Json, objects: Objects) -> bool:
    member = objects.get((member.get("type", ""), member.get("id", "")), member.get("category", member))
    inbound = condition.startswith("source")
    if "objects" in member or "literals" in member:
        parts = [*member.get("objects", ()), *member.get("literals", ())]
        return any(_fits(packet, condition, part, objects) for part in parts)
    if condition.endswith("Zones"):
        return bool(member["name"] == (packet.source_zone if inbound else packet.destination_zone))
    if condition in ("sourceNetworks", "destinationNetworks") and "value" in member:
        return _holds(member["value"], packet.source if inbound else packet.destination)
    if "protocol" in member:
        low, _, high = member.get("port", "0-65535").partition("-")
        port = packet.source_port if inbound else packet.port
        protocol = {"TCP": "6", "UDP": "17"}.get(member["protocol"], member["protocol"])  # objects use names
        return protocol == packet.protocol and int(low) <= port <= int(high or low)
    return member.get("name", member.get("url")) in packet.traits


@lru_cache(maxsize=4096)
def _holds(addresses: str, address: str) -> bool:
    low, _, high = addresses.partition("-")
    first, last = ipaddress.ip_network(low)[0], ipaddress.ip_network(high or low)[-1]
    wanted = ipaddress.ip_address(address)
    return wanted.version == first.version and int(first) <= int(wanted) <= int(last)
