"""Gathers the Terraform resources of each access policy, and makes its document."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from grantkeeper.conversion.contract import Converter, DocumentDraft
from grantkeeper.conversion.resources import Block, CannotConvert, Resource
from grantkeeper.platforms.fmc.shapes import Json

from .live import POLICY, Layout, Live, PolicyAddress
from .object_names import ObjectNames
from .order import Category, RuleApart, ordered_categories, ordered_rules
from .rules import DEFAULT_ATTRIBUTES, PLACING, RuleReader, place_of
from .values import require_understood, rule_item

_POLICY_1, _POLICY_2 = _POLICIES = ("fmc_access_policies", "fmc_access_control_policy")
_CATEGORY_1, _ = _CATEGORIES = ("fmc_access_policies_category", "fmc_access_category")
_RULES = ("fmc_access_rule", "fmc_access_rules")
_POLICY_IDS = ("access_control_policy_id", "acp", "access_policy_id")
_POLICY_ATTRIBUTES = (
    *("id", "type", "name", "domain", "description", "default_action_id", "default_action_type"),
    *("rules", "manage_rules", "categories", "manage_categories", "prefilter_policy_id"),
    *DEFAULT_ATTRIBUTES,
)


@dataclass
class _Parts:
    """The resources of one policy."""

    id: str | None = None
    policies: list[Resource] = field(default_factory=list)  # none if only its rules are managed
    categories: list[Resource] = field(default_factory=list)
    rules: list[Resource] = field(default_factory=list)


class Policies:
    """The access policies that Terraform manages, wholly or in part."""

    def __init__(self, converter: Converter[Any], object_names: ObjectNames, live: Live) -> None:
        self._converter, self._object_names, self._live = converter, object_names, live

    def drafts(self) -> Iterator[DocumentDraft]:
        found: dict[PolicyAddress, _Parts] = defaultdict(_Parts)
        for policy in self._converter.resources.managed(*_POLICIES):
            with self._converter.placing(policy):
                parts = found[self._address(policy)]
                parts.policies.append(policy)
                parts.id = policy.if_known("id")
        for resource in self._converter.resources.managed(*_RULES, *_CATEGORIES):
            attribute = next((name for name in _POLICY_IDS if name in resource.names()), _POLICY_IDS[0])
            # Offline, a known id fails only if its policy has no target. A look-up can fail at any time.
            is_elsewhere = resource.is_known(attribute) and self._converter.is_offline
            with self._converter.placing(resource, "" if is_elsewhere else "access_policy/"):
                parts = found[self._owner(resource, attribute)]
                (parts.rules if resource.type in _RULES else parts.categories).append(resource)
                parts.id = parts.id or resource.if_known(attribute)
        for address, parts in found.items():
            sources = [*parts.policies, *parts.categories, *parts.rules]
            yield DocumentDraft(
                "fmc.access_policy", address._asdict(), partial(self._content, address, parts), sources
            )

    def _address(self, policy: Resource) -> PolicyAddress:
        domain = self._live.domain_of(policy, POLICY, is_provider_1=policy.type == _POLICY_1)
        return PolicyAddress(policy.text("name"), domain)

    def _owner(self, resource: Resource, attribute: str) -> PolicyAddress:
        if policy := self._converter.resources.named_by(resource, attribute, *_POLICIES):
            return self._address(policy)
        need = f"no resource or data source has the policy of `{resource.place(attribute)}`"
        if not (found := self._live.find(POLICY, resource.text(attribute), need)):
            raise CannotConvert(f"{need}, and neither has FMC; refresh the state")
        return PolicyAddress(found[1]["name"], found[0])

    def _content(self, address: PolicyAddress, parts: _Parts) -> Json:
        if len(parts.policies) > 1:
            raise CannotConvert(f"`{parts.policies[0]}` and `{parts.policies[1]}` both describe it; give one")
        policy, reader = next(iter(parts.policies), None), RuleReader(self._object_names, address.domain)
        if policy:
            require_understood(policy, _POLICY_ATTRIBUTES)
            self._note_left_out(policy, "prefilter_policy_id")
            if "prefilter_policy_id" in policy.names():  # forgotten, nothing would keep that assignment
                self._converter.keep(policy)
        listed, listed_categories = _managed_list(policy, "rules"), _managed_list(policy, "categories")
        if policy and listed is not None and parts.rules:
            raise CannotConvert(
                f"`{policy}` manages all its rules, so Terraform would delete `{parts.rules[0]}`; "
                "set `manage_rules = false`, or move that rule into `rules`"
            )

        def ask(need: str) -> Layout:
            layout = self._live.layout(address, parts.id, need)
            self._converter.note(
                f"policy `{address.name}` has its order from FMC, since the files lack it; review that order"
            )
            return layout

        apart = [rule for resource in parts.rules for rule in self._rules_in(resource, reader)]
        rules = [rule.fields for rule in apart] if listed is None else list(map(reader.rule, listed))
        categories = [*map(_category, [*(listed_categories or ()), *parts.categories])]
        if listed is None or listed_categories is None:  # someone else may have made a rule's category
            declared = {None, *(one.name for one in categories)}
            used = dict.fromkeys(rule["category_name"] for rule in rules)
            categories += (Category(name, None) for name in used if name not in declared)
        categories = ordered_categories(categories, ask)
        self._note_new_rules(
            address, parts, [rule.id for rule in apart] + [b.if_known("id") for b in listed or ()]
        )
        return {
            "authoritative": listed is not None,
            **(reader.default_action(policy) if policy else {}),
            "categories": [{"name": one.name, "section": one.section} for one in categories] or None,
            "rules": list(map(rule_item, ordered_rules(apart, categories, ask) if apart else rules)),
        }

    def _rules_in(self, resource: Resource, reader: RuleReader) -> list[RuleApart]:
        """`fmc_access_rules` is one rule in provider 1, and a list in provider 2."""
        self._note_left_out(resource, "new_comments")
        if "action" in resource.names():
            return [RuleApart(reader.rule(resource), resource, resource.if_known("id"))]
        require_understood(resource, ("id", "items", "section", "category_name", *PLACING))
        return [
            RuleApart(reader.rule(item) | place_of(resource), resource, item.if_known("id"))
            for item in resource.blocks("items")
        ]

    def _note_left_out(self, resource: Resource, attribute: str) -> None:
        if attribute in resource.names():
            self._converter.note(f"`{resource.declaration}.{attribute}` is left out; no document has it")

    def _note_new_rules(self, address: PolicyAddress, parts: _Parts, ids: list[str | None]) -> None:
        if parts.id and None in ids:
            self._converter.note(
                f"the plan may create rules in policy `{address.name}`; if it is enforced, apply before "
                "you publish, or Terraform may find their names taken"
            )


def _managed_list(policy: Resource | None, name: str) -> list[Block] | None:
    """None if the policy's resource leaves these to others."""
    if policy and policy.type == _POLICY_2 and policy.flag(f"manage_{name}") is not False:
        return policy.blocks(name)
    return None


def _category(block: Block) -> Category:
    positions = ("insert_before_category", "insert_before_rule", "insert_after_rule")
    require_understood(block, ("id", "type", "name", "section", "domain", *_POLICY_IDS, *positions))
    # One that is created at a position is in the section of that position.
    is_untold = block.resource.type == _CATEGORY_1 or not set(positions).isdisjoint(block.names())
    section = block.optional("section") or (None if is_untold else "default")
    return Category(block.text("name"), section and section.lower(), is_listed=block.parent is not None)
