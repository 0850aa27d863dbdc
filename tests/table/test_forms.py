"""A long table's survey passes over cells like its first ones, and must miss nothing by that."""

import pytest

from rulecast.table.database import FIRST_ROWS, connect, listed
from rulecast.table.forms import Text, survey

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
