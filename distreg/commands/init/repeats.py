"""Why a person has several rows: visits, a long table of measures, or duplicates."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from distreg.arrays import BoolArray, IntArray
from distreg.commands.init import patterns
from distreg.commands.init.sources import Source
from distreg.commands.init.survey import Column, Content, suggests_a_site, suggests_a_visit
from distreg.data.dates import date_orders
from distreg.data.names import VISITS, Names, fold, some
from distreg.data.readers.numbers import read_numbers
from distreg.data.readers.table import Labels

_MOST_CANDIDATES = 30
# Below this share of the rows, repeats are duplicates and not the table's design.
_RARE = 0.1
_MOST_MEASURES_OF_A_LONG_TABLE = 3
_MOST_DROPPED = 20
_BIRTH = re.compile("birth|dob", re.IGNORECASE)
_FAILED = ("fail", "failed", "exclude", "excluded", "reject", "rejected", "bad", "unusable")
_FAILED_IN_ADNI = "hippocampus only"
_GRADES = ("excellent", "good", "pass", "passed", "ok", "usable", "partial", "questionable")
# ADNI scans at screening and tests at baseline.
_SCREENING, _BASELINE = ("sc", "scmri"), "bl"


def explain_repeats(sources: list[Source], given: Sequence[str]) -> None:
    """Set each table's `visit` or `wide`. `given` is the user's name for the visit, if any."""
    for source in sources:
        if source.person is not None:
            _explain(source, given)
    if not any(source.visit for source in sources):
        return
    lead = max(sources, key=lambda source: (source.visit is not None, source.has_regions))
    for source in sources:
        if source is not lead:
            _match_visits(source, lead)
    _alias_screening(sources)
    scans = [source for source in sources if source.has_regions]
    if scans and not given and not any(source.visit for source in scans):
        for source in sources:
            _spread_visits(source)


def _explain(source: Source, given: Sequence[str]) -> None:
    assert source.person is not None
    people = source.text(source.person)
    known = people != ""
    ids = pd.factorize(people[known])[0]
    named = Names(source.table.names).match(*given)
    for name in named or visit_columns(source):
        split = _split(ids, source.text(name)[known])
        if named or split.max() - ids.max() > _repeats(ids) / 2 or _splits_many(ids, split):
            source.visit, ids = _own_spelling(source, name), split
            break
    factors = []
    while _repeats(ids) > _RARE * len(ids) and (found := _best_factor(source, ids, known)):
        factors.append(found[0])
        ids = found[1]
    if source.visit is None and len(factors) == 1 and _holds_visits(source, factors[0]):
        source.visit = factors.pop().name
        if source.visit == source.options.get("source"):
            source.reasons.append(
                "An id that is in several files is taken for one person. If they are different "
                "people, give the table `separate_ids: true`."
            )
    if factors:
        source.options["wide"] = [column.name for column in factors]
        by = " and ".join(source.wide)
        source.reasons.append(f"It has a row for each {by}, and `wide` makes columns of them.")
    if source.visit is None and _repeats(ids):
        source.visit = _visit_in_name(source)


def _own_spelling(source: Source, name: str) -> str:
    return next(own for own in source.table.names if fold(own) == fold(name))


def _repeats(ids: IntArray) -> int:
    return len(ids) - int(ids.max()) - 1


def _split(ids: IntArray, labels: Labels) -> IntArray:
    """Return a code for each pair of id and label."""
    return pd.factorize(ids * len(labels) + pd.factorize(labels)[0])[0]


def _splits_many(ids: IntArray, split: IntArray) -> bool:
    """Whether `split` divides a good share of the ids, even if rows still repeat after it."""
    return bool(split.max() - ids.max() > _RARE * ids.max())


def visit_columns(source: Source) -> list[str]:
    """Return the columns whose name or labels are those of visits, the likeliest first."""
    order = {fold(name): rank for rank, name in enumerate(VISITS)}
    found = [
        column.name
        for column in source.columns
        if column.name != source.person
        and not column.fractional
        and 2 * column.distinct <= len(source.table)
        and (suggests_a_visit(column.name) or _has_visit_labels(source, column))
    ]
    return sorted(found, key=lambda name: order.get(fold(name), len(order)))


def _has_visit_labels(source: Source, column: Column) -> bool:
    if column.numeric:
        return False
    labels = set(source.text(column.name)) - {""}
    return all(map(patterns.VISIT_LABEL.fullmatch, labels))


def _best_factor(source: Source, ids: IntArray, known: BoolArray) -> tuple[Column, IntArray] | None:
    """Return the column that best tells a person's rows apart, as levels that people share."""
    most_rows = np.bincount(ids).max()
    full = [
        column
        for column in source.columns
        if column.content in (Content.TEXT, Content.MEASURE, Content.FLAG, Content.IDENTIFIER)
        or _names_a_cohort(source, column)
        if not column.fractional and 1 < column.distinct <= most_rows
    ]
    best = None
    for column in sorted(full, key=lambda column: column.numeric)[:_MOST_CANDIDATES]:
        split = _split(ids, source.text(column.name)[known])
        # A score also varies among a person's rows, but does not split them evenly.
        sizes = np.bincount(split)
        even = np.mean(sizes == np.median(sizes)) > 1 - _RARE
        if even and _splits_many(ids, split) and (best is None or split.max() > best[1].max()):
            best = column, split
    return best


def _names_a_cohort(source: Source, column: Column) -> bool:
    return column.name == source.options.get("source") or suggests_a_site(column.name)


def _holds_visits(source: Source, factor: Column) -> bool:
    """Whether a factor without a visit's name is one all the same, as numbers or files are.

    Sites or cohorts that number their people alike count too, since they also belong in `id`.
    """
    if _names_a_cohort(source, factor):
        return True
    measures = [c for c in source.columns if c.content in (Content.REGION, Content.MEASURE)]
    return factor.numeric and len(measures) > _MOST_MEASURES_OF_A_LONG_TABLE


def _visit_in_name(source: Source) -> str | None:
    """Extract the visit, or else the whole name, where the person was cut out of a scan's name."""
    rule = source.options.get("extract", {}).get(source.person)
    if rule is None:
        return None
    names = np.array(sorted(set(source.text(rule["from"])) - {""}), dtype=object)
    if len(set(patterns.extracted(names, rule["pattern"]))) == len(names):
        return None
    for pattern in ["(ses-[A-Za-z0-9]+)", *patterns.part_patterns(list(names))]:
        labels = set(patterns.extracted(names, pattern))
        few = 1 < len(labels) < len(names) / 4
        if few and all(patterns.VISIT_LABEL.fullmatch(text) or text.isdecimal() for text in labels):
            return source.extract("visit", rule["from"], pattern)
    return source.extract("scan", rule["from"], "(.+)")


def _match_visits(source: Source, lead: Source) -> None:
    """Choose the table's column with the lead's visits, and alias labels such as 1 for `ses-1`."""
    assert lead.visit is not None
    theirs = set(map(fold, lead.text(lead.visit))) - {""}
    if _BASELINE in theirs or theirs.intersection(_SCREENING):
        theirs |= {_BASELINE, *_SCREENING}
    by_number = {_number(label): label for label in theirs}
    names = [*filter(None, [source.visit]), *visit_columns(source)]
    for name in names:
        if _has_visits_of(source, source.text(name), theirs):
            source.visit = name
            return
    for name in names if len(by_number) == len(theirs) else ():
        labels = sorted(set(source.text(name)) - {""})
        pairs = {old: by_number[_number(old)] for old in labels if _number(old) in by_number}
        renamed = np.array([pairs.get(old, old) for old in source.text(name)], dtype=object)
        if len(set(pairs.values())) == len(pairs) and _has_visits_of(source, renamed, theirs):
            source.visit = name
            source.options["aliases"] = {name: pairs}
            source.reasons.append(f"Its visits are matched to {lead.table.label}'s by number.")
            return


def _has_visits_of(source: Source, labels: Labels, visits: set[str]) -> bool:
    """Whether the labels are among `visits`: some, or nearly all where no person has two rows."""
    share = np.mean([fold(label) in visits for label in labels])
    return bool(share > (0 if source.visit else 1 - _RARE))


def _number(label: str) -> int | str:
    digits = re.search(r"\d+", label)
    return int(digits[0]) if digits else fold(label)


def _alias_screening(sources: list[Source]) -> None:
    visits = {source: set(source.text(source.visit)) for source in sources if source.visit}
    if not any(_BASELINE in labels for labels in visits.values()):
        return
    for source, labels in visits.items():
        screening = [label for label in _SCREENING if label in labels]
        if screening and source.has_regions and _BASELINE not in labels:
            source.options["aliases"] = {source.visit: dict.fromkeys(screening, _BASELINE)}
            source.reasons.append("Its screening scans go with the baseline scores.")


def _spread_visits(source: Source) -> None:
    if source.visit:
        source.options["wide"] = [*source.wide, source.visit]
        source.reasons.append(
            f"People have one scan and a row here for each {source.visit}, so `wide` gives each "
            f"{source.visit} its own columns."
        )
        source.visit = None


def drop_failed_scans(source: Source) -> None:
    """Draft a filter for the table's overall quality rating, if it fails some rows."""
    if rating := _overall_rating(source):
        failed = sorted(
            label
            for label in set(source.text(rating))
            if fold(label) in (*_FAILED, _FAILED_IN_ADNI)
        )
        if failed:
            source.filter(rating, drop=failed)
            source.reasons.append(f"Rows whose {rating} is {some(failed)} are left out.")


def _overall_rating(source: Source) -> str | None:
    ratings = [c.name for c in source.columns if c.content == Content.QUALITY and not c.numeric]
    overall = [name for name in ratings if "overall" in fold(name)] or ratings
    return overall[0] if len(overall) == 1 else None


def settle_duplicates(source: Source, used: list[Column]) -> None:
    """Draft `prefer`, or else a filter, for rows of one id that disagree in the `used` columns."""
    if source.person is None or not used:
        return
    people = source.text(source.person)
    ids = pd.factorize(people)[0]
    for name in filter(None, [source.visit, *source.wide]):
        aliases = source.options.get("aliases", {}).get(name, {})
        labels = [aliases.get(label, label) for label in source.text(name)]
        ids = _split(ids, np.array(labels, dtype=object))
    rows = np.flatnonzero((np.bincount(ids)[ids] > 1) & (people != ""))
    if not len(rows):
        return
    values = read_numbers(source.table.take(rows), [column.position for column in used]).values
    versions = np.unique(np.nan_to_num(values, nan=np.inf), axis=0, return_inverse=True)[1]
    ids, conflicts = ids[rows], _conflicts(ids[rows], versions)

    prefer = []
    for name, ranking in _rankings(source):
        split = _split(ids, source.text(name)[rows])
        if len(set(split[conflicts])) > len(set(ids[conflicts])):
            prefer.append({name: ranking})
            ids, conflicts = split, _conflicts(split, versions)
    if prefer:
        source.options["prefer"] = prefer
        by = ", then ".join(name for entry in prefer for name in entry)
        source.reasons.append(f"Where an id has several rows, `prefer` chooses one by {by}.")
    doubtful = sorted(set(people[rows[conflicts]]))
    if 0 < len(doubtful) <= min(_MOST_DROPPED, _RARE * len(set(people))):
        source.filter(source.person, drop=doubtful)
        source.reasons.append(
            f"{some(doubtful)}: their rows disagree and nothing tells which is right, so they are "
            "left out. Correct the table to keep them."
        )


def _conflicts(ids: IntArray, versions: IntArray) -> BoolArray:
    return np.asarray(pd.Series(versions).groupby(ids).transform("nunique") > 1)


def _rankings(source: Source) -> list[tuple[str, str | list[str]]]:
    """Return the columns that can choose among scans: the rating, a date, then an image number."""
    rankings: list[tuple[str, str | list[str]]] = []
    if rating := _overall_rating(source):
        labels = {fold(label): label for label in sorted(set(source.text(rating)))}
        if grades := [labels[grade] for grade in _GRADES if grade in labels]:
            rankings.append((rating, grades))
    for column in source.columns:
        may_be_a_date = not (column.numeric or _BIRTH.search(column.name))
        if may_be_a_date and len(date_orders(source.text(column.name))) == 1:
            # A visit's last scan is its best. Without visits, the first is the baseline.
            rankings.append((column.name, "highest" if source.visit else "lowest"))
    for column in source.columns:
        # A code such as ETHNIC_ID repeats, as the number of an image does not.
        serial = column.content == Content.IDENTIFIER and 2 * column.distinct > column.filled
        if serial and column.numeric and not (column.counts_rows or column.name == source.person):
            rankings.append((column.name, "highest"))
    return rankings


def has_unexplained_repeats(source: Source) -> bool:
    """Whether many people have several rows, and no column says what tells those apart."""
    if source.person is None or source.visit or source.wide or "prefer" in source.options:
        return False
    people = source.text(source.person)
    ids = pd.factorize(people[people != ""])[0]
    return _repeats(ids) > _RARE * len(ids)
