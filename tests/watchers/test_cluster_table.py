import io
import re

import pytest
from rich.console import Console

from streamgasd.observability.cluster_table import UpdateTable, show_updates
from watchers import scenes


def shown(update, width=120, height=40):
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(UpdateTable(update, []))
    return console.file.getvalue()


@pytest.mark.parametrize("make", scenes.EVERY_KIND)
def test_each_cluster_has_a_row_with_its_id_and_share_on_a_small_terminal(make):
    update = make().update
    rows = [line.split()[:2] for line in shown(update, width=80).splitlines()]
    for cluster in update["clusters"]:
        assert [str(cluster["id"]), f"{cluster['share']:.1%}"] in rows


def test_strings_reach_the_terminal_as_text_not_as_markup_or_control_codes():
    update, text = scenes.one_point().update, "[/b]:ant:\x1b\n\u202e"
    update["clusters"][0].update(name=text, label=text, samples=[text])
    assert shown(update, width=140).count(r"[/b]:ant:\x1b\n\u202e") == 3


def test_labels_far_from_zero_keep_the_digits_that_tell_them_apart():
    points = scenes.blobs([[1_000_000_500, 0], [1_000_000_600, 0]])
    text = shown(scenes.Scene(features=["meter", "y"]).publish(points).update)
    meters = sorted(map(float, re.findall(r"meter ([\d.]+),", text)))
    assert meters == pytest.approx([1_000_000_500, 1_000_000_600], abs=1)


def test_more_clusters_than_lines_are_counted_rather_than_scrolled_away():
    update = scenes.one_point().update
    update["clusters"] = [{**update["clusters"][0], "id": number} for number in range(100)]
    lines = shown(update, height=24).splitlines()
    assert len(lines) <= 24
    assert lines[-1].startswith("and 84 smaller")


def test_an_update_of_nothing_but_noise_is_summarised():
    update = {**scenes.one_point().update, "clusters": [], "noise_share": 1.0}
    assert "0 clusters, 100.0% noise" in shown(update)


def test_a_cluster_that_returns_is_told_from_a_new_one(capsys):
    first, last = scenes.three_blobs().update, scenes.a_return().update
    show_updates("scene", [first, last])
    births = [line.split()[2:] for line in capsys.readouterr().out.splitlines() if "born" in line]
    titles = [[str(each["id"]), *each["label"].split()] for each in first["clusters"]]
    assert sorted(births[:3]) == sorted(titles)
    assert [words[:2] for words in births[3:]] == [[str(last["events"][0]["to"][0]), "again"]]


def test_an_update_that_was_cut_to_fit_says_so():
    update = scenes.one_point().update
    assert "truncated" not in shown(update)
    assert "truncated" in shown(update | {"truncated": True})
