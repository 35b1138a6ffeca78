"""`SinkingList` must give what a plain walk through the list for each block gives."""

import random

from grantkeeper.model.entries import Entry
from grantkeeper.platforms.fmc.kinds.access_policy.sinking import SinkingList


def walked(keys, block, sinking):
    above, below = keys[: keys.index(block)], keys[keys.index(block) + 1 :]
    return [*(key for key in above if key not in sinking), block, *(k for k in above if k in sinking), *below]


def test_any_steps_give_the_list_that_walking_gives():
    for seed in range(300):
        chance = random.Random(seed)
        keys = [str(number) for number in range(chance.randint(2, 20))]
        groups = [{key: chance.randrange(9) for key in keys[start::3]} for start in (0, 1)]
        chance.shuffle(keys)
        mended = SinkingList([Entry(key, key, {}) for key in keys], *groups)
        for _ in range(12):
            block = chance.choice(keys[chance.randrange(len(keys)) :])
            if chance.random() < 0.2:
                keys.remove(block)
                # As a caller does, it inserts before an entry that was not itself inserted, or at the end.
                before = chance.choice([None, *(key for key in keys if any(key in one for one in groups))])
                keys.insert(keys.index(before) if before else len(keys), block)
                groups = [{key: number for key, number in one.items() if key != block} for one in groups]
                mended.put(Entry(block, block, {}), before)
            else:
                starts = [chance.randrange(10) for _ in groups]
                pairs = zip(groups, starts, strict=True)
                keys = walked(keys, block, {key for one, start in pairs for key in one if one[key] >= start})
                mended.sink(block, *starts)
            assert [entry.key for entry in mended.entries()] == keys, seed
