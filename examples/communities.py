"""Find the communities of a social network from its members' features.

python examples/communities.py communities.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from streamgas import StreamClusterer

rng = np.random.default_rng(0)
community = rng.choice(5, size=1500, p=[0.35, 0.25, 0.2, 0.12, 0.08])
chance = np.where(community[:, None] == community, 30 / np.bincount(community)[community], 0.003)
friends = np.triu(rng.random(chance.shape) < chance, 1)
friends |= friends.T

# A member's features: a random vector, averaged over friends, their friends, and theirs.
features = rng.normal(size=(len(community), 16))
for _ in range(3):
    features = friends @ features / friends.sum(axis=1, keepdims=True)
features -= features.mean(axis=0)

labels = StreamClusterer(metric="cosine").fit_predict(features)
print(f"{labels.max() + 1} communities")

figure = Figure(figsize=(10, 5), layout="constrained")
orders = {"as they joined": np.arange(len(labels)), "by cluster": np.argsort(labels)}
for axes, (title, order) in zip(figure.subplots(1, 2), orders.items(), strict=True):
    member, friend = np.nonzero(friends[np.ix_(order, order)])
    axes.scatter(member, friend, c=labels[order][member], s=0.4, linewidths=0, cmap="Dark2")
    axes.set(title=f"Friendships, members ordered {title}", xticks=[], yticks=[])
figure.savefig(sys.argv[1], dpi=80)
