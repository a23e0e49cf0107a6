"""Sort noisy DNA reads by the gene that they came from.

python examples/dna_reads.py reads.png
"""

import random
import sys

from streamgas import StreamClusterer
from streamgas.plot import save_plot

random.seed(0)
genes = ["".join(random.choices("ACGT", k=100)) for _ in range(12)]


def misread(base: str) -> str:
    """Substitute, insert or delete, each 5% of the time."""
    other = random.choice("ACGT")
    return random.choices([base, other, base + other, ""], [85, 5, 5, 5])[0]


reads = ["".join(map(misread, random.choice(genes))) for _ in range(2000)]
model = StreamClusterer(metric="edit", max_nodes=256).partial_fit(reads)
print(f"{len(model.recluster().clusters)} genes")
save_plot(model.graph_, sys.argv[1])
