"""The rules and losses of PDF's baselines, and its measures."""

from fusewise.fusion import evidential, late, losses, measures, quality, routing
from fusewise.fusion.arguments import (
    LABELS,
    LOGITS,
    PRESENT,
    Shaped,
    at_least,
    checked,
    class_indices,
    flags,
    not_nan,
    number,
    probabilities,
    switch,
    whole_from,
)

_WEIGHTS = Shaped("n M")  # QMF's may be negative, and need not sum to 1
_LOSSES = Shaped("n M", at_least(0))
_ANY_LOGITS = Shaped("... C", numbers="floats")
_PADDED_LABELS = Shaped("...", class_indices, "integers", masked=True)
_PADDING = Shaped("...", flags, optional=True)

weighted_logits = checked(late.weighted_logits, logits=Shaped("n M C"), weights=_WEIGHTS, present=PRESENT)
equal_weights = checked(late.equal_weights, present=Shaped("n M", flags))

modality_losses = checked(losses.modality_losses, logits=LOGITS, labels=LABELS)
fusion_loss = checked(
    losses.fusion_loss, logits=LOGITS, fused=Shaped("n C", numbers="floats"), labels=LABELS, present=PRESENT
)
focal_loss = checked(losses.focal_loss, logits=_ANY_LOGITS, mask=_PADDING, labels=_PADDED_LABELS, gamma=number())
masked_cross_entropy = checked(losses.masked_cross_entropy, logits=_ANY_LOGITS, mask=_PADDING, labels=_PADDED_LABELS)

dirichlet = checked(evidential.dirichlet, logits=_ANY_LOGITS)
dempster = checked(evidential.dempster, logits=LOGITS, present=PRESENT)
evidential_loss = checked(
    evidential.evidential_loss, parameters=Shaped("... C", at_least(1)), labels=_PADDED_LABELS, annealing=number()
)
tmc_loss = checked(evidential.tmc_loss, logits=LOGITS, labels=LABELS, present=PRESENT, annealing=number())

qmf_weights = checked(quality.qmf_weights, logits=LOGITS, present=PRESENT)
qmf_difficulty = checked(quality.qmf_difficulty, summed_losses=_LOSSES)
qmf_ranking_loss = checked(
    quality.qmf_ranking_loss, weights=_WEIGHTS, difficulty=Shaped("n M", probabilities, masked=True), present=PRESENT
)

route = checked(
    routing.route, gate=Shaped("n E", numbers="floats"), available=Shaped("n E", flags, optional=True), hard=switch
)
routing_cost = checked(routing.routing_cost, shares=Shaped("n E", probabilities), costs=Shaped("E", at_least(0)))

aggregate_covariance = checked(measures.aggregate_covariance, "array-likes", weights=_WEIGHTS, losses=_LOSSES)
gdp = checked(measures.gdp, "array-likes", covariances=Shaped("seeds", not_nan))
weight_change = checked(measures.weight_change, "array-likes", before=_WEIGHTS, after=_WEIGHTS)
conflict_accuracy = checked(
    measures.conflict_accuracy,
    "array-likes",
    predicted=Shaped("n", whole_from(-1)),
    alone=Shaped("n M", whole_from(-1)),
    labels=Shaped("n", whole_from(0)),
)
mean_relative_calibration = checked(
    measures.mean_relative_calibration, "array-likes", scores=Shaped("n M C"), present=PRESENT
)
