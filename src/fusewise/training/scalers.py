"""The candidate scalings of a modality, fitted to its training vectors."""

from collections.abc import Iterator

import torch
from scipy.special import betainccinv
from torch import Tensor

from fusewise.models.scaling import KNOTS, Scaler


def standardise(vectors: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each feature's widened range, mean and reciprocal spread. A constant feature gets no weight."""
    ordered = vectors.sort(0).values
    trim = max(1, len(vectors) // 200) if len(vectors) >= 50 else 0  # a huge outlier must not set the range
    low, high = ordered[trim], ordered[-1 - trim]
    low, high = torch.where(high > low, low, ordered[0]), torch.where(high > low, high, ordered[-1])
    width = high - low
    low, high = low - width / 4, high + width / 4
    spread, mean = torch.std_mean(vectors.clamp(low, high).double(), 0, correction=0)
    spread = torch.maximum(spread.float(), width / 8)  # or a rare category would outweigh everything
    return low, high, mean.float(), torch.where(width > 1e-6 * mean.abs() + 1e-30, 1 / spread, 0)


def candidates(vectors: Tensor, labels: Tensor) -> Iterator[tuple[str, Scaler]]:
    """Scalers by name, the first of which is the default."""
    limits = standardise(vectors)

    def fitted(transform: str, weights: Tensor | float = 1.0) -> Scaler:
        scaler = Scaler(vectors.shape[1], transform)
        scaler.low, scaler.high, scaler.mean, scaler.precision = limits
        if transform == "rank":
            places = torch.linspace(0, len(vectors) - 1, KNOTS).round().long()
            scaler.knots = vectors.sort(0).values[places].T.contiguous()
        scaler.gain.fill_(1)
        scaler.reach.fill_(torch.inf)
        points, radius, _ = scaler(vectors)
        # The training rows set the mean and the spread, so new rows lie somewhat further out.
        scaler.reach = (radius.quantile(0.98) * (1.1 + 10 / len(vectors))).clamp(min=1e-6)
        scaler.centre = points.mean(0)
        variance = ((points - scaler.centre) * weights).double().square().sum(1).mean()
        scaler.gain *= weights * (float((2 * variance) ** -0.5) if variance > 1e-30 else 0.0)  # mean d² of 1
        return scaler

    precision = limits[3]
    yield "standard", fitted("linear", precision)
    if vectors.shape[1] > 2:
        yield "unit", fitted("unit")
        yield "root", fitted("root")
    yield "rank", fitted("rank")
    if vectors.shape[1] > 1:
        yield "plain", fitted("linear")
        relevance = _relevance(vectors.clamp(*limits[:2]), labels)
        if relevance.any():
            yield "relevant", fitted("linear", precision * relevance)


def _relevance(vectors: Tensor, labels: Tensor) -> Tensor:
    """The correlation ratio of each feature with the class, beyond what the luckiest of them would reach by chance."""
    classes, labels, counts = labels.unique(return_inverse=True, return_counts=True)
    if not 1 < len(classes) < len(labels) - 1:
        return torch.zeros(vectors.shape[1])
    centred = (vectors - vectors.mean(0)).double()
    sums = centred.new_zeros(len(classes), vectors.shape[1]).index_add_(0, labels, centred)
    explained = (sums.square() / counts[:, None]).sum(0) / centred.square().sum(0).clamp(min=1e-300)
    luck = betainccinv((len(classes) - 1) / 2, (len(labels) - len(classes)) / 2, 0.1 / vectors.shape[1])
    return (explained - luck).clamp(min=0).sqrt().float()
