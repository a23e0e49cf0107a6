import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics.pairwise import haversine_distances

from streamgas import linkage

SCIPY_NAMES = {"gaac": "centroid", "manhattan": "cityblock"}
CLASSICAL = ["single", "complete", "average", "centroid", "gaac", "ward"]


def scipy_name(name):
    return SCIPY_NAMES.get(name, name)


@pytest.mark.parametrize("method", CLASSICAL)
@pytest.mark.parametrize("shape", [(2, 1), (3, 2), (300, 3), (150, 60)])
def test_unit_weights_give_scipys_tree(method, shape):
    points = np.random.default_rng(0).normal(size=shape) + 1e4
    expected = hierarchy.linkage(points, scipy_name(method))
    np.testing.assert_allclose(linkage(points, method), expected, rtol=1e-9)


@pytest.mark.parametrize("method", ["single", "complete", "average", "gaac", "ward"])
@pytest.mark.parametrize("width", [4, 60])
def test_a_weight_acts_as_that_many_copies(method, width):
    rng = np.random.default_rng(1)
    points, copies = rng.normal(size=(60, width)), rng.integers(1, 9, 60)
    repeated = hierarchy.linkage(np.repeat(points, copies, axis=0), scipy_name(method))
    tree = linkage(points, method, weights=copies)
    np.testing.assert_allclose(tree[:, 2], repeated[-59:, 2])
    assert hierarchy.is_valid_linkage(tree)


def test_centroid_counts_each_node_once():
    rng = np.random.default_rng(2)
    points = rng.normal(size=(40, 2))
    tree = linkage(points, "centroid", weights=rng.integers(1, 9, 40))
    np.testing.assert_allclose(tree, hierarchy.linkage(points, "centroid"))


@pytest.mark.parametrize("method", ["single", "complete", "average"])
@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "minkowski", "cosine"])
@pytest.mark.parametrize("width", [3, 40])
def test_each_metric_gives_scipys_tree(method, metric, width):
    points = np.random.default_rng(3).normal(size=(140, width))
    extra = {"p": 3} if metric == "minkowski" else {}
    expected = hierarchy.linkage(pdist(points, scipy_name(metric), **extra), method)
    np.testing.assert_allclose(linkage(points, method, metric, **extra), expected, rtol=1e-7)


@pytest.mark.parametrize("method", ["single", "complete", "average"])
def test_haversine_heights_are_great_circle_kilometres(method):
    places = np.random.default_rng(4).uniform([-90, -180], [90, 180], size=(80, 2))
    kilometres = squareform(haversine_distances(np.radians(places)), checks=False) * 6371.0088
    expected = hierarchy.linkage(kilometres, method)
    np.testing.assert_allclose(linkage(places, method, "haversine"), expected, rtol=1e-7)


@pytest.mark.parametrize("method", CLASSICAL)
def test_places_across_the_date_line_merge_first(method):
    tree = linkage([[0, 179.9], [0, 175], [0, -179.9]], method, "haversine")
    np.testing.assert_allclose(tree[0], [0, 2, 22.239, 2], atol=1e-3)


def test_ward_under_cosine_is_ward_on_unit_vectors():
    points = np.random.default_rng(5).normal(size=(50, 5))
    units = points / np.linalg.norm(points, axis=1, keepdims=True)
    np.testing.assert_allclose(linkage(points, "ward", "cosine"), hierarchy.linkage(units, "ward"))


@pytest.mark.parametrize("method", CLASSICAL)
@pytest.mark.parametrize("width", [2, 50])
def test_duplicates_merge_at_exactly_zero(method, width):
    points = np.tile(np.random.default_rng(6).normal(size=(5, width)), (7, 1))
    assert np.count_nonzero(linkage(points, method)[:, 2]) == 4


def test_the_inputs_are_left_untouched():
    points, weights = np.arange(12.0).reshape(6, 2) ** 2, np.arange(1.0, 7)
    linkage(points, "ward", weights=weights)
    assert points.tolist() == (np.arange(12.0).reshape(6, 2) ** 2).tolist()
    assert weights.tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("points", "arguments", "cause"),
    [
        (np.empty((0, 2)), {}, "no points"),
        (np.zeros((20_001, 1)), {}, "at most 20,000"),
        ([1.0, 2.0, 3.0], {}, "one row per point"),
        ([[0.0], [np.nan]], {}, "finite"),
        ([[0.0], [1.0]], {"weights": [1]}, "one per point"),
        ([[0.0], [1.0]], {"weights": [1, -1]}, "positive"),
        ([[0.0], [1.0]], {"method": "wart"}, "Did you mean ward"),
        ([[0.0], [1.0]], {"method": "auto"}, "StreamClusterer"),
        ([[0.0], [1.0]], {"method": "ward", "metric": "manhattan"}, "works on means"),
        ([[0.0], [1.0]], {"metric": "cosine"}, "zero vector"),
        ([[120.0, 0], [0, 0]], {"metric": "haversine"}, "latitude"),
        ([[0.0], [1.0]], {"method": "single", "metric": "edit"}, "strings"),
    ],
)
def test_bad_input_is_refused_with_its_cause(points, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        linkage(points, **arguments)
