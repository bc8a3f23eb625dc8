"""The audit before any fit: it stops on values that would spoil a study in silence."""

from collections.abc import Iterable, Sequence

import numpy as np

from distreg.arrays import Array, BoolArray
from distreg.data import suspects
from distreg.data.columns import Columns
from distreg.data.encoder import Encoder
from distreg.data.names import Names, names_a_change, some
from distreg.errors import DistregError

Findings = list[tuple[int, BoolArray]]
_SHOWN = 6


def audit_values(columns: Columns, names: Sequence[str], values: Array) -> None:
    """Judge each value by the rest of its column."""
    if len(summed := suspects.totals(values)):
        raise DistregError(
            f"{columns.quote(names[0], summed)}: this row is the sum of the others. Delete it."
        )
    coded = list(suspects.missing_codes(values, list(map(names_a_change, names))))
    if coded:
        values = values.copy()
        for at, rows in coded:
            values[rows, at] = np.nan
    sized = list(suspects.wrong_magnitudes(values))
    flagged = [names[at] for at in dict(coded + sized)]
    listed = ", ".join(flagged) if len(flagged) <= 20 else '"*"'
    way_out = f"If the values are real, set `trusted: [{listed}]` under `data`."
    _stop(columns, names, coded, sized, "add {} to `missing` under `data`", way_out)


def audit_new_values(
    columns: Columns, names: Sequence[str], values: Array, encoder: Encoder
) -> None:
    """Judge each value of new subjects, however few they are, by the study's columns."""
    unbounded = (-np.inf, np.inf, 0, np.inf)
    bounds = np.array([encoder.bounds.get(name, unbounded) for name in names]).reshape(-1, 4)
    signed = [names_a_change(name) for name in names]
    bounds[signed, 0] = np.minimum(bounds[signed, 0], -1)
    coded, sized = (
        [(int(at), cells[:, at]) for at in np.flatnonzero(cells.any(axis=0))]
        for cells in suspects.beyond_bounds(values, bounds)
    )
    way_out = "If the values are real, pass `--no-audit`, or in Python `audit=False`."
    _stop(columns, names, coded, sized, "empty the cells that hold {}", way_out)


def _stop(
    columns: Columns, names: Sequence[str], coded: Findings, sized: Findings, fix: str, way_out: str
) -> None:
    def listed(findings: Findings) -> Iterable[str]:
        for at, rows in findings[:_SHOWN]:
            yield f"  {columns.quote(names[at], np.flatnonzero(rows))}"
        if len(findings) > _SHOWN:
            yield f"  Also in {some([names[at] for at, _ in findings[_SHOWN:]], 10)}."

    lines = []
    if coded:
        held = columns.parse([names[at] for at, _ in coded]).values
        codes = np.unique(held[np.column_stack([rows for _, rows in coded])])
        declared = "[" + ", ".join(f"{code:.10g}" for code in codes) + "]"
        lines += ["These values look like undeclared missing codes:", *listed(coded)]
        lines.append(f"If they mean no value, {fix.format(declared)}.")
    if sized:
        lines += ["These values are orders of magnitude outside their column:", *listed(sized)]
        lines.append("Check their units and decimal marks, and correct or empty the cells.")
    if lines:
        raise DistregError("\n".join([*lines, way_out]))


def audit_copies(
    columns: Columns,
    encoder: Encoder,
    inputs: Array,
    targets: Sequence[str],
    values: Array,
    allowed: Names,
) -> None:
    """Stop on a feature or confound that repeats a target."""
    sources = [name for name in encoder.encoded for _ in encoder.names([name])]
    found = {
        sources[at]: targets[target]
        for at, target in suspects.copies(inputs[:, : len(sources)], values)
        if sources[at] not in allowed
    }
    if not found:
        return
    lines = []
    for name, target in list(found.items())[:_SHOWN]:
        rows = np.flatnonzero((columns.labels(name) != "") & (columns.labels(target) != ""))
        lines.append(f"{name!r} is a copy of the target {target!r}:")
        lines += [f"  {columns.quote(column, rows)}" for column in (name, target)]
    listed = ", ".join(found)
    raise DistregError(
        "\n".join(lines) + f"\nA model would be handed its answer. Set `exclude: [{listed}]` under "
        "`data`, or take it out of `confounds`. If it is a measurement in its own right, set "
        f"`not_copies: [{listed}]`."
    )
