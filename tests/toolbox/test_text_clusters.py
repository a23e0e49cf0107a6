import random
import string

import pytest
from benchmarks.generated_text import AWKWARD_STYLES, LOG_STYLES, genes, log_lines, noisy_copies
from sklearn.metrics import adjusted_rand_score

from streamgas import StreamClusterer


def labels_of(strings, **settings):
    return StreamClusterer(metric="edit", **settings).partial_fit(strings).predict(strings)


@pytest.mark.parametrize("style", LOG_STYLES)
@pytest.mark.parametrize("count", [1000, 20_000])
def test_log_lines_group_by_the_statement_that_printed_them(style, count):
    lines, truth = log_lines(style, count, seed=1)
    assert adjusted_rand_score(truth, labels_of(lines)) > 0.99


@pytest.mark.parametrize("style", AWKWARD_STYLES)
@pytest.mark.parametrize("count", [600, 3000])
def test_awkward_lines_give_one_cluster_for_each_statement(style, count):
    lines, truth = log_lines(style, count, seed=2)
    assert adjusted_rand_score(truth, labels_of(lines)) == 1


@pytest.mark.parametrize("error_rate", [0.0005, 0.01, 0.05])
def test_reads_group_by_their_gene(error_rate):
    reads, truth = noisy_copies(genes(12, 100), 1500, error_rate)
    assert adjusted_rand_score(truth, labels_of(reads, max_nodes=256)) > 0.99


def test_related_genes_stay_apart_when_the_reads_are_good_enough():
    relatives, _ = noisy_copies(genes(3, 150), 9, 0.05)
    reads, truth = noisy_copies(relatives, 500, 0.005)
    assert adjusted_rand_score(truth, labels_of(reads)) > 0.99


@pytest.mark.parametrize(
    "phrases",
    [
        ["Maria Garcia", "Copenhagen", "how vexingly quick daft zebras jump", "Wei Zhang"],
        ["北京市朝阳区建国路", "上海浦东发展银行", "中华人民共和国教育部", "深圳市南山区科技园"],
    ],
)
def test_misspelt_phrases_join_their_original(phrases):
    copies, truth = noisy_copies(phrases, 800, 0.02)
    assert adjusted_rand_score(truth, labels_of(copies)) > 0.98


def test_unrelated_strings_form_no_clusters():
    assert labels_of(genes(400, 60)).max() == -1


def test_a_line_that_came_once_is_a_cluster_unless_a_least_share_is_set():
    lines = [*log_lines("java", 1000)[0], "the machine room is flooded"]
    labels = labels_of(lines).tolist()
    assert labels[-1] >= 0 and labels.count(labels[-1]) == 1
    assert labels_of(lines, min_cluster_share=0.01)[-1] == -1


def test_a_new_value_is_known_and_a_new_message_is_noise():
    users = ["ann", "bob", "cyd", "dee", "eve"]
    lines = [f"door {how} by user {user}" for how in ("opened", "closed") for user in users]
    model = StreamClusterer(metric="edit").partial_fit([*lines, "door opened by user zed"] * 20)
    closed, unseen, stranger = model.predict([lines[-1], "door closed by user zed", "fan stalled"])
    assert (unseen, stranger) == (closed, -1)


def test_a_rare_kind_of_line_outlasts_a_flood_of_variants():
    rng = random.Random(0)
    names = ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(300)]
    flood = [f"login refused for {rng.choice(names)} today" for _ in range(30_000)]
    rare = ["backup has finished", "the power supply failed over"]
    labels = labels_of([rare[0], *flood[:15_000], rare[1], *flood[15_000:]], max_nodes=64)
    assert len(set(labels)) == 3 and labels.min() == 0


def test_a_full_gas_finds_room_for_a_gene_that_comes_late():
    *early, late = genes(5, 100)
    model = StreamClusterer(metric="edit", max_nodes=64)
    model.partial_fit(noisy_copies(early, 3000, 0.05)[0])
    reads, truth = noisy_copies([*early, late], 2000, 0.05, seed=1)
    assert adjusted_rand_score(truth, model.partial_fit(reads).predict(reads)) > 0.98


@pytest.mark.parametrize(
    ("strings", "count"),
    [([""], 1), (["a", "a"], 1), (["", " ", "apple", "banana"], 3), (["1 2", "\0\udc80"], 2)],
)
def test_tiny_and_odd_streams_give_a_cluster_per_distinct_string(strings, count):
    assert set(labels_of(strings)) == set(range(count))


def test_huge_strings_leave_a_small_model():
    reads = [gene * 10_000 for gene in genes(3, 100)] * 20
    model = StreamClusterer(metric="edit", max_nodes=8).partial_fit(reads)
    assert len(set(model.predict(reads))) == 3
    assert len(model.learner_.snapshot().to_bytes()) < 20_000
