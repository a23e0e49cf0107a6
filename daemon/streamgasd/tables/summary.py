"""What `streamgas cluster` says about the clusters that it found."""

from collections.abc import Iterator

from streamgas import Cluster, Update
from streamgasd.tables.clustering import RowCounts

_MAX_CLUSTERS = 20
_LONGEST_VALUE = 40
_COMMON = 0.25  # of a cluster's rows


def summarise(update: Update, counts: RowCounts) -> Iterator[str]:
    """Yield the lines of the summary: the totals, then the largest clusters."""
    labelled = counts.by_cluster.total()
    rows = _counted(labelled + counts.unlabelled, "row")
    clusters = sorted(update.clusters, key=lambda cluster: -counts.by_cluster[cluster["id"]])
    noise = _counted(counts.by_cluster[-1], "row")
    yield f"{rows} in all: {_counted(len(clusters), 'cluster')}, and {noise} of noise (-1)."
    if counts.unlabelled:
        yield (
            f"{_counted(counts.unlabelled, 'row')} with a missing or unusable feature got an empty "
            f"cluster. {counts.first_unlabelled}"
        )
    if clusters:
        yield f"{'cluster':>7} {'rows':>11} {'share':>6}  label"
    for cluster in clusters[:_MAX_CLUSTERS]:
        count = counts.by_cluster[cluster["id"]]
        yield f"{cluster['id']:>7} {count:>11,} {count / labelled:>6.1%}  {_description(cluster)}"
    if len(clusters) > _MAX_CLUSTERS:
        yield f"and {len(clusters) - _MAX_CLUSTERS:,} more."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _description(cluster: Cluster) -> str:
    """The label, and the value of each described column that many of the rows share."""
    tops = {name: top[0] for name, top in cluster.get("top", {}).items() if top}
    common = [
        f"{name} {str(top['value'])[:_LONGEST_VALUE]} {top['share']:.0%}"
        for name, top in tops.items()
        if top["share"] >= _COMMON
    ]
    return cluster["label"] + (f"  ({', '.join(common)})" if common else "")
