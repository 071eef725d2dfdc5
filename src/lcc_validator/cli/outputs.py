"""The files that the judging verbs write."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Collection, Iterable, Mapping, Sequence

from lcc_validator.report.evidence import EVIDENCE, SEAL, json_bytes
from lcc_validator.report.pages import PAGE, environment
from lcc_validator.report.result_file import Record
from lcc_validator.report.tables import csv_bytes, junit_bytes
from lcc_validator.report.writing import refuse_early, refuse_foreign, write_files, write_report

_TABLES: dict[str, Callable[[Sequence[Record]], bytes]] = {"csv": csv_bytes, "junit": junit_bytes}


@dataclass(frozen=True)
class Outputs:
    """What `--report`, `--json`, `--csv` and `--junit` ask for."""

    report: Path | None
    files: Mapping[str, Path]

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> Outputs:
        given = {kind: getattr(args, kind, None) for kind in ("json", *_TABLES)}
        report = args.report.expanduser() if args.report else None
        return cls(report, {kind: path.expanduser() for kind, path in given.items() if path})

    @property
    def paths(self) -> list[Path]:
        return [*self.files.values(), *([self.report] if self.report else [])]

    def refuse_early(self, inputs: Collection[Path], own: Mapping[str, str], others: Iterable[str] = ()) -> None:
        """`own` names the report's copy of each kind of file, which a flag may name too; `others`, its other files."""
        targets = list(self.files.values())
        if self.report:
            environment()
            named = {own[kind] for kind, path in self.files.items() if self._is(path, own.get(kind))}
            names = [PAGE, EVIDENCE, SEAL, *own.values(), *others]
            refuse_foreign(self.report, names)
            targets += [self.report / name for name in names if name not in named]
        refuse_early(targets, inputs)

    def write(
        self, content: object, records: Sequence[Record], report: Mapping[str, bytes], inputs: Collection[Path]
    ) -> None:
        """`content` goes into the JSON, `records` into the tables, and `report` has the report's sealed files."""
        if self.report:
            write_report(self.report, report, inputs)
        made = {
            path: _TABLES[kind](records) if kind in _TABLES else json_bytes(content)
            for kind, path in self.files.items()
        }
        write_files(made, inputs)
        if self.report:
            print(f"report: {self.report / PAGE}")

    def _is(self, path: Path, name: str | None) -> bool:
        return bool(self.report and name and path.resolve() == (self.report / name).resolve())
