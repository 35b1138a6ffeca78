"""A scenario's targets and documents, and the people who change them."""

import copy
import json
from collections import deque
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from grantkeeper.estate.folder import load_estate
from grantkeeper.model.settings import Limits
from grantkeeper.operations import bucket_diff, publishing
from tests.chaos.rigs import BLANKET, FENCE, FENCED, WIDE, by_number

DECLARABLE = (0, 1, 2, 4, 5, 6, 7, 8)  # 3 would overlap WIDE
ROGUES = (10, 11, 12, 13, 14)
RESTRICTION, PROTECTED, IGNORED = 16, 17, 18
# In a large scenario, each is more than a pass writes without putting rogue access first.
FLOOD, BULK = tuple(range(50, 61)), tuple(range(70, 81))
UNDOCUMENTED = 9  # a target
EDITIONS = 3  # each drops one item at most, so the documents alone never pass a limit


class Estate:
    def __init__(self, rig, world, rng):
        self.rig, self.world, self.rng = rig, world, rng
        self.is_large = rng.random() < 0.3
        self.targets = range(rng.choice((1, 2, 2)))
        self.ids = {target: rig.create(target) for target in (*self.targets, UNDOCUMENTED)}
        self.authoritative = {target: rng.random() < 0.7 or rig.one_value for target in self.targets}
        # One value is protected or ignored whole, so no item of it can be.
        self._spared = () if rig.one_value else (PROTECTED, IGNORED)
        self.lists = {target: self._editions() for target in self.targets}
        self.snapshot = 0  # the one in force
        self.edited = set()  # (target, item) that an outsider has ever changed
        self.unannounced = set()  # targets that have lost an event, or had a change that raises none
        self.on_edit = lambda target, items: None
        self._uploads = deque()
        self._senders = {}  # a webhook's body -> the target of the outside edit behind it

        more = FLOOD + BULK if self.is_large else ()
        rig.document(UNDOCUMENTED, [*DECLARABLE, *ROGUES, PROTECTED, IGNORED, *more])  # makes what they name
        self.goals = {
            target: [self._permits_of(items) for items in self.lists[target]] for target in self.targets
        }
        for target in self.targets:
            others = [item for item in self._spared if rng.random() < 0.6]
            for item in (*self.lists[target][0], *others):
                rig.add(target, item, actor="founder")
        world.drop_events()
        world.clock.sleep(3600)  # so that the feeds do not tell of the seeding
        world.upload(self._files(0))
        # Where every change is an update, the limits would count a document's additions too.
        limits = {"limits": {"per_target": 100, "per_connection": 1000}} if rig.only_updates else {}
        world.configure(protect=[rig.label(0, PROTECTED)] if self._spared else [], **limits)
        world.clock.sleep(5)

    def _editions(self):
        rng, size = self.rng, 6 if self.is_large else 3
        items, bulk = rng.sample(DECLARABLE, size), ()
        fence = [FENCE, WIDE] if self.rig.kind in FENCED and rng.random() < 0.7 else []
        editions = []
        for _ in range(EDITIONS):
            editions.append([*items, *bulk, *fence])
            new = rng.choice([item for item in DECLARABLE if item not in items])
            items = rng.sample([*rng.sample(items, len(items) - rng.randint(0, 1)), new], k=size)
            bulk = BULK if self.is_large else ()
        return editions

    def _permits_of(self, items):
        """What the simulator itself permits for this list."""
        for item in self.rig.items(UNDOCUMENTED):
            self.rig.remove(UNDOCUMENTED, item, actor="founder")
        for item in items:
            self.rig.add(UNDOCUMENTED, item, actor="founder")
        return self.rig.permits(UNDOCUMENTED)

    def _files(self, snapshot):
        return {
            f"t{target}.json": self.rig.document(
                target,
                self.lists[target][snapshot],
                authoritative=self.authoritative[target],
                ignore=[self.rig.label(target, IGNORED)] if self._spared else [],
                lift_restrictions=self.rig.restricts,
            )
            for target in self.targets
        }

    def declared(self, target):
        return self.lists[target][self.snapshot]

    def may_pass_the_limit(self, target):
        """An outsider can add a newly declared item first, in the wrong place. Its move then counts too."""
        first, *later = map(set, self.lists[target][: self.snapshot + 1])
        dropped = first.union(*later) - set(self.declared(target))
        misplaced = [item for item in set().union(*later) - first if (target, item) in self.edited]
        return self.rig.ordered and len(dropped) + len(misplaced) > Limits().per_target

    def is_ours(self, target, item):
        """Whether Grantkeeper may change it."""
        if target == UNDOCUMENTED or item in (RESTRICTION, PROTECTED, IGNORED):
            return False
        ever_declared = any(item in items for items in self.lists[target][: self.snapshot + 1])
        return self.authoritative[target] or ever_declared or isinstance(item, str)

    def rogue_access(self, target):
        """The items by which an outsider has widened access, and that must be put right unasked."""
        live, declared = by_number(self.rig.items(target)), self.declared(target)
        # Only an outsider's edit counts: a rule that we have half made, and left disabled, differs too.
        rogue = {
            item for item in declared if live.get(item) == f"altered {item}" and (target, item) in self.edited
        }
        if self.rig.restricts:
            return rogue.union(item for item in declared if item not in live)
        intruders = live.keys() & {*ROGUES, *FLOOD, BLANKET} if self.authoritative[target] else ()
        return rogue.union(intruders)

    def drift(self):
        rig, rng, target = self.rig, self.rng, self.rng.choice(self.targets)
        declared = self.declared(target)
        others = [*self._spared, *([RESTRICTION] if rig.can_restrict else [])] or ROGUES
        choices = [[rng.choice(pool)] for pool in (declared, declared, DECLARABLE, ROGUES, ROGUES, others)]
        choices += [ROGUES, declared[-2:], declared[-2:]]
        if self.is_large:
            choices += [[*FLOOD, rng.choice(declared)]] * 3
        if rig.kind in FENCED and self.authoritative[target]:
            choices.append([BLANKET, rng.choice(declared)])
        self.edit(target, rng.choice(choices))

    def edit(self, target, items):
        rig, sent = self.rig, len(self.rig.sim.outbox)
        for item in items:
            self._disturb(target, item)
        self._senders |= {delivery.body: target for delivery in rig.sim.outbox[sent:]}
        self.edited.update((target, item) for item in items)
        self.on_edit(target, items)

    def _disturb(self, target, item):
        rig, roll = self.rig, self.rng.random()
        live = by_number(rig.items(target)).get(item)
        if live is None:
            (rig.add_restriction if item == RESTRICTION else rig.add)(target, item)
        elif live == item and rig.can_alter and item not in (FENCE, WIDE, BLANKET) and roll < 0.3:
            rig.alter(target, item)
            if rig.alters_silently(target):
                self.unannounced.add(target)
        else:
            rig.remove(target, item)
            if rig.ordered and live == item and roll > 0.7:  # moves it to the end
                rig.add(target, item)

    def note_dropped(self, delivery):
        self.unannounced.add(self._senders.get(delivery.body))

    def begin_publish(self):
        """Runs the real `publish` on a copy of the bucket. `continue_publish` repeats each write."""
        if self._uploads or self.snapshot + 1 == EDITIONS:
            return False
        world, bucket = self.world, copy.copy(self.world.bucket)
        bucket.objects, bucket.versions = dict(bucket.objects), dict(bucket.versions)
        bucket.on_change = lambda key: self._uploads.append((key, bucket.objects.get(key)))
        client = replace(world.client, bucket=bucket)
        with TemporaryDirectory() as folder:
            Path(folder, "grantkeeper.yaml").write_bytes(bucket.get("grantkeeper.yaml").data)
            (documents := Path(folder, "desired", world.connection)).mkdir(parents=True)
            for name, document in self._files(self.snapshot + 1).items():
                (documents / name).write_text(json.dumps(document))
            publishing.publish(client, bucket_diff.compare(client, load_estate(Path(folder))))
        return self.continue_publish()

    def continue_publish(self):
        """Returns whether there was a write to make. The last one deletes the marker."""
        if not self._uploads:
            return False
        key, blob = self._uploads.popleft()
        if blob:
            self.world.bucket.put(key, blob.data)
        else:
            self.world.bucket.delete(key)
        self.snapshot += not self._uploads
        return True
