import json
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

from streamgas import StreamClusterer
from streamgas.plot import figure_of, save_plot
from streamgasd.cli import main

CENTRES = [[0, 0], [20, 0], [200, 0], [200, 30]]


def streamgas(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    rng = np.random.default_rng(0)
    points = rng.choice(CENTRES, 4000, p=[0.4, 0.3, 0.2, 0.1]) + rng.normal(size=(4000, 2))
    path = tmp_path_factory.mktemp("model") / "blobs.model"
    StreamClusterer(max_nodes=128, scale="none").partial_fit(points).save(path)
    return path


@pytest.mark.parametrize(
    ("options", "centroids"),
    [
        ([], CENTRES),
        (["--linkage", "ward", "-k", 2], [[8.6, 0], [200, 10]]),
        (["--linkage", "average", "--height", 25], [[8.6, 0], [200, 0], [200, 30]]),
        (["--min-cluster-share", 0.15], CENTRES[:3]),
    ],
)
def test_recut_prints_the_clusters_at_another_level(saved, options, centroids):
    before = saved.read_bytes()
    clusters = json.loads(streamgas("recut", saved, *options).stdout)["clusters"]
    np.testing.assert_allclose([cluster["centroid"] for cluster in clusters], centroids, atol=1)
    assert saved.read_bytes() == before


def test_a_saved_recut_predicts_by_the_new_cut_and_can_be_cut_again(saved, tmp_path):
    streamgas("recut", saved, "--linkage", "diana", "-k", 2, "-o", tmp_path / "two")
    model = StreamClusterer.load(tmp_path / "two")
    assert (len(set(model.predict(CENTRES))), model.learner_.points_seen) == (2, 4000)
    graph = json.loads(streamgas("recut", tmp_path / "two", "--linkage", "auto", "--graph").stdout)
    assert len(set(graph["clusters"]) - {-1}) == 4


def test_a_centroid_across_the_date_line_stays_there(tmp_path):
    places = [[10, 179.5], [10, -179.5]] * 100
    StreamClusterer(metric="haversine").partial_fit(places).save(tmp_path / "places")
    (cluster,) = json.loads(streamgas("recut", tmp_path / "places", "-k", 1).stdout)["clusters"]
    assert np.abs(cluster["centroid"]) == pytest.approx([10, 180], abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["recut"], "Name a saved model"),
        (["recut", "missing.model"], "Cannot read missing.model"),
        (["recut", __file__], "Cannot use"),
        (["recut", None, "-k", 0], "n_clusters"),
        (["recut", None, "-k", 129], "128"),
        (["recut", None, "-k", 2, "--height", 1], "Keep one"),
        (["recut", None, "-o", "no/such/folder"], "Cannot write"),
        (["plot", None, "-o", "picture.bmp"], ".png"),
        (["plot", None, "-o", "no/such/folder.png"], "Cannot write"),
    ],
)
def test_a_mistake_gets_its_cause_and_status_2(saved, arguments, cause):
    result = streamgas(*(saved if argument is None else argument for argument in arguments))
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_plot_writes_png_and_svg(saved, tmp_path):
    for name in "gas.png", "gas.svg":
        assert streamgas("plot", saved, "--linkage", "ward", "-o", tmp_path / name).exit_code == 0
    assert imread(tmp_path / "gas.png").std() > 0.05
    assert ElementTree.parse(tmp_path / "gas.svg").getroot().tag.endswith("svg")


def test_the_picture_shows_each_node_in_its_clusters_colour_and_the_cut(saved):
    graph = StreamClusterer.load(saved).graph_
    gas, tree = figure_of(graph).axes
    nodes = gas.collections[-1]
    np.testing.assert_array_equal(nodes.get_offsets(), graph.nodes)
    pairs = set(zip(graph.clusters, map(tuple, nodes.get_facecolors()), strict=True))
    assert len(pairs) == len({colour for _, colour in pairs}) == len(set(graph.clusters))
    assert len(tree.collections[0].get_segments()) == len(graph.dendrogram)
    assert tree.lines[0].get_ydata()[0] == graph.cut_height


@pytest.mark.parametrize(
    ("settings", "points"),
    [
        ({}, [[1.0, 2.0, 3.0]]),
        ({}, np.arange(50.0)[:, None]),
        ({"metric": "cosine"}, np.random.default_rng(0).normal(size=(99, 40))),
        ({"metric": "haversine"}, [[0, 179], [1, -179], [50, 8]]),
        ({"linkage": "single"}, np.arange(1500.0)[:, None] ** 2),
        ({"metric": "edit"}, ["cost $\\nosuch{$ --> <b>\0", "用户 登录"]),
    ],
)
def test_any_model_can_be_drawn_and_its_text_stays_text(settings, points, tmp_path):
    save_plot(StreamClusterer(**settings).partial_fit(points).graph_, tmp_path / "any.svg")
    tags = {element.tag.split("}")[1] for element in ElementTree.parse(tmp_path / "any.svg").iter()}
    assert "path" in tags and "b" not in tags
