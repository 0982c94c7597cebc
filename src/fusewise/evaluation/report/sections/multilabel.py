"""Each tag's precision and recall."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fusewise.evaluation.report.charts import shorten
from fusewise.evaluation.report.sections.base import Sections
from fusewise.evaluation.tables import percent
from fusewise.tasks.metrics import TagOutcomes

_RARE_TAG_GAP = 0.1  # micro less macro F1, beyond which rare tags are said to fare worse
_FEWEST_ROWS = 10  # that a tag must have to be named the hardest
_LONGEST_LIST = 120  # characters, of one row's tags


class TagSections(Sections[TagOutcomes]):
    """The report's parts for tags."""

    def opening(self) -> Iterator[str]:
        clean, commonest = self.clean, self.task.baseline(self.outcomes.truth)["commonest"]
        yield (
            f"Micro F1 is {percent(clean['micro_f1'])} on {self.on_clean_rows()}. "
            f"Always guessing the commonest tags gets {percent(commonest)}."
        )
        yield (
            f"The model finds {percent(clean['recall'])} of the true tags, and {percent(clean['precision'])} of those "
            f"that it gives are right. It gets every tag right in {percent(clean['exact_match'])} of rows."
        )
        if clean["macro_f1"] < clean["micro_f1"] - _RARE_TAG_GAP:
            yield f"Rare tags fare worse: the average tag has an F1 of {percent(clean['macro_f1'])}."
        common = self.per_tag().query(f"rows >= {_FEWEST_ROWS}")
        if common["f1"].nunique() > 1:
            hardest = common.loc[common["f1"].idxmin()]
            yield f"The hardest tag is “{hardest['tag']}”: F1 is {percent(hardest['f1'])} on {hardest['rows']:,} rows."

    def closing(self) -> Iterator[str]:
        yield (
            f"Its 90% prediction sets hold all the true tags in {percent(self.clean['set_coverage'])} of rows, "
            f"with {self.clean['set_size']:.1f} tags on average."
        )

    def written(self, prediction: Any, row: int) -> str:
        tags = [self.labels[place] for place in np.flatnonzero(prediction)]
        return shorten(", ".join(tags), _LONGEST_LIST) or "no tag"

    def per_tag(self) -> pd.DataFrame:
        """Each tag's rows, precision, recall and F1, the commonest first. A ratio over no rows is NaN."""
        truth, given = self.outcomes.truth, self.outcomes.given
        tags = pd.DataFrame({"tag": self.labels, "rows": truth.sum(0), "given": given.sum(0)})
        found = (truth & given).sum(0)
        tags["precision"] = found / tags["given"]
        tags["recall"] = found / tags["rows"]
        tags["f1"] = 2 * found / (tags["rows"] + tags["given"])
        return tags.sort_values("rows", ascending=False, kind="stable")
