import numpy as np
import pytest

from streamgas.clustering.auto.strings.templates import find_groups
from streamgas.neighbours.lines import Reader

ONE_TEMPLATE = {
    "the value of a key": ["login user=ann", "login user=bob"],
    "a name after a preposition": ["backup made for ann today", "backup made for bob today"],
    "a word where others have a value": ["unknown user # from #", "unknown user ann from #"],
    "a quoted word": ["cannot find 'ann'", "cannot find 'bob'"],
    "several first words": [f"{name} logged in" for name in ("ann", "bob", "cyd", "dee")],
    "many values and little else": [f"hello {letter * 3}" for letter in "abcdefgh"],
    "lists of any length": ["retry jobs #", "retry jobs # #", "retry jobs # # #"],
}
TWO_OR_MORE = {
    "opposite verbs": ["session opened for user ann", "session closed for user ann"],
    "many verbs": [f"the VM {verb} at #" for verb in ("started", "paused", "resumed", "stopped")],
    "two plain words": ["block # kept as bytes in memory", "block # kept as rows in memory"],
    "two first words": ["Data cache parity fault", "Code cache parity fault"],
    "words that change together": ["a b c d red door", "a b c d blue window"],
    "an extra field": ["auth failed host=#", "auth failed host=# user=root"],
    "another key": ["pool has now idle=#", "pool has now busy=#"],
    "a structured message": [f"at=# id=# by=# event={name}" for name in ("buy", "sell", "bid")],
}


def count(forms):
    return len(
        find_groups(
            Reader().lines([form.replace("#", "7") for form in forms]), np.full(len(forms), 50.0)
        )
    )


@pytest.mark.parametrize("case", ONE_TEMPLATE)
def test_a_parameter_is_recognised(case):
    assert count(ONE_TEMPLATE[case]) == 1


@pytest.mark.parametrize("case", TWO_OR_MORE)
def test_wording_keeps_lines_apart(case):
    assert count(TWO_OR_MORE[case]) == len(TWO_OR_MORE[case])
