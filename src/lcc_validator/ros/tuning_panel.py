"""rqt_reconfigure, opened on our node and large enough for the sliders. Its own window is 600x450, and lists nodes."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

import rosgraph
import rospy
from rqt_gui.main import Main
from rqt_reconfigure.param_plugin import ParamPlugin

_PLUGIN = "rqt_reconfigure.param_plugin.ParamPlugin"
_GEOMETRY = "1000x900"
_PATIENCE_S = 30.0


class _Panel(Main):
    def create_application(self, argv: list[str]) -> Any:
        """rqt would refuse this option, so only Qt is given it."""
        return super().create_application([*argv, "-qwindowgeometry", _GEOMETRY])


def main() -> int:
    """The panel opens only a node that is up already, and roslaunch starts the two together."""
    node = rosgraph.names.ns_join(rosgraph.names.get_ros_namespace(argv=sys.argv), "validator_node")
    with suppress(rospy.ROSException):
        rospy.wait_for_service(f"{node}/set_parameters", _PATIENCE_S)
    arguments = [*sys.argv, node]
    return int(
        _Panel(filename=_PLUGIN).main(arguments, standalone=_PLUGIN, plugin_argument_provider=ParamPlugin.add_arguments)
    )


if __name__ == "__main__":
    sys.exit(main())
