"""The files that `lcc check` and `lcc falsify` write."""

from __future__ import annotations

import argparse
from contextlib import contextmanager
from dataclasses import dataclass
from os.path import realpath
from pathlib import Path
from typing import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from lcc_validator.errors import InputError
from lcc_validator.io.json_text import json_bytes
from lcc_validator.io.outputs import Kind, Outputs, Refused
from lcc_validator.report.folder import claim_report, evidence_in, set_aside_unlisted, write_report
from lcc_validator.report.pages import PAGE, environment
from lcc_validator.report.result_file import RESULT_JSON, Record
from lcc_validator.report.tables import CSV, JUNIT, csv_bytes, junit_bytes

_TABLES: dict[str, Callable[[Sequence[Record]], bytes]] = {"csv": csv_bytes, "junit": junit_bytes}


@dataclass(frozen=True)
class ResultFiles:
    """What `--report`, `--json`, `--csv` and `--junit` ask for."""

    report: Path | None
    by_flag: Mapping[str, Path]
    """Without a flag that names the report's own copy of its file."""
    copies: Collection[str]
    force: bool

    @classmethod
    def from_args(cls, args: argparse.Namespace, copies: Mapping[str, str]) -> ResultFiles:
        """`copies` has the name under which the report holds each flag's file."""
        report = args.report.expanduser() if args.report else None
        by_flag = {flag: path.expanduser() for flag in ("json", *_TABLES) if (path := getattr(args, flag, None))}
        for flag, name in copies.items():
            if report and flag in by_flag and realpath(by_flag[flag]) == realpath(report / name):
                del by_flag[flag]
        return cls(report, by_flag, copies.values(), args.force)

    @contextmanager
    def claimed(
        self, inputs: Iterable[Path], others: Iterable[str] = (), json: Kind = RESULT_JSON
    ) -> Iterator[Outputs]:
        """`others` names the report's files besides its page and the copies."""
        kinds = {"json": json, "csv": CSV, "junit": JUNIT}
        with self._naming_the_earlier_report(), Outputs(inputs, force=self.force) as outputs:
            if self.report:
                environment()
                claim_report(outputs, self.report, [PAGE, *self.copies, *others])
            for flag, path in self.by_flag.items():
                outputs.claim(path, kinds[flag])
            yield outputs

    def write(self, outputs: Outputs, content: object, records: Sequence[Record]) -> None:
        """`content` goes into the JSON, and `records` into the tables."""
        contents = {flag: make(records) for flag, make in _TABLES.items()}
        self.write_by_flag(outputs, {"json": json_bytes(content), **contents})

    def write_by_flag(self, outputs: Outputs, contents: Mapping[str, bytes]) -> None:
        for flag, path in self.by_flag.items():
            outputs.write(path, contents[flag])

    def write_report(self, outputs: Outputs, sealed: Mapping[str, bytes], listed: Iterable[Path] = ()) -> None:
        """`listed` has the folders of a batch's reports."""
        assert self.report is not None
        write_report(outputs, self.report, sealed)
        set_aside_unlisted(outputs, self.report, listed)

    def print_report_path(self) -> None:
        if self.report:
            print(f"report: {self.report / PAGE}")

    @contextmanager
    def _naming_the_earlier_report(self) -> Iterator[None]:
        """A run that fails leaves that report as it was, and it must not be taken for this run's."""
        try:
            yield
        except InputError as error:
            earlier = evidence_in(self.report) if self.report and not isinstance(error, Refused) else {}
            if not self.report or not earlier:
                raise
            raise InputError(f"{error}; {self.report / PAGE} is still the report of {earlier['written_at']}") from error
