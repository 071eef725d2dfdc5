"""What a child process serves in the tests of forked jobs."""

import os
import time

from lcc_validator.errors import InputError
from lcc_validator.live.background import ForkedJob
from support.processes import children


class Forker:
    def outcome(self, work):
        return ForkedJob({"pid": os.getpid, "refuse": _refuse, "crash": self.die}[work]).result()

    def start(self):
        self.job = ForkedJob(lambda: time.sleep(600))
        return self.job.done, children(os.getpid())

    def cancel(self):
        self.job.cancel()

    def die(self):
        os._exit(1)


def _refuse():
    raise InputError("no good")
