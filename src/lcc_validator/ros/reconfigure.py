"""The dynamic_reconfigure server, made to say what it clamps and to refuse what makes no sense."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any, Callable, Mapping

import rospy
from dynamic_reconfigure.encoding import decode_config, encode_config
from dynamic_reconfigure.server import Server

from lcc_validator.cfg import ValidatorConfig
from lcc_validator.errors import InputError
from lcc_validator.ros.parameters import clamped
from lcc_validator.settings import APPLY, NO_NUDGE, PARAMETERS, RESET, SAVE, TICKS, ZERO, Settings

# These groups and settings describe the rig rather than a taste, so a reset takes them back to their values at launch.
_OF_THE_RIG = {"Pairing", "Image", "clock_is_exact"}


class SettingsServer(Server):
    """Hands each new `Settings` to `apply`, which refuses them by raising `InputError`.

    `tick` is told the name of a tick that is not its own to deal with.
    """

    def __init__(self, settings: Settings, apply: Callable[[Settings], None], tick: Callable[[str], None]) -> None:
        self.settings, self._apply, self._tick = settings, apply, tick
        rig = {name: getattr(settings, name) for name, item in PARAMETERS.items() if {item.group, name} & _OF_THE_RIG}
        self._after_reset = Settings(**rig)
        # The base class starts from the parameter server, and fails on a value of the wrong type.
        for name, value in {**asdict(settings), **{item.name: False for item in TICKS}}.items():
            rospy.set_param(f"~{name}", value)
        super().__init__(ValidatorConfig, lambda config, level: config)

    def update_configuration(self, changes: Mapping[str, Any]) -> Any:
        # The base class would clamp in silence before any callback, so changes are judged here instead.
        with self.mutex:
            nudge = {name: getattr(self.settings, name) for name in NO_NUDGE}
            wanted = (
                replace(self._after_reset, **nudge) if changes.get(RESET.name) else _amended(self.settings, changes)
            )
            wanted = replace(wanted, **NO_NUDGE) if changes.get(ZERO.name) else wanted
            try:
                if wanted != self.settings:
                    self._apply(wanted.in_effect())
                    rospy.loginfo("set %s", _differences(self.settings, wanted))
                    self.settings = wanted
            except InputError as error:
                rospy.logwarn("%s is refused: %s", _differences(self.settings, wanted), error)
            for name in filter(changes.get, (APPLY.name, SAVE.name)):
                self._tick(name)
            self.config.update(asdict(self.settings))
            return self._change_config(self.config, 0)

    def rebase(self, **rig: Any) -> None:
        """Change values that describe the rig, so that a reset keeps them."""
        self._after_reset = replace(self._after_reset, **rig)
        self.update_configuration(rig)

    def _set_callback(self, request: Any) -> Any:
        # The base class fails on any request that carries groups, as a loaded dump does. They only repeat the values.
        return encode_config(self.update_configuration(decode_config(request.config)))


def _amended(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    amended, refusals = settings.updated(clamped(changes))
    for refusal in refusals:
        rospy.logwarn("%s", refusal)
    return amended


def _differences(old: Settings, new: Settings) -> str:
    return ", ".join(f"{name} = {value!r}" for name, value in asdict(new).items() if value != getattr(old, name))
