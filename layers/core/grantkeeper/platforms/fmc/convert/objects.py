"""Makes the documents of Terraform's address and port objects, and of their groups."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from grantkeeper.conversion.contract import Converter, DocumentDraft, Item
from grantkeeper.conversion.resources import CannotConvert, Resource
from grantkeeper.platforms.fmc.kinds import network_group, port_group
from grantkeeper.platforms.fmc.shapes import Json

from .live import Live
from .object_names import OBJECT_TYPES, FileObject, ObjectNames, objects_in
from .rules import RuleReader, literal
from .values import GROUP_KINDS, VALUE_FIELDS, group_content, object_value, require_understood

_COMMON = ("id", "type", "name", "domain", "description", "overridable")


def object_drafts(
    converter: Converter[Any], object_names: ObjectNames, live: Live
) -> Iterator[DocumentDraft]:
    values: dict[str, list[Resource]] = defaultdict(list)  # by domain
    drafts = []
    for name, type in OBJECT_TYPES.items():
        for resource in converter.resources.managed(name) if type in VALUE_FIELDS | GROUP_KINDS else ():
            with converter.placing(resource, "objects/" if type in VALUE_FIELDS else ""):
                domain = live.domain_of(resource, type, is_provider_1=_is_provider_1(resource))
                if type in VALUE_FIELDS:
                    values[domain] += [resource] if {"name", "items"}.intersection(resource.names()) else []
                    continue
                for group in objects_in(resource):
                    content = partial(_group, group, type, RuleReader(object_names, domain))
                    address = {"name": group.name, "domain": domain}
                    drafts.append(DocumentDraft(GROUP_KINDS[type], address, content, [resource]))
    yield from drafts
    for domain, resources in values.items():
        if resources:
            yield DocumentDraft(
                "fmc.objects", {"domain": domain}, partial(_values, resources, live), resources
            )


def _is_provider_1(resource: Resource) -> bool:
    """Early versions of provider 2 have `fmc_fqdn_objects` too, with `items`."""
    return resource.type.endswith("_objects") and "name" in resource.names()


def _group(group: FileObject, type: str, reader: RuleReader) -> Json:
    block = group.block
    if type == "PortObjectGroup":
        require_understood(block, (*_COMMON, "objects"))
        members = port_group.PortGroupKind.members
        return group_content((reader.reference(one, members) for one in block.blocks("objects")), None)
    require_understood(block, (*_COMMON, "objects", "literals", "network_groups"))
    objects = [
        reader.reference(one, network_group.NetworkGroupKind.members) for one in block.blocks("objects")
    ]
    objects += ({"name": name, "type": type} for name in block.texts("network_groups"))
    return group_content(objects, [literal("literals", one) for one in block.blocks("literals")])


def _values(resources: Sequence[Resource], live: Live) -> Json:
    items = [_value(one, live) for resource in resources for one in objects_in(resource)]
    return {"authoritative": True, "objects": sorted(items, key=lambda item: item.names)}


def _value(one: FileObject, live: Live) -> Item:
    block, type = one.block, OBJECT_TYPES[one.block.resource.type]
    spellings = VALUE_FIELDS[type] | {"value": "value"}
    require_understood(block, (*_COMMON, *spellings))
    fields = {spellings[name]: block.optional(name) for name in block.names() if name in spellings}
    if fields.get("icmp_code") == "0" and _is_provider_1(block.resource):
        need = f"provider 1 stores 0 in `{block.place('code')}` both for code 0 and for every code"
        if not (found := live.find(type, block.text("id"), need)):
            raise CannotConvert(f"{need}, and FMC does not have the object; apply first")
        fields["icmp_code"] = None if found[1].get("code") is None else "0"
    return object_value(one.name, type, fields, block.place("name").removesuffix(".name"))
