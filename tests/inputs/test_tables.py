import csv
import io
import tempfile
import unicodedata
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

import bidsdecode
from bidsdecode import BidsdecodeError
from bidsdecode.inputs.tables.betas import read_betas_table
from bidsdecode.inputs.tables.events import read_events
from bidsdecode.inputs.tables.features import read_features
from bidsdecode.inputs.tables.pooling import agree_on_spelling
from bidsdecode.inputs.tables.sheet import read_table
from tests.support import read_tsv


def read(content, reader=read_events, name="events.tsv"):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / name).write_bytes(content)
        return reader(Path(folder) / name)


labels = st.one_of(
    st.sampled_from(["None", "NA", "nan", "01", '"open', 'shut"', "a,b;c", "1.10", "#x"]),
    st.text(st.characters(categories=["L", "S"]), min_size=1, max_size=5).map("x{}".format),
)


@seed(1)
@settings(deadline=None)
@given(
    st.dictionaries(st.integers(-2000, 90_000), labels, min_size=1, max_size=8),
    st.sampled_from(["\n", "\r\n", "\r", "\t\n", "\n\n"]),
    st.sampled_from(["\t", " \t "]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_events_read_back_however_they_were_saved(events, end, tab, encoding):
    rows = [
        ("Onset", "duration", "trial_type"),
        *((str(t / 100), "n/a", x) for t, x in events.items()),
    ]
    columns = read("".join(tab.join(row) + end for row in rows).encode(encoding))
    assert columns["onset"].astype(float).tolist() == [t / 100 for t in sorted(events)]
    assert columns["trial_type"].tolist() == [
        unicodedata.normalize("NFC", events[t]) for t in sorted(events)
    ]


@seed(1)
@settings(deadline=None)
@given(
    st.one_of(
        st.binary(), st.text('\t\n",;1.a ').map(lambda body: f"onset\tduration\n{body}".encode())
    )
)
def test_any_bytes_are_read_or_refused(content):
    try:
        assert len(read(content)["onset"])
    except BidsdecodeError as error:
        assert "events.tsv" in str(error)


@pytest.mark.parametrize(
    "text",
    ['word,size\n"a, b",1.5\nc,2\n', "word;size\r\na, b;1.5\r\n;\r\nc;2", ',size\n"a, b",1.5\nc,2'],
)
def test_features_as_spreadsheets_save_them(text):
    assert read(text.encode(), read_features, "f.csv").numeric()["size"].to_dict() == {
        "a, b": 1.5,
        "c": 2,
    }


WORDS = ["Größe", "niño", "ice cream", "it's", "a, b", "x;y", "NA", "Total", "=1+1", '5" nail', "é"]


@seed(2)
@settings(deadline=None, max_examples=300)
@given(
    words=st.lists(st.sampled_from(WORDS), min_size=3, max_size=8, unique=True),
    data=st.data(),
    width=st.integers(1, 3),
    separator=st.sampled_from("\t,;"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    above=st.sampled_from(["", "Pilot study\n", "Pilot{}\n\n", "sep={}\n", "# Source: lab\n"]),
    index=st.booleans(),
    total=st.booleans(),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_table_is_the_same_however_it_was_saved(
    words, data, width, separator, mark, encoding, above, index, total, quoting
):
    row = st.lists(st.integers(-9999, 99999), min_size=width, max_size=width)
    values = np.array([data.draw(row) for _ in words]) / 100
    words = ["first", *words, "last"]
    values = np.vstack([np.full(width, 1.25), values, np.full(width, 2.5)])
    named = [*zip(words, values), *[("Total", values.sum(axis=0))] * total]
    rows = [["word", *"abc"[:width]]]
    rows += [[word, *(f"{x:.2f}".replace(".", mark) for x in own)] for word, own in named]
    if index:
        rows = [[str(n - 1) if n else "", *cells] for n, cells in enumerate(rows)]
    text = io.StringIO(above.format(separator))
    text.seek(0, io.SEEK_END)
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    frame = read(text.getvalue().encode(encoding), read_features, "f.csv").numeric()
    assert list(frame.index) == words and list(frame.columns) == list("abc"[:width])
    np.testing.assert_allclose(frame, values)


def column(cells):
    text = "word\tx\n" + "".join(f"w{n}\t{cell}\n" for n, cell in enumerate(cells.split("|")))
    return read(text.encode(), read_table, "f.tsv")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1|6,5|2.5", [1, 6.5, 2.5]),
        ("12%|7,5 %|40", [12, 7.5, 40]),
        ("NA|2|3", [np.nan, 2, 3]),
        ("None|0.25|3", [np.nan, 0.25, 3]),
        ("1.234,5|2.000|850", [1234.5, 2000, 850]),
        ("1,234.5|2,000|850", [1234.5, 2000, 850]),
        ("1\u00a0234,5|\u22122,5|1e-3", [1234.5, -2.5, 0.001]),
        ("0.850|1.200|2.125", [0.85, 1.2, 2.125]),
        ("1.250|2.125|3.000", [1.25, 2.125, 3]),
        ("0,850|1,200|2", [0.85, 1.2, 2]),
        ("12 cm|3.5 cm|80 cm", [12, 3.5, 80]),
    ],
)
def test_numbers_in_any_spelling(cells, expected):
    np.testing.assert_array_equal(column(cells).numbers("x"), expected)


@pytest.mark.parametrize(
    "cells",
    ["850|1.200|90", "5|1,234|7", "1|#DIV/0!|2", "0.1|12%|0.5", "1.5|about 2|3", "1|2 m|30 cm"],
)
def test_a_cell_without_one_meaning_is_named(cells):
    with pytest.raises(BidsdecodeError, match=f"f.tsv, line 3: x is .{cells.split('|')[1]}"):
        column(cells).numbers("x")


@pytest.mark.parametrize("cells", ["NA|EU|AS", "1,5|face|Total", "01|02|None", "25%|50%|catch"])
def test_labels_stay_as_typed(cells):
    assert column(cells).labels("x").tolist() == cells.split("|")


def test_semicolons_imply_decimal_commas_and_footnotes_are_no_rows():
    sheet = read(b"word;x\na;1,250\nb;3,500\n\nSource: our norms\n", read_table)
    assert sheet.numbers("x").tolist() == [1.25, 3.5]


def test_a_last_item_may_be_called_total():
    sheet = read(b"word\tsize\nsum\t1\nall\t2\ntotal\t7\n", read_table)
    assert sheet.cells["word"] == ("sum", "all", "total")


def test_a_workbook_by_its_first_table_with_merged_cells_filled(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet()
    rows = [
        ["Norms"],
        ["word", "kind", "ok"],
        ["a", "tool", True],
        ["b", None, "FALSE"],
        ["c", None, 1],
    ]
    for row in rows:
        sheet.append(row)
    sheet.merge_cells("A1:C1")
    sheet.merge_cells("B3:B4")
    book.save(tmp_path / "f.xlsx")
    table = read_table(tmp_path / "f.xlsx")
    assert table.cells["kind"] == ("tool", "tool", "") and table.lines == [3, 4, 5]
    assert table.labels("ok").tolist() == ["True", "False", "1"]
    sheet["C5"] = "#DIV/0!"
    book.save(tmp_path / "f.xlsx")
    assert read_table(tmp_path / "f.xlsx").cells["ok"][2] == "#DIV/0!"


def test_the_row_limit_is_exact(tmp_path):
    path = tmp_path / "f.tsv"
    path.write_text("Title\na\tb\n" + "1\t2\n" * 100 + "\t\n" * 500)
    assert len(read_table(path, max_rows=100)) == 100
    for limit in (10, 99):
        with pytest.raises(BidsdecodeError, match=f"the limit is {limit}"):
            read_table(path, max_rows=limit)


def test_runs_agree_on_their_spelling():
    runs = [
        {
            "rt": ["0.5", "0.7"],
            "level": ["25", "0.50"],
            "place": ["EU", "AS"],
            "code": ["1.1", "1.10"],
        },
        {"rt": ["NA", "NA"], "level": ["25%", "0.5"], "place": ["NA", "NA"], "code": ["1.1", "2"]},
    ]
    runs = [{name: np.array(cells) for name, cells in run.items()} for run in runs]
    agree_on_spelling(runs)
    assert {name: [*runs[0][name], *runs[1][name]] for name in runs[0]} == {
        "rt": ["0.5", "0.7", "", ""],
        "level": ["25", "0.5", "25", "0.5"],
        "place": ["EU", "AS", "NA", "NA"],
        "code": ["1.1", "1.10", "1.1", "2"],
    }


def test_a_word_among_measurements_is_refused_only_as_the_target(haxby, out):
    rng = np.random.default_rng(0)
    haxby.edit_events(lambda frame: frame.assign(rt=["late", *rng.uniform(size=7).round(3)]))
    quick = {"permutations": 0, "skip_reports": True}
    with pytest.raises(BidsdecodeError, match=r'events.tsv, line 2: rt is "late"'):
        bidsdecode.run(haxby.root, out, target="rt", **quick)
    assert len(bidsdecode.run(haxby.root, out, **quick).table("predictions")) == 96


def test_the_items_need_not_come_first(haxby, out, tmp_path):
    names = sorted(set(read_tsv(haxby.events())["trial_type"]))
    rows = [f"{n + 1};{n * n},5;Bild {n};{name}\n" for n, name in enumerate(names)]
    (tmp_path / "f.csv").write_text("id;size;note;word\n" + "".join(rows))
    results = bidsdecode.run(
        haxby.root, out, analysis="rsa", features=tmp_path / "f.csv", permutations=0
    )
    models = set(results.frame()["model"])
    assert "size" in models and not {"id", "word"} & models


def test_the_labels_of_a_betas_table_may_hold_a_plus(tmp_path):
    (tmp_path / "b.csv").write_text("file,participant,task,run\na.nii,sub-a+b,x+y,01\n")
    (source,) = read_betas_table(tmp_path / "b.csv", None)["a+b"]
    assert source.entities == {"subject": "a+b", "task": "x+y", "run": "1"}
