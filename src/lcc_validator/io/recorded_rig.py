"""Opening every camera of a recording at once."""

from __future__ import annotations

import re
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, Sequence

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import transformed
from lcc_validator.io.calibrations.loader import load_contents
from lcc_validator.io.recording import calibration_or_camera, open_pooled, parts_of_bag
from lcc_validator.io.recordings.bag import Bag
from lcc_validator.io.recordings.bag_index import BagIndex
from lcc_validator.io.recordings.bag_store import BagStore
from lcc_validator.io.recordings.bag_topics import Topics, all_pairs, pair_names
from lcc_validator.io.recordings.base import Recording, Selection
from lcc_validator.io.recordings.pool import Pool
from lcc_validator.settings import Settings

_FEWEST_IN_VIEW = 0.01  # Share of a scan. A camera 40 degrees wide sees ten times that of a spinning LiDAR's.


@dataclass(eq=False)
class RecordedRig:
    """Pairs of a camera and a LiDAR, by their `pair_names`."""

    topics: dict[str, Topics]
    recordings: dict[str, Recording] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    """Why a pair has no recording. One camera that cannot serve does not stop the others."""
    notes: list[str] = field(default_factory=list)
    unguessed: list[str] = field(default_factory=list)
    """The pairs whose calibration is only `Recording.camera_alone`."""

    @property
    def only(self) -> Recording | None:
        """The recording, if there is just one camera and one LiDAR."""
        return next(iter(self.recordings.values())) if len(self.topics) == 1 else None

    @property
    def file_names(self) -> dict[str, str]:
        """For each pair a word that any file system takes, and that no other pair has."""
        words = ["_".join(re.findall("[a-z0-9]+", name.lower()))[:80] for name in self.topics]
        unique = all(words) and len(set(words)) == len(words)
        return {name: word if unique else f"{word}_{at}" for at, (name, word) in enumerate(zip(self.topics, words), 1)}

    def calibrations(self, *, or_camera: bool = False) -> dict[str, Calibration]:
        """That of each pair that has one or, with `or_camera`, at least a camera. The others become faults."""
        found = {}
        for name, recording in list(self.recordings.items()):
            with self.surviving(name):
                found[name], guessed = (
                    calibration_or_camera(recording) if or_camera else (recording.calibration(), True)
                )
                self.unguessed += [name] * (not guessed)
        if len({topics.cloud for topics in self.topics.values()}) > 1:
            for name in self._without_a_common_view(found):
                self.notes.append(f"{name} is left out: by the calibration, the two look in different directions")
                del found[name], self.recordings[name], self.topics[name]
        return found

    @contextmanager
    def surviving(self, name: str) -> Iterator[None]:
        """Bad input within this makes one pair a fault. It is raised once no pair is left."""
        try:
            yield
        except InputError as error:
            self.faults[name] = str(error)
            self.recordings.pop(name, None)
            if len(self.faults) == len(self.topics):
                if len(self.topics) == 1:
                    raise
                raise InputError(next(iter(self.faults.values()))) from error

    def _without_a_common_view(self, calibrations: dict[str, Calibration]) -> list[str]:
        """Only pairs whose sensors are both judged in other pairs, so that none escapes by being far enough off."""
        apart = [
            name
            for name, each in calibrations.items()
            if name not in self.unguessed and _look_apart(self.recordings[name], each)
        ]
        judged = {topic for name in calibrations if name not in apart for topic in self.topics[name][:2]}
        return [name for name in apart if judged >= set(self.topics[name][:2])]


@contextmanager
def open_rig(paths: Sequence[Path | str], settings: Settings, selection: Selection) -> Iterator[RecordedRig]:
    """One recording, or several of one rig as one. Each bag is read through once, for all its sensors."""
    with ExitStack() as closing:

        def store_of(path: Path | str) -> BagStore | None:
            parts = parts_of_bag(path := Path(path).expanduser())
            if not parts:
                return None
            store = BagStore(path, parts)
            closing.callback(store.close)
            return store

        first = store_of(paths[0]) if paths else None
        with blaming(first and first.path):
            pairs = all_pairs(first.types, selection) if first else []
        if first is None or len(pairs) == 1:
            closing.close()
            whole = closing.enter_context(open_pooled(paths, settings, selection))
            name = whole.image_topic
            yield RecordedRig({name: Topics(name, whole.cloud_topic, "")}, {name: whole})
            return
        with blaming(first.path):
            _refuse_what_is_for_one(pairs, settings, selection)
        stores = [first, *map(store_of, paths[1:])]
        if None in stores:
            raise InputError(f"{paths[stores.index(None)]}: only bags can be pooled with a bag of several cameras")
        wanted = {topic for pair in pairs for topic in pair}
        yield _rig_of([BagIndex(store, wanted, selection) for store in stores if store], pairs, settings, selection)


def _rig_of(
    indices: Sequence[BagIndex], pairs: Sequence[Topics], settings: Settings, selection: Selection
) -> RecordedRig:
    rig = RecordedRig(pair_names(pairs))
    for name, pair in rig.topics.items():
        with rig.surviving(name):
            bags = [Bag(index, pair, settings, selection.under(settings)) for index in indices]
            rig.recordings[name] = Pool(bags) if bags[1:] else bags[0]
    return rig


def _refuse_what_is_for_one(pairs: Sequence[Topics], settings: Settings, selection: Selection) -> None:
    """One camera's file or mask must not be held against the others."""
    images, clouds = sorted({pair.image for pair in pairs}), sorted({pair.cloud for pair in pairs})
    of_a_camera = {
        "--intrinsics": selection.intrinsics_file,
        "--camera": selection.camera,
        "--camera-info-topic": selection.camera_info_topic,
        "--right-image-topic": selection.right_image_topic,
        "--image-mask": settings.image_mask,
    }
    given = [flag for flag, value in of_a_camera.items() if value and len(images) > 1]
    if selection.calibration_file and not given and not load_contents(selection.calibration_file).links:
        given = [Path(selection.calibration_file).name]
    if given:
        kind, flag, topics = ("image", "image", images) if len(images) > 1 else ("point cloud", "cloud", clouds)
        raise InputError(
            f"there are several {kind} topics, and {given[0]} is for one; "
            f"choose one with --{flag}-topic: {', '.join(topics)}"
        )


def _look_apart(recording: Recording, stored: Calibration) -> bool:
    with suppress(InputError):  # The check will say what is wrong with the frame.
        frame, calibration = recording.pairs[0].frame(), stored.for_images(rectified=recording.rectified)
        points = transformed(calibration.T_camera_lidar, frame.cloud.returns().xyz.T)
        u, v, seen = calibration.camera.project(np, *points)
        u, v = u[seen], v[seen]
        in_view = (u >= 0) & (u < frame.size[0]) & (v >= 0) & (v < frame.size[1])
        return bool(np.count_nonzero(in_view) < _FEWEST_IN_VIEW * len(seen))
    return False
