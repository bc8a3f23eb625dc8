"""One row for each id, chosen in a way that does not depend on the order of the rows."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from distreg.arrays import Array, BoolArray, IntArray
from distreg.data.columns import Columns
from distreg.data.dates import date_orders
from distreg.data.filters import holds
from distreg.data.names import some
from distreg.data.readers.numbers import Kind
from distreg.data.readers.table import Labels
from distreg.errors import DistregError

_WITHIN_A_FILE = (
    "If these are visits, add the visit's column to `id`, or make columns of them with the table's "
    "`wide`. Otherwise choose among them with the table's `filters`, or with `prefer`, as in "
    "`prefer: {scan_date: highest}`."
)
ACROSS_FILES = (
    "If the files number different people alike, give the table `separate_ids: true`. If the files "
    "are visits, give it `source: visit` and add `visit` to `id` or to its `wide`. If one file "
    "overrides another, give it `source: file` and `prefer: {file: [BEST, NEXT]}`. If they hold "
    "different measures of the same people, list them as separate tables."
)


def one_row_each(
    columns: Columns,
    ids: IntArray,
    prefer: Sequence[dict[str, Any]],
    used: Sequence[str],
    advice: str = _WITHIN_A_FILE,
) -> BoolArray:
    """Which rows to keep. Rows of one id that `prefer` leaves tied must agree on all of `used`."""
    kept = np.ones(len(ids), dtype=bool)
    for entry in prefer:
        ((name, ranking),) = entry.items()
        rows = _repeated(ids, kept)
        rank = _rank(columns, rows, name, ranking)
        kept[rows] = rank == pd.Series(rank).groupby(ids[rows]).transform("min")
    rows = _repeated(ids, kept)
    if len(rows):
        _, first, group = np.unique(ids[rows], return_index=True, return_inverse=True)
        _check_agreement(columns.take(rows), first[group], used, advice)
        kept[rows] = first[group] == np.arange(len(rows))
    return kept


def _repeated(ids: IntArray, kept: BoolArray) -> IntArray:
    return np.flatnonzero(kept & (np.bincount(ids, kept)[ids] > 1))


def _rank(columns: Columns, rows: IntArray, name: str, ranking: str | list[object]) -> Array:
    """The rank of these rows under one entry of `prefer`: lower is better, and no value is last."""
    own = columns.take(rows)
    if isinstance(ranking, list):
        rank = np.full(len(own), np.inf)
        for place, value in reversed(list(enumerate(ranking))):
            rank[holds(own, name, [value])] = place
        return rank
    parsed = own.parse([name])
    rank, text = parsed.values[:, 0], np.flatnonzero(parsed.kinds[:, 0] == Kind.TEXT)
    if len(text):
        orders = date_orders(own.labels(name))
        if len(orders) > 1:  # the other rows may tell the day from the month
            orders = [order[rows] for order in date_orders(columns.labels(name))] or orders
        if len(orders) > 1:
            raise DistregError(
                f"{own.quote(name, text)}: nothing in this column tells the day from the month or "
                "the year. Save its dates as 2024-01-31."
            )
        if not orders:
            raise DistregError(
                f"{own.quote(name, _no_dates(own.labels(name), text))}: `{ranking}` needs numbers, "
                "or dates in one spelling, such as 2024-01-31. For other values give `prefer` a "
                "list of them, best first."
            )
        rank = orders[0]
    return np.where(np.isnan(rank), np.inf, -rank if ranking == "highest" else rank)


def _no_dates(labels: Labels, rows: IntArray) -> IntArray:
    """Those of `rows` that are no date in any spelling, or all if only the spellings differ."""
    odd = {label for label in set(labels[rows]) if not date_orders([label])}
    return rows[[label in odd for label in labels[rows]]] if odd else rows


def _check_agreement(columns: Columns, first: IntArray, used: Sequence[str], advice: str) -> None:
    """Refuse rows that differ from the `first` row of their id."""
    parsed = columns.parse(used)
    values = parsed.values
    differ = (values != values[first]) & ~(np.isnan(values) & np.isnan(values[first]))
    for at in np.flatnonzero(parsed.kinds.any(axis=0)).tolist():
        labels = np.array([label.casefold() for label in columns.labels(used[at])], dtype=object)
        differ[:, at] = labels != labels[first]
    conflicts = np.unique(first[differ.any(axis=1)])
    if not len(conflicts):
        return
    shown = []
    for leader in conflicts[:3]:
        rows = np.flatnonzero(first == leader)
        name, *others = (used[at] for at in np.flatnonzero(differ[rows].any(axis=0)).tolist())
        also = f"; they also differ in {some(others, 3)}" if others else ""
        shown.append(f"  {columns.quote(name, rows)}{also}")
    table = columns.tables[0]
    if len(conflicts) <= 10 and len(table.keys) == 1:
        people = ", ".join(json.dumps(table.cell(row, table.keys[0])) for row in conflicts)
        rule = f"{table.names[table.keys[0]]}: {{drop: [{people}]}}"
        advice += f" To leave these people out, put `filters: {{{rule}}}` under `data`."
    raise DistregError(
        f"{table.label}: conflicting duplicate rows for {len(conflicts):,} of the ids.\n"
        + "\n".join([*shown, advice])
    )
