"""HTTP and waiting, for tests."""

import time
import urllib.error
import urllib.request

from prometheus_client.parser import text_string_to_metric_families


def get(url, **request):
    """Return the status and the body, whatever the status."""
    try:
        with urllib.request.urlopen(urllib.request.Request(url, **request), timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def scrape(url):
    """Return each sample's value by its name, or by its name and its one label beside `name`."""
    values = {}
    for family in text_string_to_metric_families(get(url + "metrics")[1]):
        for sample in family.samples:
            labels = [value for label, value in sample.labels.items() if label != "name"]
            values[(sample.name, *labels) if labels else sample.name] = sample.value
    return values


def eventually(attempt, seconds=180):
    """Repeat until `attempt` fails no assertion."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.25)
