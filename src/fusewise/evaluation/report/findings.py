"""What the results say, in plain words."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from fusewise.evaluation.comparison import Comparison
from fusewise.evaluation.comparison.paired import LEVEL, t_test
from fusewise.evaluation.protocols import CLEAN, MISMATCHED, MISSING, PAPER_PROTOCOLS
from fusewise.evaluation.report.decisions import decision_findings
from fusewise.evaluation.report.sections import sections_for
from fusewise.evaluation.stress import Evaluation
from fusewise.evaluation.tables import MEASURES, figure, is_share, metrics_in, percent
from fusewise.tasks.metrics import LOWER_IS_BETTER

_NOTABLE = 0.05  # a change in a modality's weight that is worth a mention
_MANY_SUSPECT = 0.1  # a share of suspect clean rows that suggests the data has changed
_SMALL_MOVE = 0.02  # a change in a score that needs a decimal to be seen
_NEARLY_ALL = 0.97
_MOST_NAMED = 3  # modalities whose worst damage is described


def evaluation_findings(evaluation: Evaluation) -> list[str]:
    """The sentences that open the report of a stress test."""
    results, sections = evaluation.results, sections_for(evaluation)
    found = [*sections.opening(), *_missing_modalities(results), *_damages(results), *sections.closing()]
    found += decision_findings(evaluation.trade_offs)
    if (suspect := results["suspect"].iloc[0]) > _MANY_SUSPECT:
        found.append(f"{percent(suspect)} of clean rows have an input unlike any in training. Has the data changed?")
    return found


def _missing_modalities(results: pd.DataFrame) -> Iterator[str]:
    missing = results[results["damage"] == MISSING].sort_values("change", kind="stable")
    if len(missing) == 1:
        yield f"{missing['modality'].iloc[0]} is the only modality, so nothing can stand in when it fails."
        return
    clear = (missing["change_high"] < 0) | (missing["change_low"] > 0)
    for _, row in missing[clear].iterrows():
        yield f"Without {row['modality']}, {_change(row)}."
    if len(dispensable := missing[~clear]):
        names = dispensable["modality"].tolist()
        other = "other " if clear.any() else ""
        which = " or ".join(names) if len(names) <= 2 else f"any one of the {other}{len(names)} modalities"
        main = metrics_in(results)[0]
        lowest = ("" if len(dispensable) == 1 else "at least ") + percent(dispensable[main].min())
        yield f"Losing {which} makes no clear difference on these rows: {MEASURES[main]} is {lowest}."
    mismatched = results[(results["damage"] == MISMATCHED) & (results["change_high"] < 0)]
    for _, row in mismatched.nsmallest(1, "change").iterrows():
        yield f"When {row['modality']} comes from the wrong row, {_change(row)}."


def _damages(results: pd.DataFrame) -> Iterator[str]:
    graded, main = results[results["level"].notna()], metrics_in(results)[0]
    if graded["damage"].isin(PAPER_PROTOCOLS).any():
        for _, row in graded.iterrows():
            yield f"Under {row['damage']} noise at level {row['level']:g}, {_change(row)}."
        return
    worst = graded.sort_values("change", kind="stable").drop_duplicates("modality")
    harmful = worst[worst["change_high"] < 0].head(_MOST_NAMED)
    if len(worst) and harmful.empty:
        fall = _largest_fall(worst)
        yield f"No damage to a single modality clearly lowers {MEASURES[main]}. The largest fall is {fall}."
    for _, row in harmful.iterrows():
        name, damage = row["modality"], "noise" if row["damage"] == "sweep" else row["damage"]
        how = f"{damage} at {row['level']:g} ({row['unit']})"
        sampled = f" on {row['rows']:,} sampled rows" if row["rows"] < results["rows"].iloc[0] else ""
        text = f"The worst damage tried on {name} is {how}: {_change(row)}{sampled}"
        before, after = results[f"weight_{name}"].iloc[0], row[f"weight_{name}"]
        if abs(before - after) >= _NOTABLE:
            text += f", and its weight goes from {percent(before)} to {percent(after)}"
        text += "."
        if row[f"{main}_high"] < row[f"missing_{main}"] and row["damage"] != "sweep":
            text += f" Leaving {name} out would be better, at {percent(row[f'missing_{main}'])}."
        yield text


def comparison_findings(comparison: Comparison, measure: str) -> list[str]:
    """The sentences that open the report of a comparison, which is judged by `measure`."""
    results, runs, sign = comparison.results, comparison.runs, -1 if measure in LOWER_IS_BETTER else 1

    def ranking(rows: pd.DataFrame) -> pd.Series:
        return (sign * rows.set_index("method")[measure]).sort_values(ascending=False, kind="stable") * sign

    def score(value: float) -> str:
        return figure(value, measure) + ("%" if is_share(measure) else "")

    largest = results[results["size"] == results["size"].max()]
    clean = ranking(largest[largest["damage"] == CLEAN])
    best, several = clean.index[0], len(clean) > 1
    standing = "the best" if several else "an average"
    found = [f"On clean rows, {best} has {standing} {MEASURES[measure]}: {score(clean[best])}."]
    if several:
        seeds = runs[(runs["damage"] == CLEAN) & (runs["size"] == runs["size"].max())]
        table = seeds.pivot(index="seed", columns="method", values=measure)
        gaps = sign * (table[best] - table[clean.index[1]]).to_numpy()
        significance = _significance(gaps, comparison.folds, len(clean))
        found[0] += f" Next is {clean.index[1]}, with {score(clean.iloc[1])}. {significance}"

    damaged = largest[largest["damage"] != CLEAN]
    if len(damaged):
        worst = damaged.loc[(sign * damaged[measure]).groupby(damaged["method"]).idxmin()]
        worst_scores, where = ranking(worst), worst.set_index("method")["condition"]
        for place, name in enumerate(dict.fromkeys([worst_scores.index[0], best])):
            opening = f"{name} holds up best: its" if place == 0 and several else f"For {name}, the"
            found.append(f"{opening} worst condition is “{where[name]}”, with {score(worst_scores[name])}.")
    if results["size"].nunique() > 1:
        smallest = ranking(results[(results["size"] == results["size"].min()) & (results["damage"] == CLEAN)])
        found.append(
            f"With only {results['size'].min():,} training {comparison.size_unit}, "
            f"{smallest.index[0]} {'leads with' if several else 'has'} {score(smallest.iloc[0])}."
        )
    return found


def _significance(gaps: np.ndarray, folds: int | None, methods: int) -> str:
    """The scores chose this pair of methods, so the test allows for every pair that they could have chosen."""
    if len(gaps) == 1:
        return "One seed cannot tell whether the gap is real."
    *_, p = t_test(gaps, folds)
    if np.isnan(p):
        return "The gap is the same in every seed, so the seeds cannot tell whether it is real."
    clear = p * math.comb(methods, 2) < LEVEL
    verdict = "larger than" if clear else "within"
    return f"The leader is ahead in {(gaps > 0).sum()} of {len(gaps)} seeds, and the gap is {verdict} their noise."


def _change(row: pd.Series) -> str:
    """A clause such as "accuracy falls from 90% to 70%"."""
    main = metrics_in(row)[0]
    before, after = row[f"clean_{main}"], row[main]
    if before == after:
        return f"{MEASURES[main]} stays at {percent(after)}"
    digits = int(abs(before - after) < _SMALL_MOVE or any(_NEARLY_ALL < share < 1 for share in (before, after)))
    return f"{MEASURES[main]} {'falls' if after < before else 'rises'} from {before:z.{digits}%} to {after:z.{digits}%}"


def _largest_fall(rows: pd.DataFrame) -> str:
    return f"{max(0, -100 * rows['change'].min()):.1f} points"
