import argparse

import pytest

from lcc_validator.cli import check, falsify, refine
from lcc_validator.cli.flags import settings_from


@pytest.mark.parametrize(("verb", "needed"), [(check, []), (falsify, []), (refine, ["--output", "new.yaml"])])
@pytest.mark.parametrize(
    ("flags", "value"), [([], "auto"), (["--clock-is-exact"], "true"), (["--no-clock-is-exact"], "false")]
)
def test_vouching_for_the_clock_takes_no_value(verb, needed, flags, value):
    parser = argparse.ArgumentParser()
    verb.add_arguments(parser)
    args = parser.parse_args([*flags, "drive.bag", *needed])
    assert settings_from(args).clock_is_exact == value and "drive.bag" in str(args.data)
