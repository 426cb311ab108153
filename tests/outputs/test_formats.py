import csv

import numpy as np
import pandas as pd
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from bidsdecode.inputs.tables.sheet import read_saved_table, read_table
from bidsdecode.outputs.formats import write_table


def test_tables_are_written_as_pandas_would(tmp_path):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], "Int64"),
            "value": [1 / 3, np.nan, -np.inf],
            "single": np.float32([0.1, 2, 3e20]),
            "flag": [True, False, True],
            "a\tlabel": ["x\ty", "", None],
            "text": ['"quoted"', "é", "two\nlines"],
            "mixed": ["a", 1.25, np.nan],
        }
    )
    write_table(tmp_path / "table.tsv", frame)
    how = {"sep": "\t", "na_rep": "n/a", "float_format": "%.10g", "lineterminator": "\n"}
    expected = frame.replace("", None).to_csv(index=False, **how)
    assert (tmp_path / "table.tsv").read_bytes() == expected.encode()


@seed(0)
@settings(deadline=None)
@given(st.lists(st.text("=@+-'1,a \t\"", min_size=1, max_size=4), min_size=1, unique=True))
def test_labels_are_no_formulas_and_read_back(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "labels.tsv"
    cells = (*labels, "-45", "+1", "1,5", "Total")
    write_table(path, pd.DataFrame(dict.fromkeys(labels, cells)))
    assert read_saved_table(path, 2).cells == dict.fromkeys(labels, cells)
    with path.open(newline="") as stream:
        written = {cell for row in csv.reader(stream, delimiter="\t") for cell in row}
    assert {"-45", "+1"} <= written
    assert not any(cell.lstrip().startswith(("=", "@", "-a", "+a", "-1+")) for cell in written)


def test_a_stored_table_is_read_to_the_letter_by_its_version(tmp_path):
    (tmp_path / "t.tsv").write_text("item\tx\n'=a\t1,5\nb\t1,5\nTotal\t3\n")
    for version, first in ((1, "'=a"), (2, "=a")):
        (tmp_path / "t.json").write_text(f'{{"FormatVersion": {version}}}')
        assert read_table(tmp_path / "t.tsv").cells == {
            "item": (first, "b", "Total"),
            "x": ("1,5", "1,5", "3"),
        }
