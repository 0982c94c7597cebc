"""Fits the experts, each with the fold models that score held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fusewise.learners.kernel import Expert, kernel, squared_distances
from fusewise.learners.kernel_search import SEARCH_ROWS, Setting, balanced_targets, calibrate, search
from fusewise.learners.linear_fit import CrossFittedDiscriminant
from fusewise.learners.ridge import cross_fit
from fusewise.learners.scaling import Scaled, Scaler
from fusewise.learners.scaling_fit import Scalings
from fusewise.methods.auto.model import join
from fusewise.methods.training_set import TrainingSet
from fusewise.threads import one_thread

_STATISTICS_ROWS = 4096
_SEARCH_CLASSES = 100
_LARGE_COEFFICIENTS = 1000  # past this norm, float32 would let a row's batch show in the fourth decimal


@dataclass
class CrossFitted:
    expert: Expert
    without: Tensor  # (F, m, C + 1) the coefficients without each fold
    folds: Tensor  # (m,) of the anchors

    @property
    def config(self) -> dict[str, Any]:
        expert = self.expert
        (anchors, width), precise = expert.anchors.shape, expert.anchors.dtype == torch.float64
        return {"anchors": anchors, "clean": expert.clean, "width": width, "gamma": expert.gamma, "precise": precise}

    def out_of_fold(self, points: Tensor, folds: Tensor) -> tuple[Tensor, Tensor]:
        """As `Expert.forward`, but each row is scored by the model that never saw its fold."""
        expert, anchors, norms = self.expert, self.expert.anchors.float(), self.expert.norms.float()
        outputs, nearest = torch.zeros(len(points), self.without.shape[-1]), torch.zeros(len(points))
        for fold in folds.unique().tolist():
            rows = (folds == fold).nonzero()[:, 0]
            distances = squared_distances(points[rows], anchors, norms)
            hidden = torch.where(self.folds[: expert.clean] == fold, 100.0, 0.0)
            nearest[rows] = (distances[:, : expert.clean] + hidden).amin(1)
            outputs[rows] = kernel(distances, expert.gamma) @ self.without[fold]
        return outputs, nearest


@dataclass
class ExpertFitter:
    data: TrainingSet
    folds: Tensor  # (n,)
    rng: np.random.Generator

    def modality(self, m: int) -> tuple[Scaler, CrossFitted, CrossFittedDiscriminant]:
        """A media expert also trains on the damaged copies: its encoder maps ruined input to ordinary places."""
        data = self.data
        rows = data.rows.present[:, m].nonzero()[:, 0]
        if len(rows) == 0:  # a subset can lack a modality; an expert on one zero vector says nothing
            rows = torch.zeros(1, dtype=torch.long)
        vectors, clean = data.rows.vectors[m][rows], len(rows)
        if data.modalities[m].is_media:
            kept = data.copies.rows.present[:, m]
            rows = torch.cat([rows, data.copies.of[kept]])
            vectors = torch.cat([vectors, data.copies.rows.vectors[m][kept]])

        sample = torch.from_numpy(self.rng.permutation(len(rows))[:_STATISTICS_ROWS])
        scalings, labels, folds = Scalings(vectors[sample]), data.labels[rows[sample]], self.folds[rows[sample]]
        versions = {name: [scaler] for name, scaler in scalings.blind().items()}
        if all(blinded := [scalings.relevant(labels, folds % 3 != part) for part in range(3)]):
            versions["relevant"] = list(filter(None, blinded))
        few = self._search_sample(rows[:clean])
        candidates = {name: [scale(vectors[few]).points for scale in scalers] for name, scalers in versions.items()}
        setting = self._search(candidates, rows[few])
        scaler = (setting.scaling == "relevant" and scalings.relevant(labels)) or versions[setting.scaling][0]
        points = torch.cat([scaler(part).points for part in vectors.split(_STATISTICS_ROWS)])
        some = torch.from_numpy(self.rng.permutation(clean)[: 4 * _STATISTICS_ROWS])
        standard, of = scaler(vectors[some]).standard, rows[some]
        discriminant = CrossFittedDiscriminant(standard, data.labels[of], self.folds[of], len(data.classes))
        return scaler, self._fit(points, rows, clean, setting), discriminant

    def limits(self, m: int, scaler: Scaler, expert: Expert) -> Tensor:
        """The radius that hardly any clean input passes, and the damage output above which it is a known damage."""
        clean = self.data.rows.vectors[m][self.data.rows.present[:, m]][:_STATISTICS_ROWS]
        radius = scaler(clean).radius.quantile(0.98) * (1.1 + 10 / len(clean)) if len(clean) else torch.tensor(1e9)
        return torch.tensor([radius + 0.02, expert.clean / len(expert.anchors) - 0.4])

    def joint(self, fitted: list[Scaler]) -> tuple[Tensor, CrossFitted]:
        """The share of each modality, and the expert on their concatenation."""
        data, rows = self.data, torch.arange(len(self.data))

        def scale(rows: Tensor) -> list[Scaled]:
            return [scaler(vectors[rows]) for scaler, vectors in zip(fitted, data.rows.vectors)]

        few = self._search_sample(rows)
        scaled, present = scale(few), data.rows.present[few]
        # A wide modality has more to tell than a narrow one, though not in proportion.
        usual = torch.tensor(data.widths) ** 0.25
        shares = {
            "usual": usual,
            "equal": torch.ones(len(fitted)),
            "relevant": usual * _useful(scaled, present, data.labels[few]),
        }
        shares = {name: share / share.norm() for name, share in shares.items() if share.any()}
        setting = self._search({name: [join(scaled, present, share).points] for name, share in shares.items()}, few)
        share = shares[setting.scaling]
        points = [join(scale(part), data.rows.present[part], share).points for part in rows.split(_STATISTICS_ROWS)]
        return share, self._fit(torch.cat(points), rows, len(rows), setting)

    def _search_sample(self, rows: Tensor) -> Tensor:
        """Places in `rows`. With very many classes, a sample of all of them would hold each only once."""
        order = torch.from_numpy(self.rng.permutation(len(rows)))
        labels = self.data.labels[rows[order]]
        common = torch.bincount(labels).argsort(descending=True, stable=True)[:_SEARCH_CLASSES]
        return order[torch.isin(labels, common)][:SEARCH_ROWS]

    def _search(self, candidates: dict[str, list[Tensor]], rows: Tensor) -> Setting:
        classes, labels = self.data.labels[rows].unique(return_inverse=True)
        prior = self.data.prior[classes]
        with one_thread(len(rows) < 400):
            return search(candidates, labels, self.folds[rows], prior / prior.sum())

    def _fit(self, points: Tensor, rows: Tensor, clean: int, setting: Setting) -> CrossFitted:
        labels, folds, prior = self.data.labels[rows], self.folds[rows], self.data.prior
        damaged = (torch.arange(len(rows)) >= clean).float()
        classes, weights = balanced_targets(labels, len(prior))
        targets = torch.cat([classes, (damaged - damaged.mean())[:, None]], 1)
        fit = cross_fit(points, targets, weights, folds, int(self.folds.max()) + 1, setting.gamma, setting.ridge)

        anchors = points[fit.chosen]
        expert = Expert(len(anchors), int((fit.chosen < clean).sum()), points.shape[1], len(prior), setting.gamma)
        expert.anchors, expert.norms, expert.coefficients = anchors, anchors.square().sum(1), fit.coefficients
        fitted = CrossFitted(expert, fit.without, folds[fit.chosen])

        scored = (folds[:clean] >= 0).nonzero()[:, 0]
        scored = scored[self.rng.permutation(len(scored))[:2048]]
        scores = fitted.out_of_fold(points[scored], folds[scored])[0][:, :-1]
        temperature = calibrate(scores, labels[scored], prior)[0]
        expert.coefficients[:, :-1] *= temperature
        fitted.without[..., :-1] *= temperature
        if expert.coefficients.norm(dim=0).max() > _LARGE_COEFFICIENTS:
            expert.double()
        return fitted


def _useful(scaled: list[Scaled], present: Tensor, labels: Tensor) -> Tensor:
    """1 for each modality that tells of the label, alone or in a pair; all 0 if that would leave none out.

    The statistic is the alignment of the label's kernel with a modality's, or with the product of two.
    """
    rows = slice(400)
    same = (labels[rows, None] == labels[rows]).float()
    same = (same - same.mean(0) - same.mean(1, keepdim=True) + same.mean()).fill_diagonal_(0).flatten()
    blocks = [part.points[rows] * mask[rows, None] for part, mask in zip(scaled, present.T)]
    kernels = torch.stack([torch.ones_like(same), *((block @ block.T).flatten() for block in blocks)])
    alignment = (kernels * same) @ kernels.T
    spread = (2 * (kernels * same).square() @ kernels.square().T).sqrt().clamp(min=1e-12)
    useful = ((alignment / spread)[1:] > 5).any(1)
    return useful.float() * (not useful.all())
