"""Train both judges afresh and write their weights into the package."""

import argparse
import multiprocessing
from collections.abc import Callable
from functools import partial
from itertools import count, islice

import numpy as np

from training.examples import border_examples, noise_examples
from training.fitting import fit

NOISE_SCENES = 8000
BORDER_SCENES = (1200, 3000, 6000, 12000)  # in each round


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, help="by default, one per core")
    processes, seeds = parser.parse_args().processes, count()

    def gather(examples_of: Callable[[int], np.ndarray], scenes: int) -> np.ndarray:
        with multiprocessing.Pool(processes) as pool:
            return np.vstack(pool.map(examples_of, islice(seeds, scenes), chunksize=20))

    examples = gather(noise_examples, NOISE_SCENES)
    fit(examples, (32, 16), members=1, steps=20_000, decay=0.2).save("noise")
    judge, rounds = None, []
    for scenes in BORDER_SCENES:
        rounds.append(gather(partial(border_examples, judge=judge), scenes))
        examples = np.vstack(rounds[1:] or rounds)
        judge = fit(examples, (96, 32), members=3, steps=3 * scenes, decay=0.15)
        judge.save("border")
        print(f"Trained on {len(examples):,} borders.", flush=True)


if __name__ == "__main__":
    main()
