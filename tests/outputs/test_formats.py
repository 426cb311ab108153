import numpy as np
import pandas as pd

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
