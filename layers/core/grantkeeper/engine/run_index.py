"""An index of what each run is about, which lets `history` skip the records of other targets.

The settings check extends it, so a repair pays nothing for it. It only ever excuses a record from being read:
a run that it lacks is read like any other, so a late, lost or half-built index hides nothing.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, takewhile

from pydantic import ValidationError

from grantkeeper.engine.catalog.cache import CatalogCache
from grantkeeper.engine.messages import ESTATE, id_floor
from grantkeeper.engine.ports import CALLS_AT_ONCE, Bucket, Forbidden
from grantkeeper.engine.records import RUNS_PREFIX, RunRecord, Stored, run_ids_of, run_key
from grantkeeper.engine.slices import Slice
from grantkeeper.engine.state import ConnectionState
from grantkeeper.model.reports import JsonModel
from grantkeeper.platforms.budget import Clock

# A run is indexed when it is this old, and so past the function's timeout: no older id can still appear.
SETTLED_SECONDS = 200
INDEXING_SECONDS = 3.0  # of each settings check
RUNS_A_PAGE = 5_000
NAMES_A_PAGE = 100_000
MAX_RECORD_BYTES = 16 * 2**20


class Outline(JsonModel):
    """What one run is about."""

    connection: str
    targets: list[str] = []  # full ids
    subjects: list[str] = []  # of its unreviewed changes, with their connection
    about_the_connection: bool = False

    @classmethod
    def of(cls, record: RunRecord) -> "Outline":
        return cls(
            connection=record.connection,
            targets=[report.target for report in record.targets],
            subjects=[event.target for event in record.unreviewed],
            about_the_connection=record.is_about_the_connection,
        )


class IndexPage(Stored):
    """The outlines of consecutive runs. It is named after the first."""

    runs: dict[str, Outline] = {}

    @property
    def is_full(self) -> bool:
        names = sum(len(run.targets) + len(run.subjects) for run in self.runs.values())
        return len(self.runs) >= RUNS_A_PAGE or names >= NAMES_A_PAGE


def skipping(
    bucket: Bucket, pages: Mapping[str, str], runs: Iterable[str], wanted: Callable[[Outline], bool]
) -> Iterator[str]:
    """These runs, which are in order, without those that are known not to be `wanted`."""
    starts, start, page = sorted(pages), None, IndexPage()
    for run in runs:
        if (place := bisect_right(starts, run)) and starts[place - 1] != start:
            start = starts[place - 1]
            page = _load(bucket, pages, start)
        if run not in page.runs or wanted(page.runs[run]):
            yield run


def extend(bucket: Bucket, state: ConnectionState, clock: Clock) -> bool:
    """Indexes the next runs, oldest first, for a few seconds. Returns whether more may be waiting."""
    settled = id_floor(clock.now() - SETTLED_SECONDS)
    state.indexed_to = min(state.indexed_to, settled)  # it is later only if a clock was wrong
    listed = run_ids_of(key for key, _ in bucket.list(RUNS_PREFIX, after=run_key(state.indexed_to)))
    runs = takewhile(lambda run: run < settled, listed)
    if not (batch := list(islice(runs, CALLS_AT_ONCE))):
        return False
    start = max((start for start in state.index_pages if start <= batch[0]), default=batch[0])
    page, time = _load(bucket, state.index_pages, start), Slice(clock, INDEXING_SECONDS)
    if page.is_full:
        _drop_expired(bucket, state)
        start, page = batch[0], IndexPage()
    last = state.indexed_to
    with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
        while batch and time.lasts() and not page.is_full:
            for run, data in zip(batch, pool.map(partial(_download, bucket), batch), strict=True):
                if outline := _outline(data):
                    page.runs[run] = outline
            last, batch = batch[-1], list(islice(runs, CALLS_AT_ONCE))
    state.index_pages[start] = CatalogCache(bucket, ESTATE).store(page, _name(start))
    state.indexed_to = last
    return bool(batch)


def read_run(bucket: Bucket, run: str) -> RunRecord | None:
    """None if there is no such record, or it has expired."""
    blob = bucket.get(run_key(run))
    return RunRecord.model_validate_json(blob.data) if blob else None


def _download(bucket: Bucket, run: str) -> bytes:
    try:
        blob = bucket.get(run_key(run), limit=MAX_RECORD_BYTES)
    except Forbidden:
        return b""
    return blob.data if blob else b""


def _outline(data: bytes) -> Outline | None:
    """None if the record cannot be read whole, or is unfinished and so may yet gain targets."""
    try:
        record = RunRecord.model_validate_json(data)
    except ValidationError:
        return None
    return Outline.of(record) if record.finished else None


def _drop_expired(bucket: Bucket, state: ConnectionState) -> None:
    """Deletes the pages whose runs have all left the bucket."""
    oldest = next(run_ids_of(key for key, _ in bucket.list(RUNS_PREFIX)), "")
    for start in sorted(start for start in state.index_pages if start <= oldest)[:-1]:
        CatalogCache(bucket, ESTATE).delete(IndexPage, _name(start))
        del state.index_pages[start]


def _load(bucket: Bucket, pages: Mapping[str, str], start: str) -> IndexPage:
    return CatalogCache(bucket, ESTATE).load(IndexPage, pages.get(start), _name(start)) or IndexPage()


def _name(start: str) -> str:
    return f"runs-{start}"
