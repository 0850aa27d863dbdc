"""Long tables and wide ones take routes of their own, which must change no result."""

import numpy as np
import pandas as pd
import pytest

from rulecast.errors import InputError
from rulecast.table.database import FIRST_ROWS, connect, listed
from rulecast.table.files import read_table
from rulecast.table.forms import Text, survey
from rulecast.table.io import exporting, table_file
from rulecast.table.io.open_table import open_table
from rulecast.table.reading import Reading

FIRST = ["0.25", "7", "1.234", "$1.234", "0,5", "1,234", "TX-1", "2024-01-31 10:00:00", "NA", "US"]
LATER = [
    *FIRST,
    *("", " 7", "007", "1e5", "5%", "-", "true", "Total", "x ", "a\nb", "inf", "May 2024"),
    *("2024-02-30", "2024-01-31 10:00 BST", "31/01/2024", "12345678901234567890", "-999"),
]


@pytest.mark.parametrize("first", FIRST)
@pytest.mark.parametrize("codes", [(), ("-999",)])
def test_one_late_cell_shows_in_a_long_table_as_in_a_short_one(first, codes):
    cells = (
        f"CASE WHEN range = {FIRST_ROWS + 5} THEN {listed([late])} ELSE {listed([first])} END"
        f" AS c{place}"
        for place, late in enumerate(LATER)
    )
    columns = {place: Text(f"c{place}", codes) for place in range(len(LATER))}
    with connect() as connection:
        raw = connection.sql(f"SELECT {', '.join(cells)} FROM range({FIRST_ROWS + 9})")
        short, long = (survey(connection, raw, columns, True, one) for one in (False, True))
    for place, late in enumerate(LATER):
        signs = [
            {form: set(seen.signs) for form, seen in own[place].items() if form != "word"}
            for own in (short, long)
        ]
        assert short[place].keys() == long[place].keys(), late
        assert signs[0] == signs[1], late
    if first == "0.25":  # Whether a word is a slip depends on the counts.
        assert long[LATER.index("TX-1")] == short[LATER.index("TX-1")]


KINDS = [
    *(["1", "", "3"], ["0.5", "NA", "-2"], ["a", " b", "c1"], ["true", "false", ""], ["", "", ""]),
    *(["$1,200.50", "$3", "-999"], ["2024-01-31", "", "2024-02-01"], ["007", "1", "2"]),
    *(["12345678901234567890", "1", ""], ["=1+1", "-2", "@a(b)"]),
]


@pytest.mark.parametrize("name", ["wide.csv", "wide.parquet"])
def test_a_wide_file_reads_and_writes_as_a_narrow_one_does(tmp_path, monkeypatch, name):
    frame = pd.DataFrame({f"c{at + 1}": KINDS[at % len(KINDS)] for at in range(40)})
    frame.to_csv(tmp_path / "wide.csv", index=False)
    pd.read_csv(tmp_path / "wide.csv", skipinitialspace=True).to_parquet(tmp_path / "wide.parquet")

    def read():
        table = read_table(tmp_path / name, reading=Reading(missing=("-999", "c1")), unused=["c3"])
        with open_table(tmp_path / name) as file:
            written = exporting.export(file.connection, file.raw, tmp_path / "out.csv")
        cells = [np.ma.array(data, mask=mask).tolist() for data, mask in table.values.values()]
        return table.columns, cells, written, (tmp_path / "out.csv").read_text()

    narrow = read()
    for module in (table_file, exporting):
        monkeypatch.setattr(module, "MANY_COLUMNS", 2)
    assert read() == narrow
    assert narrow[2].guarded == 8


def test_a_wide_file_with_a_row_of_totals_is_refused_by_that_name(tmp_path):
    amounts = pd.DataFrame(np.outer([1, 2, 3], np.arange(table_file.MANY_COLUMNS))).add_prefix("a")
    amounts.set_axis(["north", "south", "Total"]).to_csv(tmp_path / "wide.csv", index_label="area")
    with pytest.raises(InputError, match="'Total' looks like a sum of the others"):
        read_table(tmp_path / "wide.csv")
