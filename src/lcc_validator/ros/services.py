"""The nodes' services."""

from __future__ import annotations

from typing import Callable

import rospy
from std_srvs.srv import Trigger, TriggerRequest, TriggerResponse

from lcc_validator.errors import InputError


def offer(name: str, action: Callable[[], str]) -> None:
    """A Trigger service that answers with the action's sentence, or with why it failed."""

    def answer(_: TriggerRequest) -> TriggerResponse:
        try:
            response = TriggerResponse(True, action())
        except InputError as error:
            response = TriggerResponse(False, str(error))
        (rospy.loginfo if response.success else rospy.logwarn)("%s: %s", name[1:], response.message)
        return response

    rospy.Service(name, Trigger, answer)
