"""Gives the tests that mostly wait a worker of their own, which ends with them."""

import os

from xdist.scheduler import LoadGroupScheduling

WAITING_GROUP = "bare"


class SpareWorkerWaits(LoadGroupScheduling):
    """Two workers that take turns on one core spoil its caches, and each then needs a tenth more CPU."""

    def _reschedule(self, node):
        is_spare = len(self.nodes) > (os.cpu_count() or 1) and WAITING_GROUP in self.assigned_work[node]
        if is_spare and not node.shutting_down:
            node.shutdown()  # once it has run what it was given
        super()._reschedule(node)
