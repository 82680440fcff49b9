"""Parse a column of dates in mixed formats. The result does not depend on the order of rows."""

import re
import warnings
from datetime import UTC, datetime, tzinfo

import pandas as pd
from dateutil import parser, tz

from spacy_stance.errors import DataError, InputError

MIN_YEAR = 1000
MAX_YEAR = 2999
MAX_DATE_CHARS = 200
DAY_FIRST_BY_FORMAT = {"day-first": True, "month-first": False}
FORMAT_HINT = "Set `time_format` to day-first, month-first, unix, excel, or one such as %d/%m/%Y."

UNIX_TIMESTAMP = r"([0-9]{9,10}|[0-9]{13}|[0-9]{16}|[0-9]{19})(\.[0-9]+)?"
EXCEL_SERIAL = r"[0-9]{5}([.,][0-9]+)?"
EXCEL_DAYS_TO_1970 = 25_569
COMPACT_DATE = "(19[7-9]|20[0-9])[0-9](0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])"
COMPACT_HOUR = f"{COMPACT_DATE}([01][0-9]|2[0-3])"

CLOCK_TIME = re.compile(r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2}([.,][0-9]{3,})?)?")
MONTH_NAME = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
YEAR_LAST = re.compile(r"\D*([0-9]{1,2})\W+([0-9]{1,2})\W+([0-9]{4}|[0-9]{2})(?![0-9])")
YEAR_FIRST = re.compile(r"\D*[0-9]{4}\W*([0-9]{1,2})(?:\W*([0-9]{1,2}))?")
MONTH_AND_YEAR = re.compile(r"([0-9]{1,2})[/-][0-9]{4}")

ZONE_DECORATION = re.compile(r"(GMT|UTC)(?=[+-][0-9])|\([A-Za-z ]{6,}\)$")
"""Matches the "GMT" prefix of an offset, and JavaScript's long time zone name.

dateutil would parse GMT+1 as UTC-1.
"""
IANA_ZONE = re.compile(r"\[?([A-Z][a-z]+(?:/[A-Z][A-Za-z_-]+)+)\]?$")
"""Matches a trailing IANA time zone name, such as Europe/Paris."""
ZONE_HOURS = {
    **{"HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6},
    **{"CST": -6, "CDT": -5, "EST": -5, "EDT": -4, "BRT": -3, "GMT": 0, "WET": 0, "WEST": 1},
    **{"BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2, "MSK": 3, "IST": 5.5},
    **{"SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
ZONE_SECONDS = {name: int(hours * 3600) for name, hours in ZONE_HOURS.items()}


def parse_dates(dates: pd.Series, time_format: str | None) -> pd.Series:
    """Parse `dates` into UTC timestamps, indexed by position.

    Args:
        dates: A Series of strings, with the column name as its name and row numbers as its index.
        time_format: `day-first`, `month-first`, `unix`, `excel`, a `strptime` format, or None to
            infer the format.

    Raises:
        DataError: A value is not a date, or is ambiguous.
    """
    texts = dates.reset_index(drop=True)
    if time_format == "unix":
        is_serial = texts.str.fullmatch(EXCEL_SERIAL)
        _reject_rows(dates, is_serial, "is Excel's count of days. Pass `time_format='excel'`.")
        times = _parse_unix_timestamps(texts)
    elif time_format == "excel":
        times = _parse_excel_serials(texts)
    elif time_format is None:
        times = _parse_mixed_formats(dates, _infer_day_first(dates))
    elif time_format in DAY_FIRST_BY_FORMAT:
        times = _parse_mixed_formats(dates, DAY_FIRST_BY_FORMAT[time_format])
    else:
        times = _parse_dates_with_format(texts, time_format)
    _reject_rows(
        dates, times.isna(), f"cannot be read as a date. Empty the cell. Or: {FORMAT_HINT}"
    )
    _reject_rows(
        dates,
        ~times.dt.year.between(MIN_YEAR, MAX_YEAR),
        f"is not a date from the year {MIN_YEAR} to {MAX_YEAR}. Correct or empty the cell.",
    )
    return times


def _infer_day_first(dates: pd.Series) -> bool:
    """Infer the day-month order of `dates` from a field over 12, which can only be a day."""
    dates = dates[~dates.str.match("[0-9]{4}").to_numpy()]
    pairs = [_find_day_and_month(text) or (0, 0) for text in dates]
    first, second = (pd.Series([pair[i] for pair in pairs], dates.index, int) for i in (0, 1))
    is_day_first, is_month_first = first > 12, second > 12
    if is_day_first.any():
        problem = f"has no day first, as row {is_day_first.idxmax()} has. Use one order for all."
        _reject_rows(dates, is_month_first, problem)
    elif not is_month_first.any():
        problem = f"could have the day first or the month first. {FORMAT_HINT}"
        _reject_rows(dates, first != second, problem)
    return bool(is_day_first.any())


def _find_day_and_month(text: str) -> tuple[int, int] | None:
    """Return the two fields before the year of the numeric date `text`, in source order."""
    match = YEAR_LAST.match(_remove_time(text))
    return (int(match[1]), int(match[2])) if match and not _has_month_name(text) else None


def _remove_time(text: str) -> str:
    return CLOCK_TIME.sub(" ", text[:MAX_DATE_CHARS])


def _has_month_name(text: str) -> bool:
    """Return whether `text` has a month name outside a time zone such as America/Juneau."""
    without_zone = ZONE_DECORATION.sub("", IANA_ZONE.sub("", text[:MAX_DATE_CHARS]))
    return MONTH_NAME.search(without_zone) is not None


def _parse_mixed_formats(dates: pd.Series, day_first: bool) -> pd.Series:
    texts = dates.reset_index(drop=True)
    is_timestamp = texts.str.fullmatch(UNIX_TIMESTAMP)
    is_serial = texts.str.fullmatch(EXCEL_SERIAL)
    timestamps = _parse_inferred_timestamps(dates[is_timestamp.to_numpy()])
    serials = _parse_excel_serials(texts[is_serial])
    _reject_future_timestamps(dates[is_serial.to_numpy()], serials)
    others = texts[~is_timestamp & ~is_serial]
    iso = _parse_dates_with_format(others[others.str.match("[0-9]{4}")], "ISO8601").dropna()
    free_form = others.drop(iso.index).map(lambda text: _parse_free_form_date(text, day_first))
    parts = [
        timestamps.set_axis(texts.index[is_timestamp]),
        serials,
        iso,
        pd.to_datetime(free_form, utc=True, errors="coerce"),
    ]
    return pd.concat([part.dt.as_unit("s") for part in parts]).sort_index()


def _parse_inferred_timestamps(dates: pd.Series) -> pd.Series:
    """Parse `dates` as Unix timestamps, or as YYYYMMDDHH if all match `COMPACT_HOUR`."""
    if dates.str.fullmatch(COMPACT_HOUR).all():
        return _parse_dates_with_format(dates, "%Y%m%d%H")
    problem = f"could be a Unix timestamp, or a date without separators. {FORMAT_HINT}"
    _reject_rows(dates, dates.str.match(COMPACT_DATE), problem)
    times = _parse_unix_timestamps(dates)
    _reject_future_timestamps(dates, times)
    return times


def _reject_future_timestamps(dates: pd.Series, times: pd.Series) -> None:
    """Raise a `DataError` for future `times`, which indicate ids or a format like YYMMDDHHMM."""
    is_future = times > pd.Timestamp.now(UTC) + pd.DateOffset(years=1)
    _reject_rows(dates, is_future, f"is a number that would be a future date. {FORMAT_HINT}")


def _parse_free_form_date(text: str, day_first: bool) -> datetime | None:
    """Parse `text` with dateutil. Return None if the day-month order contradicts `day_first`.

    dateutil silently swaps the two fields if the requested order gives no valid date.
    """
    text = text[:MAX_DATE_CHARS]
    if numbers := _find_day_and_month(text):
        time = _parse_date_with_dateutil(text, day_first)
        expected = numbers if day_first else numbers[::-1]
        return time if time and (time.day, time.month) == expected else None
    time = _parse_date_with_dateutil(text, day_first=False)
    if time is None or _has_month_name(text):
        return time
    if re.fullmatch("[0-9]{,11}([.,][0-9]+)?", text) and not re.fullmatch(r"[0-9]{4}\.\d\d", text):
        return None
    match = MONTH_AND_YEAR.fullmatch(text) or YEAR_FIRST.match(_remove_time(text))
    return time if match and int(match[1]) == time.month else None


def _parse_date_with_dateutil(text: str, day_first: bool) -> datetime | None:
    """Parse `text` into an aware datetime. A missing year defaults to 1, and is rejected later."""
    zone: tzinfo | None = UTC
    if match := IANA_ZONE.search(text):
        zone = tz.gettz(match[1])
        text = text[: match.start()]
    if zone is None:
        return None
    # dateutil parses a comma between digits as a decimal mark.
    text = re.sub(r"(?<!:[0-9]{2}:[0-9]{2}),", ", ", ZONE_DECORATION.sub("", text))
    try:
        with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
            time = parser.parse(
                text, default=datetime(1, 1, 1), dayfirst=day_first, tzinfos=ZONE_SECONDS
            )
        time = time.replace(tzinfo=time.tzinfo or zone)
        time.astimezone(UTC)  # Rejects an offset or a year that is out of range.
    except ValueError, ArithmeticError, parser.UnknownTimezoneWarning:
        return None
    return time


def _parse_unix_timestamps(dates: pd.Series) -> pd.Series:
    """Parse `dates` as epoch seconds. Larger values are milli-, micro- or nanoseconds."""
    numbers = pd.to_numeric(dates, errors="coerce")
    for _ in range(3):
        numbers = numbers.where(numbers.abs() < 1e11, numbers / 1000)
    return _convert_seconds_to_timestamps(numbers)


def _parse_excel_serials(dates: pd.Series) -> pd.Series:
    days = pd.to_numeric(dates.str.replace(",", "."), errors="coerce")
    return _convert_seconds_to_timestamps(((days - EXCEL_DAYS_TO_1970) * 86_400).round())


def _convert_seconds_to_timestamps(seconds: pd.Series) -> pd.Series:
    return pd.to_datetime(seconds.where(seconds.abs() < 9e9), unit="s", utc=True)


def _parse_dates_with_format(dates: pd.Series, time_format: str) -> pd.Series:
    try:
        return pd.to_datetime(dates, format=time_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(
            f"{time_format!r} is not a date format ({error}). {FORMAT_HINT}"
        ) from error


def _reject_rows(dates: pd.Series, is_invalid: pd.Series, problem: str) -> None:
    if is_invalid.any():
        number, value = next(iter(dates[is_invalid.to_numpy()].items()))
        raise DataError(f"Row {number}: {value[:40]!r} in {dates.name!r} {problem}")
