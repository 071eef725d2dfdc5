"""The pictures, video, cues and coloured clouds that `lcc overlay` writes."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Collection, Iterable, NamedTuple

import numpy as np

from lcc_validator.errors import blaming
from lcc_validator.frames.records import Cloud
from lcc_validator.io.cloud_files import CLOUD_SUFFIXES, cloud_bytes
from lcc_validator.io.json_text import json_text
from lcc_validator.io.output_kinds import COMMENT_BY_SUFFIX, Seal, json_kind
from lcc_validator.io.outputs import UNMARKED, Kind, Outputs, Refused, is_ours
from lcc_validator.io.pictures import IMAGE_SUFFIXES, picture_bytes
from lcc_validator.io.recording import Recording, holds_frames
from lcc_validator.io.video import VIDEO_CODECS, Video

_CUES_JSON = json_kind("the cues of lcc overlay", ("frame", "valid_projections", "edge_overlap_score"))


class Drawn(NamedTuple):
    """What is made of one pair."""

    name: str
    picture: np.ndarray | None
    info: dict[str, Any]
    coloured: tuple[np.ndarray, np.ndarray] | None


class OverlayFiles:
    """Claims all its files at once, and then writes each pair's as it comes, so that memory does not grow."""

    def __init__(self, args: argparse.Namespace, recording: Recording, outputs: Outputs, rate_hz: float) -> None:
        self.count = 0
        self._args, self._outputs = args, outputs
        self._video: Video | None = None
        self._pictures = _Series(args.output, f".{args.image_format}", IMAGE_SUFFIXES)
        self._clouds = _Series(args.cloud_output, f".{args.cloud_format}", CLOUD_SUFFIXES)
        to_video = args.output and args.output.suffix.lower() in VIDEO_CODECS
        for series in (self._clouds,) if to_video else (self._pictures, self._clouds):
            if series.folder:
                series.claim(outputs, recording, force=args.force)
        if args.json:
            outputs.claim(args.json, _CUES_JSON)
        if to_video:
            outputs.claim(args.output, UNMARKED)
            with outputs.scratch_for(args.output) as scratch:
                self._video = Video(scratch, rate_hz)

    @property
    def targets(self) -> list[str]:
        args = self._args
        return [str(path) for path in dict.fromkeys((args.output, args.json, args.cloud_output)) if path]

    def add(self, drawn: Drawn) -> None:
        if self._video and drawn.picture is not None:
            with blaming(self._args.output):
                self._video.add(drawn.picture)
        elif drawn.picture is not None:
            self._pictures.write(self._outputs, drawn.name, picture_bytes(self._pictures.suffix, drawn.picture))
        if drawn.coloured:
            xyz, colours = drawn.coloured
            self._clouds.write(self._outputs, drawn.name, cloud_bytes(self._clouds.suffix, Cloud(xyz), colours))
        self._append_json(f"{',' if self.count else '['}\n{json_text(drawn.info)}")
        self.count += 1

    def finish(self) -> None:
        self._append_json("\n]\n")
        if self._video:
            with blaming(self._args.output):
                self._video.finish()

    def _append_json(self, text: str) -> None:
        if self._args.json:
            with self._outputs.scratch_for(self._args.json) as scratch, open(scratch, "a", encoding="utf-8") as file:
                file.write(text)


@dataclass(frozen=True)
class _Series:
    """A folder with a file for each pair."""

    folder: Path
    suffix: str
    family: Collection[str]
    """The suffixes of all pictures, or of all clouds."""

    def claim(self, outputs: Outputs, recording: Recording, *, force: bool) -> None:
        """Those of an earlier run go, so that the folder never holds the overlays of two calibrations."""
        if recording.lists_folder(self.folder):
            raise Refused(f"{self.folder}: cannot be written: it holds the recording's own frames")
        with blaming(self.folder):
            present = [path for path in self._listing() if path.suffix.lower() in self.family]
        # Even under other names than the frames', ours would become part of that recording.
        for path in present if holds_frames(self.folder) and not force else ():
            if not is_ours(path, _kind(path)):
                raise Refused(f"{path}: a recording's frame lies in that folder; choose another, or use --force")
        targets = [self._path(pair.name) for pair in recording.pairs]
        for path in targets:
            outputs.claim(path, _kind(path))
            outputs.discard(path, _kind(path))  # Its pair may prove to be damaged.
        for path in {*present} - {*targets}:
            outputs.discard_if_ours(path, _kind(path))

    def write(self, outputs: Outputs, name: str, content: bytes) -> None:
        outputs.write(self._path(name), _seal(self._path(name)).on(content))

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}{self.suffix}"

    def _listing(self) -> Iterable[Path]:
        return sorted(self.folder.iterdir()) if self.folder.is_dir() else ()


def _kind(path: Path) -> Kind:
    return _seal(path).kind if path.suffix in COMMENT_BY_SUFFIX else UNMARKED


def _seal(path: Path) -> Seal:
    return Seal("lcc overlay", COMMENT_BY_SUFFIX[path.suffix], path.name)
