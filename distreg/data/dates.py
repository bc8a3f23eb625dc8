"""Putting a column of dates in order, however they are spelled."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

import numpy as np

from distreg.arrays import Array

_ISO = re.compile(r"\d{4}-\d\d-\d\d.*")
_FIELD = re.compile(r"\d+|[^\W\d_]+")
_SPELLINGS = [
    *(f"%Y %{month} %d" for month in "mbB"),
    *(f"%d %{month} %{year}" for month in "mbB" for year in "Yy"),
    *(f"%{month} %d %{year}" for month in "mbB" for year in "Yy"),
    "%y %m %d",
]
# By the number of fields after the day's three.
_24_HOURS = {2: " %H %M", 3: " %H %M %S"}
_12_HOURS = {3: " %I %M %p", 4: " %I %M %S %p"}


def date_orders(labels: Collection[str]) -> list[Array]:
    """Return the labels' ranks under each spelling that fits them all. An empty one's is NaN.

    There are none if they are not dates, and several if 1/2/2024 could be either day.
    """
    distinct = sorted(set(labels) - {""})
    if all(map(_ISO.fullmatch, distinct)):
        orders = {tuple(range(len(distinct)))}
    else:
        orders = set()
        for spelling in _SPELLINGS:
            with suppress(ValueError):
                moments = np.array([_moment(text, spelling) for text in distinct])
                orders.add(tuple(np.unique(moments, return_inverse=True)[1]))
    ranks = (dict(zip(distinct, order, strict=True)) for order in orders)
    return [np.array([rank.get(text, np.nan) for text in labels], dtype=float) for rank in ranks]


def _moment(text: str, spelling: str) -> datetime:
    """Read a day in this spelling, and any time after it. Raises ValueError."""
    fields = _FIELD.findall(text)
    clock = _12_HOURS if text.lower().endswith(("am", "pm")) else _24_HOURS
    return datetime.strptime(" ".join(fields), spelling + clock.get(len(fields) - 3, ""))
