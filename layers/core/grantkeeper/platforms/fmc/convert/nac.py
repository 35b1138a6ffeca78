"""Makes documents from the merged model of Cisco's network-as-code module. Every scalar in it is text."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

from grantkeeper.conversion.contract import DocumentDraft, Item
from grantkeeper.conversion.resources import CannotConvert
from grantkeeper.platforms.fmc.client import domain_path
from grantkeeper.platforms.fmc.kinds.access_policy.document import default_field
from grantkeeper.platforms.fmc.kinds.access_policy.fields import DEFAULT_FIELDS, RULE_FIELDS
from grantkeeper.platforms.fmc.shapes import Json

from .nac_files import resolved, shown_key
from .values import (
    GROUP_KINDS,
    PORT_FIELDS,
    VALUE_FIELDS,
    group_content,
    network_literal,
    object_value,
    port_literal,
    rule_item,
    without_unset,
)

T = TypeVar("T")
Note = Callable[[str], None]

_POLICIES, _OLD_POLICIES = "access_control_policies", "access_policies"  # the second is from before 0.1.0
_OBJECTS = {
    "hosts": "Host",
    "networks": "Network",
    "ranges": "Range",
    "fqdns": "FQDN",
    "ports": "ProtocolPortObject",
    "icmpv4s": "ICMPV4Object",
    "icmp_v4s": "ICMPV4Object",
    "icmpv6s": "ICMPV6Object",
    "network_groups": "NetworkGroup",
    "port_groups": "PortObjectGroup",
}
_CONVERTED = {"policies": (_POLICIES, _OLD_POLICIES), "objects": tuple(_OBJECTS)}
_OBJECT_KEYS = ("name", "description", "overridable")


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


# Each of these tables has our field for each of the module's keys.
_FLAGS = {
    "log_connection_begin": "log_begin",
    "log_connection_end": "log_end",
    "enable_syslog": "send_syslog",
    **_same("send_events_to_fmc", "send_syslog"),
}
_ALERTS = _same("syslog_alert", "syslog_severity", "snmp_alert")
_POLICY_DEFAULTS = {"default_action": "action", **_FLAGS, **_same("log_begin", "log_end")}
_POLICY = {
    **_POLICY_DEFAULTS,
    **_ALERTS,
    "base_intrusion_policy": "intrusion_policy",
    "base_variable_set": "variable_set",
}
_RULE_DEFAULTS = {**_FLAGS, **_same("enabled", "log_files")}
_RULE = {
    **_RULE_DEFAULTS,
    **_ALERTS,
    **_same("name", "action", "section", "description"),
    **_same("time_range", "intrusion_policy", "file_policy", "variable_set"),
    "category": "category_name",
}
_CONDITIONS = {
    **_same("applications", "application_filter_objects", "endpoint_device_types"),
    **_same("url_literals", "url_objects", "vlan_tag_literals", "vlan_tag_objects"),
    **{
        f"{side}_{theirs}": f"{side}_{ours}"
        for side in ("source", "destination")
        for theirs, ours in {
            **_same("zones", "network_literals", "network_objects", "port_literals", "port_objects"),
            "dynamic_objects": "dynamic_objects",
            "sgts": "sgt_objects",
            "geolocations": "network_objects",
        }.items()
    },
}
_OLD_CONDITIONS = _CONDITIONS | _same("url_categories")  # version 0.1.3 ignores it
_MODULE_DEFAULTS = {"action": "BLOCK", **dict.fromkeys(_FLAGS.values(), False)}


class _Declared(NamedTuple):
    """A policy, an object or a group."""

    domain: str
    key: str  # of the list that it is in
    name: str
    fields: Json

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.domain, _OBJECTS.get(self.key, _POLICIES), self.name


def nac_drafts(model: Json, note: Note) -> Iterator[DocumentDraft]:
    existing = {one.identity for one in _declared(_inside(model, "existing"), lambda message: None)}
    values = defaultdict(list)
    for one in _declared(model, note):
        address = {"name": one.name, "domain": one.domain}
        if one.identity in existing:
            note(f"`{one.name}` is left out, since it is also under `existing`, which the module only reads")
        elif one.key not in _OBJECTS:
            yield DocumentDraft("fmc.access_policy", address, partial(_policy, one, model, note))
        elif _OBJECTS[one.key] in GROUP_KINDS:
            yield DocumentDraft(GROUP_KINDS[_OBJECTS[one.key]], address, partial(_group, one))
        else:
            values[one.domain].append(one)
    for domain, objects in values.items():
        yield DocumentDraft("fmc.objects", {"domain": domain}, partial(_values, objects, model))


def _declared(model: Json, note: Note) -> Iterator[_Declared]:
    for domain in _maps(_inside(model, "fmc").get("domains") or [], "`domains`"):
        path = domain_path(_name(domain, "a domain"))
        others = [key for key in domain if key not in ("name", *_CONVERTED)]
        for part, keys in _CONVERTED.items():
            lists = _inside(domain, part)
            others += (key for key in lists if key not in keys)
            for key in keys:
                for fields in _maps(lists.get(key) or [], f"`{key}`"):
                    yield _Declared(path, key, _name(fields, f"one of the `{key}`"), fields)
        if others:
            note(f"not converted, in domain `{path}`: {', '.join(map(shown_key, others))}")


def _policy(policy: _Declared, model: Json, note: Note) -> Json:
    place, defaults_place = "the policy", f"`defaults` of `{policy.key}`"
    fields = resolved(policy.fields, place)
    _require_known(
        fields, (*_POLICY, "name", "description", "prefilter_policy", "categories", "access_rules"), place
    )
    if fields.get("prefilter_policy"):
        note(f"`prefilter_policy` of policy `{policy.name}` is left out; no document has it")
    defaults = resolved(_inside(model, "defaults", "fmc", "domains", "policies", policy.key), defaults_place)
    _require_known(defaults, (*_POLICY_DEFAULTS, "access_rules"), defaults_place)
    _require_known(rule_defaults := _inside(defaults, "access_rules"), _RULE_DEFAULTS, defaults_place)
    default = _MODULE_DEFAULTS | _single(defaults, _POLICY, defaults_place) | _single(fields, _POLICY, place)
    inherited = _single(rule_defaults, _RULE, defaults_place)
    conditions = _OLD_CONDITIONS if policy.key == _OLD_POLICIES else _CONDITIONS
    categories = _maps(fields.get("categories", []), "`categories`")
    return {
        "authoritative": True,
        **{default_field(name): default.get(name) for name in DEFAULT_FIELDS},
        "categories": [_texts(one, ("name", "section"), "a category") for one in categories] or None,
        "rules": [
            _rule(one, inherited, conditions)
            for one in _maps(fields.get("access_rules", []), "`access_rules`")
        ],
    }


def _rule(fields: Json, inherited: Json, conditions: Mapping[str, str]) -> Item:
    name = _name(fields, "a rule")
    place = f"rule `{name}`"
    _require_known(fields, (*_RULE, *conditions), place)
    rule: Json = {"name": name, "action": None} | _single(fields, _RULE, place)
    for key in filter(conditions.__contains__, fields):
        members = rule.setdefault(conditions[key], [])
        for given in _of_type(fields[key], list, f"`{key}` of {place}"):
            if (member := _member(key, given, f"{name}.{key}")) not in members:
                members.append(member)
    return rule_item(rule | {field: value for field, value in inherited.items() if field not in rule})


def _member(key: str, given: Any, path: str) -> Json:
    place = f"a member of `{path}`"
    if key.endswith("port_literals"):
        return port_literal(_texts(given, PORT_FIELDS, place), path)
    if key == "vlan_tag_literals":
        return _texts(given, ("start_tag", "end_tag"), place)
    if key == "url_categories":
        fields = _texts(given, ("category", "reputation"), place)
        return {"name": fields.pop("category", None), **fields}
    text = _of_type(given, str, place)
    if key == "url_literals":
        return {"url": text}
    if key.endswith("literals"):
        return network_literal(text, path)
    return {"name": text, "type": "Geolocation"} if key.endswith("geolocations") else {"name": text}


def _single(fields: Json, spellings: Mapping[str, str], place: str) -> Json:
    """The keys that hold one value, under our names."""
    given: Json = {}
    for key, value in fields.items():
        if (name := spellings.get(key)) is None or (value is None and name != "time_range"):
            continue
        if name in given:
            raise CannotConvert(f"{place} has `{key}` in both its spellings; remove one")
        text = _of_type(value, str, f"`{key}` of {place}")
        if name in _RULE_DEFAULTS.values():
            if text.lower() not in ("true", "false"):
                raise CannotConvert(f"`{key}` of {place} is neither `true` nor `false`; correct it")
            given[name] = text.lower() == "true"
        elif name in RULE_FIELDS:
            given[name] = {"name": text} if RULE_FIELDS[name].types else text.upper()
        else:
            given[name] = text
    return given


def _group(group: _Declared) -> Json:
    lists = ("objects", "literals") if group.key == "network_groups" else ("objects",)
    _require_known(fields := resolved(group.fields, "the group"), (*_OBJECT_KEYS, *lists), "the group")
    members = {
        key: [
            _member(key, one, f"{group.name}.{key}")
            for one in _of_type(fields.get(key, []), list, f"`{key}`")
        ]
        for key in lists
    }
    return group_content(members["objects"], members.get("literals"))


def _values(objects: Iterable[_Declared], model: Json) -> Json:
    items = []
    for one in objects:
        type, place = _OBJECTS[one.key], f"object `{one.name}`"
        defaults = _inside(model, "defaults", "fmc", "domains", "objects", one.key)
        fields = _texts(resolved(defaults | one.fields, place), (*_OBJECT_KEYS, *VALUE_FIELDS[type]), place)
        value = {ours: fields.get(theirs) for theirs, ours in VALUE_FIELDS[type].items()}
        items.append(object_value(one.name, type, value, one.name))
    return {"authoritative": True, "objects": sorted(items, key=lambda item: item.names)}


def _require_known(fields: Json, known: Iterable[str], place: str) -> None:
    if others := sorted(fields.keys() - set(known)):
        raise CannotConvert(
            f"{place} has {shown_key(others[0])}, which the module is not known to read, so FMC may not "
            "have what the file says; correct or remove that key"
        )


def _texts(value: Any, known: Iterable[str], place: str) -> Json:
    """A map of single values."""
    _require_known(_of_type(value, dict, place), known, place)
    return {key: _of_type(text, str, f"`{key}` of {place}") for key, text in without_unset(value).items()}


def _name(fields: Json, what: str) -> str:
    place = f"the `name` of {what}"
    return _of_type(resolved(fields.get("name"), place), str, place)


def _inside(fields: Json, *keys: str) -> Json:
    for key in keys:
        fields = _of_type(fields.get(key) or {}, dict, f"`{key}`")
    return fields


def _maps(value: Any, place: str) -> list[Json]:
    return [_of_type(one, dict, f"an item of {place}") for one in _of_type(value, list, place)]


def _of_type(value: Any, type: type[T], place: str) -> T:
    """A key without a value is refused too: a list that has lost its members would match anything."""
    if not isinstance(value, type):
        form = {"str": "one value", "list": "a list", "dict": "a map"}[type.__name__]
        raise CannotConvert(f"{place} must be {form}; correct it")
    return value
