import csv
import io
from xml.etree import ElementTree

import pytest

from lcc_validator.report.result_file import severity
from lcc_validator.report.tables import csv_bytes, junit_bytes
from support.results import MARKUP, record

WORST_FIRST = [record(yaw=-3), record(x=0.2), record(error="cut"), record(z=0.07), record(unjudged=["x"]), record()]


def rows_of(records, **dialect):
    return list(csv.DictReader(io.StringIO(csv_bytes(records).decode("utf-8-sig")), **dialect))


def test_the_order_of_severity():
    assert sorted(WORST_FIRST[3:] + WORST_FIRST[2::-1], key=severity) == WORST_FIRST


def test_figures_stay_numbers_and_an_unjudged_axis_has_none():
    (row,) = rows_of([record(yaw=-3, x=0.4, unjudged=["x"])])
    assert (row["verdict"], row["summary"]) == ("fail", "yaw -3.00 deg; x unjudged")
    assert (float(row["yaw_error_deg"]), row["x_status"], row["x_error_m"]) == (-3, "unjudged", "")


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", 'a;"=1', "a\n=1"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_name_is_no_formula_wherever_the_spreadsheet_splits(name, delimiter):
    (row,) = rows_of([record(robot=name, error=name)], delimiter=delimiter)
    cells = [*filter(None, (row[key] for key in row if key)), *row.get(None, [])]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_junit_counts_and_marks_each_verdict():
    (suite,) = ElementTree.fromstring(junit_bytes(WORST_FIRST))
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["6", "3", "1", "1"]
    assert [case[0].tag for case in suite] == ["failure", "failure", "error", "failure", "skipped", "system-out"]


def test_any_name_gives_sound_xml():
    (suite,) = ElementTree.fromstring(junit_bytes([record("/\udcff\x01.bag", MARKUP, error="\x1b[0m")]))
    assert suite[0].attrib == {"classname": MARKUP, "name": "camera"} and "/\\udcff\\x01.bag" in suite[0][1].text
