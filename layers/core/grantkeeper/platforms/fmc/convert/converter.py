"""Converts both generations of FMC's Terraform provider, and Cisco's network-as-code YAML."""

from collections.abc import Iterator, Sequence

from grantkeeper.conversion.contract import Converter, DocumentDraft, SourceFile
from grantkeeper.platforms.fmc.connector import FmcConnector

from .live import Live
from .nac import nac_drafts
from .nac_files import merged_model
from .object_names import ObjectNames
from .objects import object_drafts
from .policies import Policies

_LEFT_OUT = (
    "fmc_access_control_policy_inheritance",
    "fmc_prefilter_policy",
    "fmc_host_overrides",
    "fmc_network_overrides",
    "fmc_range_overrides",
    "fmc_fqdn_overrides",
    "fmc_network_group_overrides",
    "fmc_network_objects_bulk",
)


class FmcConverter(Converter[FmcConnector]):
    """Gives a document for each policy and each group, and one for the values of a domain's objects."""

    prefix = "fmc_"
    suffixes = (".yaml", ".yml")

    def from_terraform(self) -> Iterator[DocumentDraft]:
        live = Live(self)
        object_names = ObjectNames(self, live)
        self.note_left_out(_LEFT_OUT, "no document has a field for it")
        yield from Policies(self, object_names, live).drafts()
        yield from object_drafts(self, object_names, live)

    def from_files(self, files: Sequence[SourceFile]) -> Iterator[DocumentDraft]:
        return nac_drafts(merged_model(files, self.parse_yaml, self.note), self.note)
