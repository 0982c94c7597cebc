"""Soft-HGR and auto-CODES."""

from fusewise.fusion import hgr, mixing
from fusewise.fusion.arguments import (
    LABELS,
    Shaped,
    Sizes,
    at_least,
    checked,
    count,
    distributions,
    number,
    positive_distribution,
)
from fusewise.fusion.arrays import Array


def _wide_enough(features: Array, sizes: Sizes) -> str | None:
    classes = sizes["C"]
    return f"have a width of at least {classes - 1} for {classes} classes" if sizes["d"] < classes - 1 else None


_SCORES = Shaped("n C", numbers="floats")
_PROBABILITIES = Shaped("n C", distributions)
_PRIOR = Shaped("C", distributions)

hgr_scores = checked(hgr.hgr_scores, features=Shaped("n d", _wide_enough), embeddings=Shaped("C d"), prior=_PRIOR)
soft_hgr_loss = checked(hgr.soft_hgr_loss, scores=_SCORES, labels=LABELS, prior=_PRIOR)
auto_codes_loss = checked(
    hgr.auto_codes_loss, real=_SCORES, shuffled=_SCORES, labels=LABELS, prior=_PRIOR, alpha=number(most=1)
)
hgr_probabilities = checked(hgr.hgr_probabilities, scores=_SCORES, prior=_PRIOR)
shuffle_within_classes = checked(
    hgr.shuffle_within_classes, labels=Shaped("n", at_least(0), "integers"), modalities=count
)
out_of_fold_alpha = checked(
    mixing.out_of_fold_alpha,
    joint=_PROBABILITIES,
    independent=_PROBABILITIES,
    labels=LABELS,
    prior=Shaped("C", positive_distribution),
    weights=Shaped("n", at_least(0), optional=True),
)
