"""What the results say, in plain words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import sem, t

from fusewise.evaluation.comparison import Comparison
from fusewise.evaluation.protocols import BY_COIN, CLEAN, MISMATCHED, MISSING
from fusewise.evaluation.stress import Evaluation
from fusewise.evaluation.tables import MEASURES, figure, is_share, percent
from fusewise.tasks.metrics import LOWER_IS_BETTER

_NOTABLE = 0.05  # a gap between two shares
_MOST_NAMED = 3


def evaluation_findings(evaluation: Evaluation) -> list[str]:
    results, clean = evaluation.results, evaluation.results.iloc[0]
    commonest = (evaluation.test.truth == int(evaluation.clean.fitted.task.prior.argmax())).mean()
    found = [
        f"The model is right on {percent(clean['accuracy'])} of {clean['rows']:,} clean rows "
        f"(95% interval {percent(clean['accuracy_low'])} to {percent(clean['accuracy_high'])}). "
        f"Always guessing the commonest training label gets {percent(commonest)}."
    ]
    if clean["balanced_accuracy"] < clean["accuracy"] - 2 * _NOTABLE:
        found.append(
            f"Rare labels fare worse: the average label is found {percent(clean['balanced_accuracy'])} of the time."
        )
    return [*found, *_losses(results), *_damages(results), *_trust(clean)]


def _losses(results: pd.DataFrame) -> Iterator[str]:
    missing = results[results["damage"] == MISSING].sort_values("change", kind="stable")
    if len(missing) == 1:
        yield f"{missing['modality'].iloc[0]} is the only modality, so nothing can stand in when it fails."
        return
    clear = (missing["change_high"] < 0) | (missing["change_low"] > 0)
    for _, row in missing[clear].iterrows():
        yield f"Without {row['modality']}, accuracy {_move(row)}."
    if len(spare := missing[~clear]):
        names = spare["modality"].tolist()
        which = (
            " or ".join(names) if len(names) <= 2 else f"any one of the {'other ' * any(clear)}{len(names)} modalities"
        )
        lowest = "accuracy is" if len(spare) == 1 else "accuracy is at least"
        yield f"Losing {which} makes no clear difference on these rows: {lowest} {percent(spare['accuracy'].min())}."
    mismatched = results[(results["damage"] == MISMATCHED) & (results["change_high"] < 0)]
    for _, row in mismatched.nsmallest(1, "change").iterrows():
        yield f"When {row['modality']} comes from the wrong row, accuracy {_move(row)}."


def _damages(results: pd.DataFrame) -> Iterator[str]:
    graded = results[results["level"].notna()]
    if graded["damage"].isin(BY_COIN).any():
        for _, row in graded.iterrows():
            yield f"Under {row['damage']} noise at level {row['level']:g}, accuracy {_move(row)}."
        return
    worst = graded.sort_values("change", kind="stable").drop_duplicates("modality")
    harmful = worst[worst["change_high"] < 0].head(_MOST_NAMED)
    if len(worst) and harmful.empty:
        yield f"No damage to a single modality clearly lowers accuracy. The largest fall is {_points(worst)}."
    for _, row in harmful.iterrows():
        name, damage = row["modality"], "noise" if row["damage"] == "sweep" else row["damage"]
        how = f"{damage} at {row['level']:g} ({row['unit']})"
        sampled = f" on {row['rows']:,} sampled rows" if row["rows"] < results["rows"].iloc[0] else ""
        text = f"The worst damage tried on {name} is {how}: accuracy {_move(row)}{sampled}"
        before, after = results[f"weight_{name}"].iloc[0], row[f"weight_{name}"]
        text += (
            f", and its weight goes from {percent(before)} to {percent(after)}."
            if abs(before - after) >= _NOTABLE
            else "."
        )
        if row["accuracy_high"] < row["missing_accuracy"] and row["damage"] != "sweep":
            text += f" Leaving {name} out would be better, at {percent(row['missing_accuracy'])}."
        yield text


def _trust(clean: pd.Series) -> Iterator[str]:
    confidence = clean["confidence"]
    if confidence > max(clean["accuracy_high"], clean["accuracy"] + _NOTABLE / 2):
        verdict = "It is overconfident"
    elif confidence < min(clean["accuracy_low"], clean["accuracy"] - _NOTABLE / 2):
        verdict = "It is underconfident"
    else:
        verdict = "Its confidence matches its accuracy overall"
    yield f"{verdict}: {percent(confidence)} sure on average, and {percent(clean['accuracy'])} right."
    yield (
        f"Its 90% prediction sets hold the true label in {percent(clean['set_coverage'])} of rows, "
        f"with {clean['set_size']:.1f} labels on average."
    )
    if clean["suspect"] > 2 * _NOTABLE:
        yield f"{percent(clean['suspect'])} of clean rows have an input unlike any in training. Has the data changed?"


def comparison_findings(comparison: Comparison, measure: str) -> list[str]:
    results, runs, sign = comparison.results, comparison.runs, -1 if measure in LOWER_IS_BETTER else 1

    def leaders(rows: pd.DataFrame) -> pd.Series:
        return (sign * rows.set_index("method")[measure]).sort_values(ascending=False, kind="stable") * sign

    def score(value: float) -> str:
        return figure(value, measure) + "%" * is_share(measure)

    largest = results[results["size"] == results["size"].max()]
    clean = leaders(largest[largest["damage"] == CLEAN])
    best, several = clean.index[0], len(clean) > 1
    found = [
        f"On clean rows, {best} has {'the best' if several else 'a mean'} {MEASURES[measure]}: {score(clean[best])}."
    ]
    if several:
        seeds = runs[(runs["damage"] == CLEAN) & (runs["size"] == runs["size"].max())]
        table = seeds.pivot(index="seed", columns="method", values=measure)
        gaps = sign * (table[best] - table[clean.index[1]]).to_numpy()
        found[0] += f" Next is {clean.index[1]}, with {score(clean.iloc[1])}. {_certainty(gaps)}"

    troubled = largest[largest["damage"] != CLEAN]
    if len(troubled):
        worst = troubled.loc[(sign * troubled[measure]).groupby(troubled["method"]).idxmin()]
        floor, where = leaders(worst), worst.set_index("method")["condition"]
        for place, name in enumerate(dict.fromkeys([floor.index[0], best])):
            opening = f"{name} holds up best: its" if place == 0 and several else f"For {name}, the"
            found.append(f"{opening} worst condition is “{where[name]}”, with {score(floor[name])}.")
    if results["size"].nunique() > 1:
        smallest = leaders(results[(results["size"] == results["size"].min()) & (results["damage"] == CLEAN)])
        found.append(
            f"With only {results['size'].min():,} training {comparison.counted}, "
            f"{smallest.index[0]} {'leads with' if several else 'has'} {score(smallest.iloc[0])}."
        )
    return found


def _certainty(gaps: np.ndarray) -> str:
    if len(gaps) == 1:
        return "One seed cannot tell whether the gap is real."
    clear = gaps.mean() > t.ppf(0.975, len(gaps) - 1) * sem(gaps)
    verdict = "larger than" if clear else "within"
    return f"The leader is ahead in {(gaps > 0).sum()} of {len(gaps)} seeds, and the gap is {verdict} their noise."


def _move(row: pd.Series) -> str:
    before, after = row["clean_accuracy"], row["accuracy"]
    if before == after:
        return f"stays at {percent(after)}"
    digits = int(abs(before - after) < 0.02 or any(0.97 < share < 1 for share in (before, after)))
    return f"{'falls' if after < before else 'rises'} from {before:.{digits}%} to {after:.{digits}%}"


def _points(rows: pd.DataFrame) -> str:
    return f"{max(0, -100 * rows['change'].min()):.1f} points"
