"""Which target is which object on the platform, so that an event can be routed without a read."""

from collections import ChainMap, defaultdict
from collections.abc import Container, Mapping, Sequence
from functools import cached_property

from grantkeeper.engine.records import Stored
from grantkeeper.model.text import glob


class Routes(Stored):
    """The platform's id of each target. Without it, events cause sweeps."""

    ids: dict[str, str] = {}  # target -> platform id
    unread: dict[str, str] = {}  # the last ids of targets that could not be read; they route no event
    instance: str = ""  # the server that gave these ids
    aliases: dict[str, str] = {}  # target -> the id that events give it since it was renamed
    followed: list[str] = []  # the targets that were last read with the finding `renamed`

    @property
    def known_ids(self) -> Mapping[str, str]:
        return ChainMap(self.ids, self.unread)

    def known_id(self, target: str) -> str | None:
        """As `known_ids.get`, which is several times slower. A sweep asks for every target."""
        return self.ids.get(target) or self.unread.get(target)

    def only(self, targets: Container[str]) -> "Routes":
        """A copy without the other targets."""
        ids, unread = ({t: id for t, id in side.items() if t in targets} for side in (self.ids, self.unread))
        return Routes(ids=ids, unread=unread, instance=self.instance, followed=list(self.followed))

    @cached_property
    def _targets(self) -> dict[str, set[str]]:
        targets = defaultdict(set)
        for target, platform_id in self.ids.items():
            targets[platform_id].add(target)
        return targets

    def targets_of(self, platform_id: str) -> set[str]:
        return self._targets.get(platform_id, set())

    def other_names(self, target: str, platform_id: str) -> list[str]:
        """Other targets of its kind that are this object."""
        word = target.partition("/")[0] + "/"
        return sorted(
            other for other in self.targets_of(platform_id) if other != target and other.startswith(word)
        )

    def learn(self, target: str, platform_id: str | None) -> bool:
        """Records the target's id. Returns whether it has changed."""
        was_unread = self.unread.pop(target, None) is not None
        if self.ids.get(target) == platform_id:
            return was_unread
        self.targets_of(self.ids.get(target, "")).discard(target)
        self.ids.pop(target, None)
        if platform_id is not None:
            self._targets[platform_id].add(target)
            self.ids[target] = platform_id
        return True

    def note_alias(self, target: str, alias: str) -> bool:
        """Returns whether it has changed."""
        before = self.aliases.pop(target, "")
        self.aliases |= {target: alias} if alias else {}
        return before != alias

    def note_followed(self, target: str, is_followed: bool) -> bool:
        """Returns whether it has changed."""
        if is_followed == (target in self.followed):
            return False
        self.followed = sorted({*self.followed} ^ {target})
        return True

    def renamed_to(self, patterns: Sequence[str]) -> set[str]:
        """The targets that these ids name by their aliases."""
        return {target for target, alias in self.aliases.items() if any(glob(one, alias) for one in patterns)}

    def note_unread(self, target: str) -> bool:
        """Sets the target's id aside, so that a later rename is followed. Returns whether it had one."""
        if (platform_id := self.ids.get(target)) is None:
            return False
        self.learn(target, None)
        self.unread[target] = platform_id
        return True

    def note_instance(self, instance: str) -> bool:
        """Forgets every id if this is another server. Returns whether anything has changed."""
        if instance in ("", self.instance):
            return False
        for target in list(self.known_ids) if self.instance else ():
            self.learn(target, None)
        self.instance = instance
        return True
