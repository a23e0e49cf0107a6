"""Labels, samples and top values, under every metric."""

import json
import re
import uuid

import numpy as np
import pandas as pd
import pytest

from streamgas import LEVELS, Learner, ModelSettings, Snapshot, StreamClusterer, Tracker

# Each has frames that all its topics share, and then a word for each topic.
LANGUAGES = {
    "english": (["where is the {} I asked for", "I have a question on my {}", "the {} is wrong"],
                ["invoice", "parcel", "password"]),
    "german": (["wo ist die {} von gestern", "ich habe eine Frage zur {}", "die {} ist falsch"],
               ["Rechnung", "Lieferung", "Überweisung"]),
    "russian": (["где {} за вчера", "не работает {}", "это не моя {}"],
                ["оплата", "доставка", "подписка"]),
    "hindi": (["मेरा {} कहाँ है", "{} के बारे में सवाल है", "यह {} गलत है"], ["भुगतान", "पार्सल", "खाता"]),
    "chinese": (["我的{}在哪里", "请问{}怎么办", "关于{}有问题"], ["发票", "快递单", "密码"]),
    "japanese": (["{}はどこですか", "私の{}について", "昨日{}が届きません"],
                 ["請求書", "荷物", "パスワード"]),
    "thai": (["{}ของฉันอยู่ที่ไหน", "มีปัญหากับ{}", "ขอถามเรื่อง{}ครับ"], ["ใบเสร็จ", "พัสดุ", "รหัสผ่าน"]),
}  # fmt: skip
CENTRES = np.random.default_rng(0).normal(size=(3, 32))


def embedded(count, language="english", seed=0):
    """Return vectors in three groups, a text for each, and the word of its group."""
    random, (frames, words) = np.random.default_rng(seed), LANGUAGES[language]
    groups = random.integers(3, size=count)
    vectors = CENTRES[groups] + 0.2 * random.normal(size=(count, 32))
    texts = [str(random.choice(frames)).format(words[group]) for group in groups]
    return vectors, texts, [words[group] for group in groups]


def cosine(**settings):
    return StreamClusterer(metric="cosine", **settings)


def labels(update):
    return sorted(cluster["label"] for cluster in update.clusters)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_label_is_the_word_that_sets_its_texts_apart_in_any_script(language):
    vectors, texts, words = embedded(900, language)
    update = cosine().fit(vectors, texts=texts).recluster()
    assert labels(update) == sorted({word.lower() for word in words})


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_a_described_field_of_text_beside_an_embedding_gives_label_and_samples(metric):
    vectors, texts, words = embedded(900)
    frame = pd.DataFrame(vectors).add_prefix("embedding.")
    described = {"queue": [word[0] for word in words], "subject": texts}
    update = StreamClusterer(metric=metric).fit(frame, describe=described).recluster()
    assert labels(update) == sorted(set(words))
    for cluster in update.clusters:
        assert cluster["samples"]
        assert all(cluster["label"] in text for text in cluster["samples"])
        assert cluster["top"]["queue"] == [{"value": cluster["label"][0], "share": 1.0}]


def test_an_embedding_without_texts_is_never_labelled_by_its_columns():
    vectors, _, words = embedded(900)
    frame = pd.DataFrame(vectors).add_prefix("embedding.")
    assert labels(cosine().fit(frame).recluster()) == ["cluster 0", "cluster 1", "cluster 2"]
    assert labels(cosine().fit(frame, ids=words).recluster())[0] == "like invoice"
    assert labels(cosine().fit(frame, describe={"on": words}).recluster())[0] == "on invoice"


def shops(count, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 6)), columns=list("abcdef"))
    is_large = random.random(count) < 0.3
    frame["revenue"] = np.where(is_large, 2e6, 1e6) + random.normal(0, 2e4, count)
    frame["margin"] = np.where(is_large, 0.05, 0.25) + random.normal(0, 0.004, count)
    return frame, is_large


def test_a_table_s_label_has_its_telling_columns_in_their_own_units():
    small, large = StreamClusterer().fit(shops(3000)[0]).recluster().clusters
    for cluster, expected in ((small, [1e6, 0.25]), (large, [2e6, 0.05])):
        found = re.fullmatch(r"revenue (\d+000), margin (0\.\d{1,3})", cluster["label"])
        np.testing.assert_allclose(list(map(float, found.groups())), expected, rtol=0.03)


def test_dates_ids_and_categories_beside_a_table_are_not_taken_for_text():
    frame, is_large = shops(1000)
    described = {
        "opened": pd.date_range("2020-01-01", periods=1000).astype(str) + " 08:00:00",
        "key": [str(uuid.UUID(int=number * 3**70)) for number in range(1000)],
        "city": np.where(is_large, "New York", "San Jose"),
    }
    for cluster in StreamClusterer().fit(frame.to_numpy(), describe=described).recluster().clusters:
        assert "samples" not in cluster
        assert cluster["label"].startswith("x6 ")


def test_top_values_have_their_shares_of_the_cluster():
    frame, is_large = shops(6000)
    draw = np.random.default_rng(1).random(len(frame))
    plan = pd.Series(
        np.where(is_large, "gold", np.where(draw < 0.7, "free", "paid")), dtype="string"
    )
    described = pd.DataFrame({"plan": plan.mask(is_large & (draw < 0.5)), "large": is_large})
    update = StreamClusterer().partial_fit(frame, describe=described).recluster()
    small, large = (
        cluster["top"] for cluster in json.loads(json.dumps(update.to_dict()))["clusters"]
    )
    shares = [{each["value"]: each["share"] for each in top["plan"]} for top in (small, large)]
    assert shares[0] == pytest.approx({"free": 0.7, "paid": 0.3}, abs=0.04)
    assert shares[1] == pytest.approx({"gold": 0.5}, abs=0.05)
    assert large["large"] == [{"value": True, "share": 1.0}]


def test_a_place_s_label_says_where_it_is():
    random = np.random.default_rng(0)
    towns = np.array([[-33.9, 151.2], [40.7, -74.0]])[random.integers(2, size=2000)]
    model = StreamClusterer(metric="haversine").fit(towns + random.normal(0, 0.03, towns.shape))
    assert labels(model.recluster()) == ["33.9°S 151.2°E", "40.7°N 74°W"]


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "cosine", "haversine", "edit"])
@pytest.mark.parametrize("count", [1, 600])
def test_every_cluster_at_every_level_has_a_label(metric, count):
    vectors, texts, _ = embedded(count)
    model = StreamClusterer(metric=metric).fit(texts if metric == "edit" else 9 * vectors[:, :2])
    levels = model.recluster().levels
    for cluster in (cluster for level in LEVELS for cluster in levels[level]):
        assert 0 < len(cluster["label"]) <= 120
        assert not re.search("nan|inf|cluster", cluster["label"])
        assert set(cluster.get("samples", ())) <= set(texts)
        assert bool(cluster.get("samples")) == (metric == "edit")


def test_labels_hold_still_on_a_steady_stream_and_through_a_save(tmp_path):
    table, text, seen = StreamClusterer(), cosine(), set()
    random = np.random.default_rng(0)
    for seed in range(12):
        vectors, _, words = embedded(1500, seed=seed)
        texts = [f"{word} {word[:3]}{random.integers(6)}x" for word in words]  # six tie for second
        table.partial_fit(shops(1500, seed)[0])
        text.partial_fit(vectors, texts=texts)
        seen.add((*labels(table.recluster()), *labels(text.recluster())))
        text.save(tmp_path / "model")
        text = StreamClusterer.load(tmp_path / "model")
    assert len(seen) == 1


def test_a_label_follows_a_cluster_whose_texts_change():
    vectors, texts, _ = embedded(12_000)
    model = cosine(max_nodes=64).partial_fit(vectors[:2000], texts=texts[:2000])
    assert "invoice" in labels(model.recluster())
    later = [text.replace("invoice", "receipt") for text in texts[2000:]]
    assert labels(model.partial_fit(vectors[2000:], texts=later).recluster())[2] == "receipt"


def test_each_kept_point_has_its_own_text_however_it_is_batched_stored_joined_or_regrouped():
    settings, random = ModelSettings(max_nodes=64), np.random.default_rng(0)
    points = random.uniform(size=(6000, 2))
    learners = [Learner(settings) for _ in range(3)]
    for number, rows in enumerate(np.split(np.arange(6000), np.sort(random.choice(6000, 20)))):
        learners[number % 3].learn(points[rows], np.zeros(len(rows)), None, list(map(str, rows)))
    learners = [Learner.from_bytes(learner.to_bytes(), settings) for learner in learners]
    joined = Snapshot.join([learner.snapshot() for learner in learners], settings)
    regrouped = Learner.regroup(learners, 1)[0].snapshot()
    for snapshot in (Snapshot.from_bytes(joined.to_bytes()), regrouped):
        rows = [int(annotation[""]) for annotation in snapshot.sample.annotation]
        assert len(rows) > 300
        kept = snapshot.space.decode(snapshot.sample.points)
        np.testing.assert_allclose(kept, points[rows], atol=1e-4)
    assert all(cluster["samples"] for cluster in Tracker(settings).update(joined).clusters)


def test_kept_texts_are_bounded_however_long_and_many():
    settings, points = ModelSettings(max_nodes=64), np.random.default_rng(0).random((50_000, 2))
    plain, wordy = Learner(settings), Learner(settings)
    plain.learn(points)
    wordy.learn(points, annotations=["word " * 10_000] * len(points))
    assert len(wordy.to_bytes()) - len(plain.to_bytes()) < 300 * (
        len(plain.snapshot().sample.age) + 256
    )


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "bad", [{"texts": ["a"]}, {"texts": "abc"}, {"describe": ["a"] * 3}, {"describe": {"a": [1]}}]
)
def test_texts_that_do_not_match_the_points_are_refused(method, bad):
    with pytest.raises(ValueError, match="describe"):
        getattr(StreamClusterer(), method)(np.eye(3), **bad)
