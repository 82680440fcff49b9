from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.errors import DataError
from spacy_stance.study.groups import compute_period_starts
from spacy_stance.tables.dates import parse_dates


def make_column(dates):
    return pd.Series(dates, range(2, 2 + len(dates)), name="date")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("january", "march", "time_format"),
    [
        ("2024-01-02", "2024-03-31T23:00:00+02:00", None),
        ("2024/01/02", "2024/03/31", None),
        ("20240102", "20240331120000", None),
        ("02/01/2024", "31/03/2024", None),
        ("2.1.24", "31.3.24 10:00", None),
        ("1/2/24", "3/31/24", None),
        ("01/02/2024 01:00:00 PM", "03/14/2024 10:00:00 AM", None),
        ("2 Jan 2024", "March 31st, 2024", None),
        ("02-Jan-24", "March 2024", None),
        ("2024/01/02 1:00:00 PM GMT+1", "31/03/2024", None),
        ("2024/02/01 12:30:00 AM GMT+1", "2024/02/29 11:00:00 PM EST", None),
        ("Thu Feb 01 2024 00:30:00 GMT+0100 (Central European Time)", "2024-03-01 00:00 UTC", None),
        ("Tue Jan 02 20:19:24 +0000 2024", "Sun, 31 Mar 2024 01:00:00 GMT", None),
        ("1704200000", "1711000000000", None),
        ("1704200000000000000", "2024-04-01 01:00 Europe/Paris", None),
        ("2024-02-01T00:30+01:00[Europe/Paris]", "29 Feb 2024 20:00 America/New_York", None),
        ("45293", "45382.5", None),
        ("45293", "45382,5", "excel"),
        ("1704200000000", "1711000000.5", "unix"),
        ("02.01.2024", "04.03.2024", "%d.%m.%Y"),
        ("02/01/2024 10:00 CET", "4/3/24", "day-first"),
        ("01/02/2024", "3/4/24", "month-first"),
        ("2024013112", "2024033100", None),
        ("202401311200", "03/2024", None),
        ("Tue,02/01/2024", "Mon,04/03/2024", "day-first"),
    ],
)
def test_compute_period_starts_parses_common_formats(january, march, time_format, order):
    starts = compute_period_starts(
        make_column([january, march, "", "NA", "none"][::order]), "month", time_format
    )
    assert starts.name == "date (month)"
    assert list(starts)[::order] == ["2024-01-01", "2024-03-01", "", "", ""]


@given(
    st.lists(st.datetimes(datetime(2002, 1, 1), datetime(2040, 1, 1)), max_size=4),
    st.sampled_from(["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%B %d, %Y %H:%M", "%Y.%m.%d %H:%M"]),
)
def test_parse_dates_inverts_strftime(times, time_format):
    times = [time.replace(second=0, microsecond=0) for time in [*times, datetime(2024, 5, 13)]]
    parsed = parse_dates(make_column([time.strftime(time_format) for time in times]), None)
    assert list(parsed.dt.tz_localize(None)) == times


@pytest.mark.parametrize(
    ("dates", "time_format", "message"),
    [
        (["01/01/2024", "03/04/24"], None, "Row 3: '03/04/24'.*day first or the month"),
        (["14/03/2024", "03/15/2024"], None, "Row 3.*row 2"),
        (["14/03/2024"], "month-first", "Row 2.*cannot be read"),
        (["2024-01-02", "soon"], None, "Row 3: 'soon'.*`time_format`"),
        (["2024-01-02", "0001-01-01"], None, "Row 3"),
        (["2024-01-02", "9999-12-31"], None, "Row 3"),
        (["2024-01-02", "10:30"], None, "Row 3"),
        (["2024-01-02", "123456"], None, "Row 3"),
        (["2 Jan 2024 10:00 XYZ"], None, "Row 2"),
        (["2 Jan 2024 10:00 Mars/Olympus"], None, "Row 2"),
        (["Wed,03/04/2024"], None, "Row 2.*day first or the month"),
        (["2024/13/02"], None, "Row 2.*cannot be read"),
        (["1704200000", "2024013112"], None, "Row 3.*Unix timestamp"),
        (["2024013124"], None, "Row 2.*Unix timestamp"),
        (["2401311200"], None, "Row 2.*future date"),
        (["90210"], None, "Row 2.*future date"),
        (["45306"], "unix", "Row 2.*`time_format=.excel.`"),
    ],
)
def test_compute_period_starts_rejects_ambiguous_or_invalid_date(dates, time_format, message):
    with pytest.raises(DataError, match=message):
        compute_period_starts(make_column(dates), None, time_format)


@pytest.mark.parametrize(("time_format", "month"), [("day-first", 4), ("month-first", 3)])
@given(
    prefix=st.sampled_from(["", "Wed,", "Wed.", "Wed-", "Wed", "10:30 ", "10:30,", "10:30:15,"]),
    separator=st.sampled_from(["/", "-", ".", ". ", " ", " / ", ","]),
    year=st.sampled_from(["24", "2024"]),
)
def test_parse_dates_never_swaps_day_and_month(time_format, month, prefix, separator, year):
    dates = make_column([prefix + separator.join(["03", "04", year])])
    try:
        [time] = parse_dates(dates, time_format)
    except DataError as error:
        assert str(error).startswith("Row 2")
    else:
        assert (time.year, time.month, time.day) == (2024, month, 7 - month)
