"""`python -m lcc_validator` is the `lcc` command."""

import sys

from lcc_validator.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
