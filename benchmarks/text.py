"""Learning log lines beside Drain3, and DNA reads."""

from collections.abc import Iterator
from functools import partial

from drain3.drain import Drain

from benchmarks.generated_text import LOG_STYLES, genes, log_lines, noisy_copies
from benchmarks.report import Row, best_seconds, main
from streamgas import StreamClusterer

_BATCH = 512  # counts are whole blocks, so that no line is left waiting to be learned


def rows(quick: bool) -> Iterator[Row]:
    for style in ("logins", "terse") if quick else LOG_STYLES:
        for count in 2048, 20_480 if quick else 51_200:
            lines, _ = log_lines(style, count)
            ours = count / best_seconds(partial(_learn, lines))
            # Drain3 slows with every line of a style that it cannot group, so it stops early.
            peer = min(count, 5000) / best_seconds(partial(_mine, lines[:5000]), 2)
            yield Row(f"{count:,} log lines, {style}", ours, "lines/s", "Drain3", peer, 1)
    reads, _ = noisy_copies(genes(12, 100), 3072, 0.05)
    yield Row("100-base DNA reads", len(reads) / best_seconds(partial(_learn, reads), 1), "reads/s")


def _learn(strings: list[str]) -> None:
    model = StreamClusterer(metric="edit")
    for start in range(0, len(strings), _BATCH):
        model.partial_fit(strings[start : start + _BATCH])


def _mine(lines: list[str]) -> None:
    """Drain3's core, without the bookkeeping of its `TemplateMiner`."""
    drain = Drain()
    for line in lines:
        drain.add_log_message(line)


if __name__ == "__main__":
    main(rows)
