"""`lcc check` on many recordings."""

from __future__ import annotations

import argparse
import math
import posixpath
import sys
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Collection, Mapping, Sequence

from lcc_validator.cli.batch_table import recordings_table, states_table
from lcc_validator.cli.data import named_inputs
from lcc_validator.cli.result_files import ResultFiles
from lcc_validator.errors import EXIT_BAD_INPUT, InputError, blaming
from lcc_validator.exits import EXIT_CODES
from lcc_validator.fleet.batch import run_batch
from lcc_validator.fleet.executors import dask_executor, default_jobs, local_executor
from lcc_validator.fleet.history import History
from lcc_validator.fleet.manifest import is_manifest, read_manifest
from lcc_validator.fleet.store import Store, cache_folder
from lcc_validator.io.document import full_path
from lcc_validator.io.json_text import json_bytes
from lcc_validator.io.lookups import Lookups, noting
from lcc_validator.job import Job
from lcc_validator.report.evidence import EVIDENCE, Bundle, file_sha256, hashed, making
from lcc_validator.report.folder import RECORDINGS, evidence_in, place_when_unlisted
from lcc_validator.report.index import index_page, tally
from lcc_validator.report.pages import PAGE
from lcc_validator.report.result_file import Record, severity
from lcc_validator.report.states import CameraState, camera_states
from lcc_validator.report.tables import csv_bytes, junit_bytes, printable

_TABLES = {"json": "results.json", "csv": "results.csv", "junit": "junit.xml"}


def add_batch_arguments(parser: argparse.ArgumentParser) -> None:
    about = "Several DATA are a batch. So is a manifest: a .csv or .yaml list of robot, recording and calibration."
    add = parser.add_argument_group("batch", about).add_argument
    add("--batch", action="store_true", help="treat even one DATA as a batch, so that a script gets one kind of output")
    add("--jobs", "-j", type=int, metavar="N", default=default_jobs(), help="check N at once (default: %(default)s)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, whose workers see the same paths")
    add(
        "--timeout", type=float, metavar="S", default=3600.0, help="give a recording up after S seconds (default: 3600)"
    )
    add("--latest", action="store_true", help="exit, and fail JUnit cases, by each robot's present state alone")
    add("--fresh", action="store_true", help="check again what an earlier run has finished")


def is_batch(args: argparse.Namespace) -> bool:
    """Whether the command asks for a list of results rather than for one."""
    by_flag = bool(args.batch or args.scheduler or args.latest)
    if args.pool and by_flag:
        raise InputError("--pool gives one result, so it goes with none of --batch, --scheduler and --latest")
    return not args.pool and (len(args.data) > 1 or is_manifest(args.data[0]) or by_flag)


def check_batch(args: argparse.Namespace, template: Job) -> int:
    if not (args.jobs >= 1 and 0 < args.timeout < math.inf):
        raise InputError("--jobs must be 1 or more, and --timeout more than 0")
    files = ResultFiles.from_args(args, _TABLES)
    with files.claimed(named_inputs(args)) as outputs:
        manifests = hashed(full_path(path) for path in args.data if is_manifest(path))
        with noting() as lookups:
            jobs = [job for path in args.data for job in _jobs_of(path, _with_full_paths(template))]
        jobs = [replace(job, back=(f"../../{PAGE}", "All recordings")) for job in jobs] if files.report else jobs
        # Nothing in the cache is the user's.
        store = (
            Store(files.report / RECORDINGS, jobs, force=args.force)
            if files.report
            else Store(cache_folder(), jobs, force=True)
        )
        outputs.protect(store.inputs)
        has_robots, parts = any(job.robot for job in jobs), list(map(store.folder, jobs))
        if args.latest and not has_robots:
            raise InputError("--latest needs to know whose recordings these are; name the robots in a manifest")
        history = History(files.report, outputs, _TABLES["json"]) if files.report and has_robots else None

        done = _run(args, list(dict.fromkeys(jobs)), store)
        records = linked = [done[job] for job in jobs]
        if files.report:
            linked = list(map(_linked, records, parts))
            _relinked(history.records if history else (), files.report, set(parts))
        states = camera_states(linked, history.records if history else ())
        _print_tables(records, states, latest=args.latest)

        outputs.protect(store.inputs)
        junit = junit_bytes(records, states, latest=args.latest)
        tables = {"json": json_bytes(records), "csv": csv_bytes(records), "junit": junit}
        files.write_by_flag(outputs, tables)
        if files.report:
            files.write_report(outputs, _report(files.report, linked, states, tables, manifests, lookups), parts)
        if history:
            history.save(states)
    files.print_report_path()
    return _concluded([*(state.now for state in states), *_unnamed(records)] if args.latest else records)


def _unnamed(records: Sequence[Record]) -> list[Record]:
    return [record for record in records if not record["robot"]]


def _print_tables(records: Sequence[Record], states: Sequence[CameraState], *, latest: bool) -> None:
    if shown := (_unnamed(records) if latest else records):
        print(recordings_table(shown))
    if states:
        print(states_table(states))


def _concluded(counted: Sequence[Record]) -> int:
    worst = min(counted, key=severity)["verdict"]
    print(f"{worst.upper()}: {', '.join(f'{count} {name}' for name, count in tally(counted).items() if count)}")
    return EXIT_BAD_INPUT if worst == "error" else EXIT_CODES[worst]


def _with_full_paths(job: Job) -> Job:
    """A worker need not run in this folder."""

    def full(name: str) -> str:
        return name and str(full_path(name))

    calibration, intrinsics = full(job.selection.calibration_file), full(job.selection.intrinsics_file)
    selection = replace(job.selection, calibration_file=calibration, intrinsics_file=intrinsics)
    return replace(job, selection=selection, settings=replace(job.settings, image_mask=full(job.settings.image_mask)))


def _jobs_of(path: Path, template: Job) -> list[Job]:
    if not is_manifest(path):
        return [replace(template, recording=full_path(path))]
    jobs, ignored = read_manifest(path, template)
    if ignored:
        _tell(f"{path}: these columns are not used: {', '.join(ignored)}")
    return jobs


def _run(args: argparse.Namespace, jobs: list[Job], store: Store) -> dict[Job, Record]:
    done = {} if args.fresh else {job: record for job in jobs if (record := store.finished(job))}
    waiting = [job for job in jobs if job not in done]
    with nullcontext() if args.report else blaming("without --report, results are kept under XDG_CACHE_HOME"):
        store.refuse_early(waiting)
    if done:
        _tell(f"{len(done)} of {len(jobs)} are finished and unchanged, in {store.root}")
    if not waiting:
        return done
    where = dask_executor(args.scheduler) if args.scheduler else local_executor(args.jobs)
    with where as executor, closing(run_batch(waiting, executor, store, args.timeout)) as ending:
        for job, record in ending:
            done[job] = record
            _tell(f"[{len(done)}/{len(jobs)}] {record['verdict']}: {job.recording}")
    return done


def _linked(record: Record, part: Path) -> Record:
    """With the link to its report from the index, now and once it has left the batch."""
    if not evidence_in(part):
        return record
    return {**record, "page": f"{RECORDINGS}/{part.name}/{PAGE}", "page_later": f"{place_when_unlisted(part)}/{PAGE}"}


def _relinked(earlier: Sequence[Record], folder: Path, listed: Collection[Path]) -> None:
    """A report that has left the batch is set aside, but one that was checked again is gone."""
    for record in earlier:
        later, part = record.get("page_later", ""), (folder / record.get("page", "")).parent
        leaves_now = part not in listed and bool(evidence_in(part)) and later == f"{place_when_unlisted(part)}/{PAGE}"
        record["page"] = later if later and (leaves_now or (folder / later).exists()) else ""


def _report(
    folder: Path,
    linked: Sequence[Record],
    states: Sequence[CameraState],
    tables: Mapping[str, bytes],
    manifests: dict[Path, str],
    lookups: Lookups,
) -> dict[str, bytes]:
    facts = {**making(), "manifests": list(map(str, manifests))}
    files = {PAGE: index_page(linked, states, facts), **{_TABLES[flag]: content for flag, content in tables.items()}}
    parts = [posixpath.dirname(record["page"]) for record in linked if "page" in record]
    digests = {part: file_sha256(folder / part / EVIDENCE) for part in parts}
    return Bundle(files, facts, manifests, digests, lookups).sealed(folder)


def _tell(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
