"""Segment a photograph by colour and position, streaming its pixels.

python examples/image_segmentation.py segments.png
"""

import sys

import numpy as np
from matplotlib import cbook, image

from streamgas import StreamClusterer

photo = image.imread(cbook.get_sample_data("grace_hopper.jpg"))[::2, ::2] / 255
height, width, _ = photo.shape
position = np.indices((height, width)).reshape(2, -1).T / height
pixels = np.column_stack([photo.reshape(-1, 3), 0.3 * position])

# `scale="none"` keeps the balance just chosen between colour and position.
model = StreamClusterer(linkage="ward", n_clusters=6, scale="none", half_life="never")
for batch in np.array_split(np.random.default_rng(0).permutation(pixels), 20):
    model.partial_fit(batch)

colours = {cluster["id"]: cluster["centroid"][:3] for cluster in model.recluster().clusters}
labels = model.predict(pixels)  # a pixel that fits no segment gets -1, and keeps its colour
painted = np.array([colours.get(label, own[:3]) for label, own in zip(labels, pixels, strict=True)])
image.imsave(sys.argv[1], np.hstack([photo, painted.reshape(photo.shape).clip(0, 1)]))
print(f"{len(colours)} segments")
