"""Predictive Dynamic Fusion inside your own PyTorch loop: the top and bottom halves of digits are two modalities."""

import torch
from sklearn.datasets import load_digits
from torch import nn

from fusewise.fusion import PredictiveFusion

torch.manual_seed(0)
pixels, labels = map(torch.as_tensor, load_digits(return_X_y=True))
halves = (pixels.float() / 16).split(32, dim=1)
encoders = nn.ModuleList(nn.Sequential(nn.Linear(32, 64), nn.ReLU()) for _ in halves)
heads = nn.ModuleList(nn.Linear(64, 10) for _ in halves)
fusion = PredictiveFusion([64, 64])
optimiser = torch.optim.Adam(nn.ModuleList([encoders, heads, fusion]).parameters(), lr=0.01)


def fuse(rows):
    features = [encode(half[rows]) for encode, half in zip(encoders, halves)]
    return fusion(features, torch.stack([head(own) for head, own in zip(heads, features)], dim=1))


train, test = torch.randperm(len(labels)).split(1400)
for _ in range(15):
    for rows in train[torch.randperm(len(train))].split(64):
        optimiser.zero_grad()
        fusion.loss(fuse(rows), labels[rows]).backward()
        optimiser.step()
fusion.eval()  # turns calibration on
print(f"accuracy: {(fuse(test).logits.argmax(1) == labels[test]).float().mean():.3f}")
