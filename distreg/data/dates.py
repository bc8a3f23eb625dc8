"""Putting a column of dates in order, however they are spelled."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from distreg.arrays import Array, BoolArray

_ISO = re.compile(r"\d{4}-\d\d-\d\d.*")
_DAY_AND_TIME = r"(?s)^(.*?)(?:[ T:](\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?))?$"
_FIELD = re.compile(r"\d+|[^\W\d_]+")
_FORMATS = [
    *(f"%Y %{month} %d" for month in "mbB"),
    *(f"%d %{month} %{year}" for month in "mbB" for year in "Yy"),
    *(f"%{month} %d %{year}" for month in "mbB" for year in "Yy"),
    "%y %m %d",
]


def date_orders(labels: Collection[str]) -> list[Array]:
    """Return the labels' ranks under each spelling that fits them all. An empty one's is NaN.

    There are none if they are not dates, and several if 1/2/2024 could be either day.
    """
    texts = pd.Series(list(labels), dtype=object)
    distinct = pd.Series([text for text in texts.unique() if text], dtype=object)
    ranks: list[pd.Series] = [distinct.rank()]
    if not all(map(_ISO.fullmatch, distinct)):
        # One label rules out most spellings, and any column that holds no dates.
        fitting = [spelling for spelling in _FORMATS if _moments(distinct[:1], spelling).notna()[0]]
        ranks = [_moments(distinct, spelling).rank() for spelling in fitting]
    orders = {tuple(rank) for rank in ranks if rank.notna().all()}
    return [texts.map(pd.Series(order, distinct)).to_numpy(float) for order in orders]


def are_dates(labels: Collection[str]) -> BoolArray:
    """Return which labels are a date in any spelling."""
    texts = pd.Series(list(labels), dtype=object)
    spelled = [_moments(texts, spelling).notna() for spelling in _FORMATS]
    return np.asarray(np.any([*spelled, texts.str.fullmatch(_ISO)], axis=0))


def _moments(texts: pd.Series, spelling: str) -> pd.Series:
    """Return the texts as times, or NaT where one is not in this spelling."""
    parts = texts.str.extract(_DAY_AND_TIME)
    days = parts[0].str.findall(_FIELD).str.join(" ")
    times = pd.to_datetime(parts[1].fillna("0:00"), format="mixed", errors="coerce")
    return pd.to_datetime(days, format=spelling, errors="coerce") + (times - times.dt.normalize())
