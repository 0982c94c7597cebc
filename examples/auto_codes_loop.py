"""auto-CODES inside your own PyTorch loop: the top and bottom halves of digits, with six training rows a class."""

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold, train_test_split
from torch import nn

from fusewise.fusion import auto_codes_loss, hgr_probabilities, hgr_scores, out_of_fold_alpha, shuffle_within_classes

torch.manual_seed(0)
pixels, labels = map(torch.as_tensor, load_digits(return_X_y=True))
halves = (pixels.float() / 16).split(32, dim=1)
train, test = train_test_split(torch.arange(len(labels)), train_size=60, stratify=labels, random_state=0)
prior = labels[train].bincount() / len(train)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 16))  # f(x)
        self.embeddings = nn.Parameter(torch.randn(10, 16))  # g(y)

    def forward(self, top_rows, bottom_rows):
        both = torch.cat([halves[0][top_rows], halves[1][bottom_rows]], dim=1)
        return hgr_scores(self.features(both), self.embeddings, prior)


def fit_and_predict(alpha, rows, new_rows):
    network = Network()
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(80):
        source = rows[shuffle_within_classes(labels[rows], modalities=2)]  # each half from any row of the same class
        real, shuffled = network(rows, rows), network(source[:, 0], source[:, 1])
        optimiser.zero_grad()
        auto_codes_loss(real, shuffled, labels[rows], prior, alpha).backward()
        optimiser.step()
    return hgr_probabilities(network(new_rows, new_rows).detach(), prior)


def out_of_fold(alpha):
    """The rows that trained a network would always favour alpha = 0, so each is predicted without itself."""
    probabilities = torch.empty(len(train), 10)
    for kept, held in StratifiedKFold(3).split(train, labels[train]):
        probabilities[held] = fit_and_predict(alpha, train[kept], train[held])
    return probabilities


alpha = out_of_fold_alpha(out_of_fold(0), out_of_fold(1), labels[train], prior)
predicted = fit_and_predict(alpha, train, test).argmax(1)
print(f"alpha: {alpha:.2f}, accuracy: {(predicted == labels[test]).float().mean():.3f}")
