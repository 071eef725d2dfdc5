"""An object for a child process to serve. It imports little, so that the process starts at once."""

import os
import time

from lcc_validator.errors import InputError


class Served:
    def echo(self, value):
        os.write(1, b"what a library prints\n")
        return value

    def pid(self):
        return os.getpid()

    def refuse(self):
        raise InputError("that cannot serve")

    def crash(self):
        raise EOFError("a file was cut short")

    def hang(self):
        os.write(1, f"hanging {os.getpid()}\n".encode())
        time.sleep(600)
