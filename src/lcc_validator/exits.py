"""Exit codes, the same for every program."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Callable

from lcc_validator.errors import EXIT_BAD_INPUT, InputError

EXIT_CODES = {"pass": 0, "fail": 1, "warn": 3, "inconclusive": 4}
EXIT_CRASH = 70
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141


def exit_code_of(program: str, run: Callable[[], int]) -> int:
    """Run a program's work, with bad input printed as one line."""
    try:
        code = run()
        sys.stdout.flush()
        return code
    except InputError as error:
        print(f"{program}: {error}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:  # As in `lcc ... | head`. Python would fail again on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    except Exception:  # Python's own exit code, 1, would read as the verdict "fail".
        traceback.print_exc()
        return EXIT_CRASH
