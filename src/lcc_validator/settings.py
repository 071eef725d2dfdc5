"""Every parameter with its default, range and help text.

The reconfigure server, the settings file, the command line and the docs are all made from this table, so it imports
nothing heavy.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any, Mapping, TypeVar

T = TypeVar("T")

# As YAML spells them, with the digits that people also use.
_TRUTH_WORDS: dict[bool | None, tuple[str, ...]] = {
    True: ("true", "yes", "on", "1"),
    False: ("false", "no", "off", "0"),
}


@dataclass(frozen=True)
class Parameter:
    """What is known about one setting. Help texts hold no quotes, which dynamic_reconfigure cannot build."""

    name: str
    default: Any
    group: str
    help: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    live_only: bool = False
    """It means nothing for a recording, so it is no `lcc` flag."""
    switch: bool = False
    """Its choices are auto, true and false, and its flags take no value: `--name` and `--no-name`."""

    def read(self, value: Any) -> Any:
        """A value as it is typed in YAML, or as rosparam hands it on, in this parameter's type.

        Raises `ValueError` with what it must be. The range is not looked at.
        """
        kind, word = type(self.default), str(value).strip().lower()
        truth = next((truth for truth, words in _TRUTH_WORDS.items() if word in words), None)
        if self.choices:
            # rosparam makes booleans of the choices `off` and `true`.
            meant = [choice for choice in self.choices if choice in (word, *_TRUTH_WORDS.get(truth, ()))]
            if not meant:
                raise ValueError(f"it must be one of {', '.join(self.choices)}")
            return meant[0]
        if kind is bool:
            if truth is None:
                raise ValueError("it must be true or false")
            return truth
        if kind is str:
            if isinstance(value, (dict, list)):
                raise ValueError("it must be one piece of text")
            return str(value)
        return _number(word, kind)

    def objection(self, value: Any) -> str | None:
        """Why this value cannot be taken, or None."""
        kind = type(self.default)
        if type(value) is not kind and (kind, type(value)) != (float, int):
            return f"it must be of type {kind.__name__}"
        if self.choices and value not in self.choices:
            return f"it must be one of {', '.join(self.choices)}"
        if kind is float and math.isnan(value):
            return "it must be a number"
        if self.limits and not self.limits[0] <= value <= self.limits[1]:
            return "it must lie between {:g} and {:g}".format(*self.limits)
        return None


def _number(word: str, kind: type) -> float:
    try:
        number = float(word.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise ValueError("it must be a plain number, with a point for decimals")
    if kind is int and not number.is_integer():
        raise ValueError("it must be a whole number")
    return kind(number)


def _as_choice(value: Any) -> Any:
    """True and False as the choices of those names, which is how a switch is stored."""
    return str(value).lower() if isinstance(value, bool) else value


def _setting(default: T, group: str, text: str, *limits: float, **more: Any) -> T:
    return field(default=default, metadata={"group": group, "help": text, "limits": limits or None, **more})


def _nudge(text: str, limit: float) -> float:
    return _setting(0.0, "Nudge", text, -limit, limit)


def _fine(coarse: str, limit: float) -> float:
    """A slider in rqt has 100 steps, whatever its range."""
    return _setting(0.0, "Nudge", f"Added to {coarse}, in steps of {limit / 50:g}", -limit, limit, live_only=True)


@dataclass(frozen=True)
class Settings:
    """The parameters that can change while the node runs."""

    point_size: int = _setting(3, "Display", "Dot size in px", 1, 16)
    scale_points: bool = _setting(True, "Display", "Let dots grow with images of over 1.5 megapixels")
    point_opacity: float = _setting(1.0, "Display", "Below 1 the image shows through the dots", 0.0, 1.0)
    points_shown: str = _setting(
        "all", "Display", "All points, or only the edges of the LiDAR, coloured by their fit", choices=("all", "edges")
    )
    show_inset: bool = _setting(False, "Display", "Magnify the place where the error shows most")
    color_by: str = _setting("depth", "Display", "What the dot colour shows", choices=("depth", "intensity"))
    min_depth: float = _setting(0.5, "Display", "Near end of the colour scale in m", 0.1, 50.0)
    max_depth: float = _setting(50.0, "Display", "Far end of the colour scale in m", 1.0, 500.0)
    max_intensity: float = _setting(
        0.0, "Display", "Bright end of the intensity colour scale; 0 takes it from each cloud", 0.0, 65535.0
    )
    show_statistics: bool = _setting(True, "Display", "Draw the panel of cues, rate and time")
    show_edge_overlay: bool = _setting(False, "Display", "Draw the image edges that the edge overlap uses")
    show_depth_colorbar: bool = _setting(True, "Display", "Draw the colour bar")

    correct_motion: bool = _setting(True, "Points", "Move points to where they were at the exposure")
    filter_by_distance: bool = _setting(True, "Points", "Drop points outside the range gate")
    min_distance: float = _setting(0.3, "Points", "Near end of the range gate in m, from the LiDAR", 0.0, 50.0)
    max_distance: float = _setting(100.0, "Points", "Far end of the range gate in m, from the LiDAR", 1.0, 1000.0)
    remove_hidden_points: bool = _setting(False, "Points", "Drop points that nearer ones hide from the camera")
    enable_downsampling: bool = _setting(False, "Points", "Thin clouds that have more than max_points")
    max_points: int = _setting(1_000_000, "Points", "Most points kept by downsampling", 1_000, 10_000_000)

    enable_accumulation: bool = _setting(False, "Accumulation", "Merge recent clouds, for sparse LiDARs")
    accumulation_time_sec: float = _setting(0.1, "Accumulation", "Greatest age of a merged cloud in s", 0.01, 10.0)
    accumulation_frames: int = _setting(3, "Accumulation", "Most clouds merged", 1, 100)
    accumulation_max_points: int = _setting(
        200_000, "Accumulation", "Older clouds are added up to this many points", 1_000, 10_000_000
    )

    enable_metrics: bool = _setting(True, "Cues", "Compute the edge overlap and the grey-depth correlation")
    edge_threshold: int = _setting(50, "Cues", "Lower Canny level for image edges", 10, 200)
    edge_distance_threshold: float = _setting(5.0, "Cues", "A point this near an edge is on it, in px", 1.0, 20.0)
    min_points_for_nmi: int = _setting(100, "Cues", "Fewest points in view for the correlation", 2, 100_000)
    metrics_compute_interval: int = _setting(
        1, "Cues", "Score every nth overlay and repeat the scores between", 1, 100, live_only=True
    )

    sync_mode: str = _setting(
        "approximate",
        "Pairing",
        "approximate: nearest stamps. latest: each message with the newest partner. latest_pair: when both are new",
        choices=("approximate", "latest", "latest_pair"),
    )
    sync_slop: float = _setting(0.1, "Pairing", "Widest stamp gap in a pair in s", 0.0, 5.0)
    time_offset: float = _setting(
        0.0, "Pairing", "Added to image stamps before pairing, in s; unless set, that of the calibration", -100.0, 100.0
    )
    latest_pair_time_threshold: float = _setting(
        0.5, "Pairing", "Warn when a pair made by arrival is further apart than this, in s", 0.01, 10.0, live_only=True
    )

    image_is_rectified: str = _setting(
        "auto",
        "Image",
        "Whether images are already undistorted; auto goes by image_rect in the topic name",
        choices=("auto", "true", "false"),
    )
    image_mask: str = _setting("", "Image", "A picture of the image size, black where the robot blocks the view")

    monitor_mode: str = _setting(
        "continuous",
        "Monitor",
        "When the node judges the calibration",
        choices=("continuous", "periodic", "on_request", "off"),
        live_only=True,
    )
    monitor_period_sec: float = _setting(
        30.0, "Monitor", "Time between verdicts in periodic mode, in s", 1.0, 3600.0, live_only=True
    )
    window_frames: int = _setting(20, "Monitor", "Most frames behind a live verdict", 5, 50, live_only=True)
    window_sec: float = _setting(60.0, "Monitor", "Greatest age of those frames in s", 5.0, 3600.0, live_only=True)
    show_verdict: bool = _setting(True, "Monitor", "Draw the six axes on the overlay", live_only=True)
    refine_preview_sec: float = _setting(
        10.0, "Monitor", "How long the overlay shows the result of the refine service, in s", 0.0, 600.0, live_only=True
    )

    nudge_roll: float = _nudge("Turn the cloud about the forward axis of the camera, in deg", 10.0)
    nudge_pitch: float = _nudge("Turn the cloud down about the left axis of the camera, in deg", 10.0)
    nudge_yaw: float = _nudge("Turn the cloud left about the up axis of the camera, in deg", 10.0)
    nudge_x: float = _nudge("Move the cloud forward, in m", 1.0)
    nudge_y: float = _nudge("Move the cloud left, in m", 1.0)
    nudge_z: float = _nudge("Move the cloud up, in m", 1.0)
    fine_roll: float = _fine("nudge_roll", 1.0)
    fine_pitch: float = _fine("nudge_pitch", 1.0)
    fine_yaw: float = _fine("nudge_yaw", 1.0)
    fine_x: float = _fine("nudge_x", 0.1)
    fine_y: float = _fine("nudge_y", 0.1)
    fine_z: float = _fine("nudge_z", 0.1)
    fine_time_offset: float = _fine("time_offset", 0.1)

    rotation_tolerance: float = _setting(0.25, "Verdict", "Least tolerance on roll, pitch and yaw in deg", 0.01, 5.0)
    translation_tolerance: float = _setting(0.05, "Verdict", "Least tolerance on x, y and z in m", 0.002, 1.0)
    clock_is_exact: str | bool = _setting(
        "auto",
        "Verdict",
        "Whether the stamps of camera and LiDAR are known to agree, so that the clock is never the cause of an error; "
        "auto takes that for KITTI and for frames without stamps",
        choices=("auto", "true", "false"),
        switch=True,
    )

    backend: str = _setting("auto", "Speed", "Where the arrays are computed", choices=("auto", "cupy", "numpy"))
    render_rate_hz: float = _setting(30.0, "Speed", "Most overlays a second", 1.0, 240.0, live_only=True)
    projection_cache_ttl_sec: float = _setting(
        0.1, "Speed", "How long a projection is reused for the same cloud and pose, in s", 0.0, 10.0, live_only=True
    )
    jpeg_quality: int = _setting(85, "Speed", "Quality of the compressed overlay topic", 1, 100, live_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "clock_is_exact", _as_choice(self.clock_is_exact))

    @property
    def nudge(self) -> tuple[float, ...]:
        """The six sliders, each with its fine one, in the order of `geometry.pose.AXES`."""
        axes = "roll", "pitch", "yaw", "x", "y", "z"
        return tuple(getattr(self, f"nudge_{axis}") + getattr(self, f"fine_{axis}") for axis in axes)

    def in_effect(self) -> Settings:
        """As the sliders have them, but with `fine_time_offset` counted into `time_offset`. Call it once."""
        return replace(self, time_offset=round(self.time_offset + self.fine_time_offset, 9))

    def images_rectified(self, image_topic: str) -> bool:
        """Resolve `image_is_rectified` for a topic."""
        return "image_rect" in image_topic if self.image_is_rectified == "auto" else self.image_is_rectified == "true"

    def vouches_for_clock(self, by_default: bool) -> bool:
        """Resolve `clock_is_exact`, given the source's own `exact_clock`."""
        return by_default if self.clock_is_exact == "auto" else self.clock_is_exact == "true"

    def updated(self, changes: Mapping[str, Any]) -> tuple[Settings, list[str]]:
        """These settings with every acceptable change made, and a sentence for each change refused."""
        refusals, taken = [], {}
        for name, given in changes.items():
            value = _as_choice(given) if PARAMETERS[name].switch else given
            objection = PARAMETERS[name].objection(value)
            if objection:
                refusals.append(f"{name} = {value!r} is refused: {objection}")
            else:
                taken[name] = type(PARAMETERS[name].default)(value)
        for low, high in (("min_depth", "max_depth"), ("min_distance", "max_distance")):
            near, far = (taken.get(name, getattr(self, name)) for name in (low, high))
            if near >= far:
                refusals.append(f"{low} = {near:g} with {high} = {far:g} is refused: the first must be smaller")
                taken = {name: value for name, value in taken.items() if name not in (low, high)}
        return replace(self, **taken), refusals


PARAMETERS = {item.name: Parameter(item.name, item.default, **item.metadata) for item in fields(Settings)}

NO_NUDGE: dict[str, Any] = {name: 0.0 for name, parameter in PARAMETERS.items() if parameter.group == "Nudge"}

# rqt has no buttons, so these are ticks that clear themselves.
APPLY = Parameter("apply_estimate", False, "Nudge", "Put what a refinement would change on the sliders", live_only=True)
ZERO = Parameter("zero_nudge", False, "Nudge", "Set all these sliders to zero", live_only=True)
SAVE = Parameter("save_nudged", False, "Nudge", "Save the calibration as the overlay shows it", live_only=True)
RESET = Parameter(
    "reset_to_defaults", False, "Reset", "Restore every value but the nudge to its default", live_only=True
)
TICKS = (APPLY, ZERO, SAVE, RESET)

PANEL = tuple(sorted((APPLY, ZERO, SAVE, *PARAMETERS.values(), RESET), key=lambda item: item.group != "Nudge"))
"""In the order of the tuning panel."""

_STARTUP = (
    Parameter("calibration_file", "", "Start-up", "The calibration in any known format; CameraInfo and tf if empty"),
    Parameter("intrinsics_file", "", "Start-up", "The camera, where the calibration file or tf needs one"),
    Parameter("camera", "", "Start-up", "Which camera, where a file holds several"),
    Parameter("image_topic", "/camera/image_raw", "Start-up", "The camera topic"),
    Parameter("cloud_topic", "/cloudpoints", "Start-up", "The LiDAR topic"),
    Parameter("camera_info_topic", "", "Start-up", "The CameraInfo topic; the one beside image_topic if empty"),
    Parameter(
        "odometry_topic",
        "",
        "Start-up",
        "The motion for the monitor: an Odometry topic, tf, or none. If empty, the only Odometry topic, else tf",
    ),
    Parameter("fused_topic", "validator/fused_image", "Start-up", "Where the overlay is published"),
    Parameter("info_topic", "validator/validation_info", "Start-up", "Where the cues are published"),
    Parameter("colored_cloud_topic", "validator/colored_cloud", "Start-up", "Where the coloured cloud is published"),
    Parameter("verdict_topic", "validator/verdict", "Start-up", "Where the verdict is published"),
    Parameter("save_directory", "", "Start-up", "Where save_calibration writes; beside calibration_file if empty"),
)
STARTUP_PARAMETERS = {parameter.name: parameter for parameter in _STARTUP}
