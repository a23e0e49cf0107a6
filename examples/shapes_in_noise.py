"""The defaults on shapes in noise: no count, no radius and no scale are given."""

import sys

import numpy as np
from matplotlib.figure import Figure

from streamgas import StreamClusterer

rng = np.random.default_rng(0)
angle, along = rng.uniform(0, 2 * np.pi, 8000), rng.uniform(-6, 14, 8000)
parts = [
    4 * np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.25, (8000, 2)),
    np.column_stack([along, np.sin(along) - 8]) + rng.normal(0, 0.25, (8000, 2)),
    rng.normal((0, 0), 0.7, (3000, 2)),
    rng.normal((9, 2), 0.9, (4000, 2)),
    rng.normal((12, -1), 0.9, (4000, 2)),
    rng.uniform((-8, -11), (16, 7), (1500, 2)),
]
points = rng.permutation(np.vstack(parts))

model = StreamClusterer().partial_fit(points)
update = model.recluster()
print(f"{len(update.clusters)} clusters, {update.noise_share:.0%} noise")

graph, labels = update.graph, model.predict(points)
figure = Figure(figsize=(12, 3.3), layout="constrained")
stream, gas, found = figure.subplots(1, 3, sharex=True, sharey=True)
stream.scatter(*points.T, s=1, c="0.3", linewidths=0)
gas.plot(*graph.nodes[graph.edges].T, color="0.6", linewidth=0.4, zorder=0)
gas.scatter(*graph.nodes.T, s=4, c="0.1", linewidths=0)
found.scatter(*points.T, s=1, c=[f"C{n}" if n >= 0 else "0.7" for n in labels], linewidths=0)
for axes, title in ((stream, "The stream"), (gas, "The gas"), (found, "The clusters, and noise")):
    axes.set(title=title, xticks=[], yticks=[])
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "shapes_in_noise.png", dpi=100)
