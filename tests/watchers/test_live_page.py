"""The live page in headless Chromium, on real models."""

import re
import subprocess
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.cluster.hierarchy import fcluster

from streamgasd.observability.status import Status
from streamgasd.observability.web import serve
from watchers import scenes
from watchers.fetching import eventually
from watchers.stack import STREAMGAS, running

expect.set_options(timeout=30_000)

MARKUP = '<img src="x" onerror="document.title=1"><b>&amp;'
COUNT_PIXELS = """([id, colour]) => {
  const canvas = document.getElementById(id);
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const wanted = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  let count = 0;
  for (let at = 0; at < data.length; at += 4) {
    count += data[at + 3] > 180 && wanted.every((part, j) => Math.abs(data[at + j] - part) < 4);
  }
  return count;
}"""


@pytest.fixture
def page(browser):
    """A page that must raise no error and must only ever read from its own server."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    page.on("request", lambda request: requests.append(request))
    yield page
    own = urlsplit(page.url).netloc
    page.close()
    assert errors == []
    assert {(each.method, urlsplit(each.url).netloc) for each in requests} == {("GET", own)}


def rows(page):
    return page.locator("#clusters tbody tr")


def colours(page):
    return page.locator("#clusters .chip").evaluate_all(
        "chips => chips.map((chip) => chip.style.getPropertyValue('--colour'))"
    )


def expect_drawn(page, canvas, wanted, count=None):
    """Wait until the canvas shows all of these colours, or exactly `count` of them."""

    def check():
        drawn = sum(page.evaluate(COUNT_PIXELS, [canvas, colour]) > 0 for colour in wanted)
        assert drawn == (count or len(wanted)) > 0

    eventually(check, 30)


@pytest.mark.parametrize("make", scenes.EVERY_KIND)
def test_every_cluster_is_listed_and_drawn_in_its_colour_in_all_three_plots(page, served, make):
    scene = make()
    page.goto(served(scene.status))
    clusters = scene.update["clusters"]
    expect(page.locator("#clusters .chip")).to_have_text([f"#{each['id']}" for each in clusters])
    expect(page.locator("#clusters .share")).to_have_text([f"{c['share']:.1%}" for c in clusters])
    expect(page.locator("#events .born")).to_have_count(len(clusters))
    assert len(set(colours(page))) == len(clusters)
    for canvas in ("gas", "dendrogram", "shares"):
        expect_drawn(page, canvas, colours(page))
    assert not {"NaN", "undefined", "null"} & set(page.inner_text("body").replace(",", " ").split())


def test_the_address_that_the_demo_prints_shows_a_moving_gas(page):
    command = [*STREAMGAS, "demo", "--listen", "127.0.0.1:0"]
    with running(command, stdout=subprocess.PIPE, text=True) as demo:
        page.goto(re.search(r"http\S+", demo.stdout.readline())[0])
        expect(rows(page).nth(2)).to_be_visible(timeout=180_000)
        pictures = set()

        def has_moved():
            pictures.add(page.locator("#gas").evaluate("canvas => canvas.toDataURL()"))
            assert len(pictures) > 3

        eventually(has_moved, 30)
        expect(page.locator("#state")).to_have_text("live")


def test_a_new_cluster_appears_without_a_reload_and_the_old_keep_their_colours(page, served):
    scene = scenes.three_blobs()
    page.goto(served(scene.status))
    expect(rows(page)).to_have_count(3)
    before = set(colours(page))
    for seed in range(3):
        scene.publish(scenes.blobs([[0, 0], [20, 0], [10, 18], [40, 25]], seed=seed))
    expect(page.locator("#points-seen")).to_have_text("12,000")
    expect(rows(page)).to_have_count(4)
    expect(page.locator("#events .born")).to_have_count(4)
    assert before < set(colours(page))


def test_a_cluster_that_returns_is_told_from_a_new_one(page, served):
    scene = scenes.a_return()
    page.goto(served(scene.status))
    expect(rows(page)).to_have_count(3)
    [id_] = scene.update["events"][0]["to"]
    expect(page.locator("#events li", has_text="again")).to_contain_text([f"born#{id_} again"])
    expect(page.locator("#events .born")).to_have_count(4)
    for canvas in ("gas", "shares"):
        expect_drawn(page, canvas, colours(page))


def test_a_preview_is_not_bound_to_the_count_that_was_published(page, served):
    scene = scenes.Scene(n_clusters=6).publish(scenes.blobs([[0, 0], [20, 0], [10, 18]]))
    page.goto(served(scene.status))
    expect(rows(page)).to_have_count(6)
    slider, counts = page.get_by_role("slider"), []
    slider.press("End")
    while not counts or counts[-1] < 6:
        slider.press("ArrowDown")
        height = float(slider.get_attribute("aria-valuenow"))
        counts.append(fcluster(scene.graph.dendrogram, height, "distance").max())
        expect(page.locator("#tree-caption")).to_contain_text(f"preview: {counts[-1]} cluster")
    assert 3 in counts


def test_dragging_the_cut_previews_what_scipy_cuts_there_and_changes_nothing(page, served):
    scene = scenes.Scene(linkage="ward", n_clusters=3, max_nodes=100)
    scene.publish(scenes.blobs([[0, 0], [8, 0], [30, 18]]))
    page.goto(served(scene.status))
    expect(rows(page)).to_have_count(3)
    slider, counts = page.get_by_role("slider"), []
    box = slider.bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 2)
    page.mouse.down()
    for depth in (0.01, 0.35, 0.65, 0.75, 0.85):
        page.mouse.move(box["x"] + 200, box["y"] + depth * box["height"])
        height = float(slider.get_attribute("aria-valuenow"))
        counts.append(fcluster(scene.graph.dendrogram, height, "distance").max())
        expect(page.locator("#tree-caption")).to_contain_text(f"preview: {counts[-1]} cluster")
    page.mouse.up()
    assert counts[0] == 1
    assert counts[-1] > 3
    expect(rows(page)).to_have_count(3)
    page.get_by_role("button", name="Back to live").click()
    assert float(slider.get_attribute("aria-valuenow")) == scene.graph.cut_height


def test_the_cut_works_from_the_keyboard_and_recolours_the_gas(page, served):
    page.goto(served(scenes.three_blobs().status))
    expect(rows(page)).to_have_count(3)
    page.get_by_role("slider").press("End")
    expect(page.locator("#tree-caption")).to_contain_text("preview: 1 cluster at")
    expect_drawn(page, "gas", colours(page), count=1)
    page.get_by_role("slider").press("Escape")
    expect_drawn(page, "gas", colours(page), count=3)


def test_a_chain_of_thousands_of_merges_is_drawn(page, served):
    scene = scenes.Scene(linkage="single", n_clusters=2, max_nodes=3000, scale="none")
    scene.publish(np.random.default_rng(0).permutation(np.arange(12_000.0) ** 1.5)[:, None])
    page.goto(served(scene.status))
    expect(rows(page)).to_have_count(2)
    expect_drawn(page, "dendrogram", colours(page)[:1])


def test_users_text_stays_text(page, served):
    scene = scenes.Scene(MARKUP, features=[MARKUP, "y"])
    scene.publish(scenes.blobs([[0, 0], [20, 0]]), ids=[MARKUP, 2**63 - 1] * 1500)
    scene.status.waiting(MARKUP)
    page.goto(served(scene.status))
    expect(page.locator("#name")).to_have_text(MARKUP)
    for place in ("td.label", "td.traits", "td.examples", "#problems"):
        expect(page.locator(place).first).to_contain_text(MARKUP)
    expect(page.locator("td.examples").first).to_contain_text(str(2**63 - 1))
    assert page.locator("body b, body img:not(header > * > img)").count() == 0


def test_a_string_is_text_in_the_table_and_under_the_pointer(page, served):
    page.goto(served(scenes.Scene(metric="edit").publish([MARKUP] * 50).status))
    expect(page.locator("td.string")).to_have_text(MARKUP)
    expect_drawn(page, "gas", colours(page))
    box = page.locator("#gas").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2 - 4)
    expect(page.locator("#tooltip")).to_contain_text(MARKUP)
    assert page.locator("body b").count() == 0


def test_a_replica_without_clusters_says_why_then_shows_an_update_and_its_late_graph(page, served):
    status, scene = Status("orders"), scenes.three_blobs()
    status.waiting("waiting for the broker")
    page.goto(served(status))
    notice = page.locator("#empty")
    expect(notice).to_contain_text("waiting for the broker")
    status.ready()
    expect(notice).to_contain_text("Standing by")
    status.show(scene.update, None)
    expect(rows(page)).to_have_count(3)
    expect(notice).to_be_hidden()
    status.show_graph(scene.graph)
    expect_drawn(page, "gas", colours(page))
    expect(page.locator("#state")).to_have_text("standby")
    expect(page.locator("#events li")).to_have_count(3)
    status.own_shards([0])
    expect(page.locator("#state")).to_have_text("live")


def test_a_stall_shows_with_its_reason(page, served):
    status = scenes.one_point().status
    page.goto(served(status))
    expect(page.locator("#state")).to_have_text("live")
    status.health.heartbeat("committing", within=-1)
    expect(page.locator("#state")).to_have_text("unhealthy")
    expect(page.get_by_role("alert")).to_contain_text("Stalled: committing")


def test_the_page_notices_a_dead_daemon_and_starts_afresh_with_the_next(page):
    with serve(scenes.three_blobs().status, "127.0.0.1:0") as url:
        page.goto(url)
        expect(rows(page)).to_have_count(3)
    expect(page.locator("#state")).to_have_text("disconnected")
    with serve(scenes.one_point().status, urlsplit(url).netloc):
        expect(rows(page)).to_have_count(1)
        expect(page.locator("#events li")).to_have_count(1)


def test_pausing_freezes_the_page_and_resuming_catches_up(page, served):
    scene = scenes.three_blobs()
    page.goto(served(scene.status))
    expect(rows(page)).to_have_count(3)
    page.get_by_role("button", name="Pause").click()
    scene.publish(scenes.blobs([[0, 0]], count=10))
    page.wait_for_timeout(800)
    expect(page.locator("#points-seen")).to_have_text("3,000")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#points-seen")).to_have_text("3,010")


def test_a_phone_needs_no_sideways_scrolling(page, served):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(served(scenes.three_blobs("a-long-name" * 15).status))
    expect(rows(page)).to_have_count(3)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
