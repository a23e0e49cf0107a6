import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

from streamgas import cut, linkage
from streamgas.settings import LINKAGES

RNG = np.random.default_rng(0)
AWKWARD = {
    "one point": np.zeros((1, 2)),
    "two points": np.eye(2),
    "identical": np.ones((15, 3)),
    "lattice": np.indices((5, 6)).reshape(2, -1).T,
    "inversions": RNG.normal(size=(40, 30)),
    "far islands": RNG.normal(size=(60, 2)) + 1e9 * np.repeat([0, 1, 5], 20)[:, None],
    "duplicates": np.tile(RNG.normal(size=(3, 1)), (20, 1)),
}


@pytest.mark.parametrize("method", [name for name in LINKAGES if name != "auto"])
@pytest.mark.parametrize("case", AWKWARD)
def test_every_count_gives_exactly_that_many_clusters(method, case):
    points = AWKWARD[case]
    weights = 10 ** np.random.default_rng(1).uniform(-6, 6, len(points))
    for tree in linkage(points, method), linkage(points, method, weights=weights):
        assert len(points) == 1 or hierarchy.is_valid_linkage(tree)
        assert np.isfinite(tree).all()
        for count in range(1, len(points) + 1):
            assert set(cut(tree, n_clusters=count)) == set(range(count))


@pytest.mark.parametrize("method", ["average", "centroid"])
def test_a_cut_by_height_is_scipys_even_across_inversions(method):
    tree = hierarchy.linkage(AWKWARD["inversions"], method)
    assert hierarchy.is_monotonic(tree) == (method == "average")
    for height in [0, *tree[:, 2]]:
        expected = hierarchy.fcluster(tree, height, "distance")
        assert adjusted_rand_score(expected, cut(tree, height=height)) == 1


def test_the_default_cut_crosses_the_longest_branch():
    tree = linkage([[0], [1], [20], [22], [45], [46]], "single")
    assert cut(tree).tolist() == [0, 0, 1, 1, 2, 2]


def test_evenly_spaced_points_have_no_longest_branch_and_stay_together():
    assert not cut(linkage(AWKWARD["lattice"], "single")).any()


def test_a_long_chain_is_cut_without_recursion():
    tree = linkage(np.arange(3000.0)[:, None] ** 2, "single")
    assert np.bincount(cut(tree, n_clusters=2)).tolist() == [2999, 1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"n_clusters": 0}, "from 1 to 3"),
        ({"n_clusters": 4}, "from 1 to 3"),
        ({"n_clusters": 2.5}, "whole number"),
        ({"height": np.nan}, "height must be"),
        ({"height": 1, "n_clusters": 2}, "not both"),
    ],
)
def test_an_impossible_cut_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        cut(linkage([[0], [1], [5]], "single"), **arguments)


@pytest.mark.parametrize("tree", [[[0, 1, 1]], [[0, 0, 1, 2]], [[0, 3, 1, 2], [1, 2, 2, 3]]])
def test_a_malformed_tree_is_refused(tree):
    with pytest.raises(ValueError, match="linkage matrix"):
        cut(tree)
