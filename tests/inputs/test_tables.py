import tempfile
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidsdecode import BidsdecodeError
from bidsdecode.inputs.events import read_events
from bidsdecode.inputs.features import read_features


def read(content, reader=read_events, name="events.tsv"):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / name).write_bytes(content)
        return reader(Path(folder) / name)


labels = st.one_of(
    st.sampled_from(["None", "NA", "nan", "01", '"open', 'shut"', "a,b;c", "1.10", "#x"]),
    st.text(st.characters(categories=["L", "S"]), min_size=1, max_size=5),
)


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


def test_a_decimal_comma_in_features_is_not_taken_for_text():
    with pytest.raises(BidsdecodeError, match="decimal comma"):
        read(b"word;size\na;1,5\nb;2,5\n", read_features, "f.csv").numeric()
