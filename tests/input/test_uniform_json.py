"""The matcher for uniform batches gives a JSON parser's numbers, to the bit, or gives up."""

import json
import random

import numpy as np
import pytest

from streamgasd.decoding.layout import Field, Layout
from streamgasd.decoding.limits import MAX_MESSAGE_BYTES
from streamgasd.decoding.uniform import UniformJson

ONE = UniformJson(Layout(1))
PAIR = UniformJson(Layout(2))
OBJECT = UniformJson(Layout(3, (Field(("a b",)), Field(("v",), 2)), objects=True))


@pytest.mark.parametrize("form", ["{!r}", "{:.6f}", "{:.17g}", "{:.18E}", "{:.0f}"])
def test_numbers_as_producers_write_them_are_read_exactly(form):
    rng = np.random.default_rng(0)
    numbers = rng.choice([-1, 1], 50_000) * 10 ** rng.uniform(-3, 11, 50_000)
    texts = list(map(form.format, numbers.tolist()))
    matrix, _ = ONE.read([f"[{text}]".encode() for text in texts])
    assert matrix.ravel().tolist() == list(map(float, texts))


def test_a_number_close_to_a_tie_is_right_or_left_to_the_parser():
    rng = random.Random(0)
    read = 0
    for _ in range(5000):
        tie = 2**53 + 2 * rng.randrange(2**40) + 1
        text = f"{tie * 1000 + rng.choice([-1, 0, 1])}e-3"
        if (found := ONE.read([f"[{text}]".encode()])) is not None:
            assert found[0][0, 0] == float(text)
            read += 1
    assert read > 2500


def test_whatever_it_reads_a_parser_reads_the_same():
    rng = random.Random(0)
    pieces = [*"-+.eE0019, \n[]\0\x01\x02", "00000000", "12345678", "99999999999"]
    read = 0
    for _ in range(60_000):
        text = f"[{''.join(rng.choices(pieces, k=rng.randint(0, 6)))}]"
        if (found := ONE.read([text.encode()])) is not None:
            assert found[0].tolist() == [list(map(float, json.loads(text)))], text
            read += 1
    assert read > 1000


def test_objects_match_with_any_spacing_but_only_their_own_keys():
    messages = [b'{"a b":1,"v":[2,3]}', b'{ "a b" : 4 ,\n"v": [ 5, 6 ] }\r\n']
    assert OBJECT.read(messages)[0].tolist() == [[1, 2, 3], [4, 5, 6]]
    assert OBJECT.read([b'{"a  b":1,"v":[2,3]}']) is None


@pytest.mark.parametrize(
    "rest",
    [
        [b"[1,", b"2][3,4]"],
        [b"[1,2]\0[3,4]"],
        [b"[1,2]\0[3,4]", b""],
        [None],
        [b"[1,2]" + b" " * MAX_MESSAGE_BYTES],
    ],
    ids=["split", "end mark", "end mark and empty", "tombstone", "large"],
)
def test_no_message_passes_on_the_strength_of_another(rest):
    good = [b"[10.5, 20.5]"] * 50
    found = PAIR.read([*good, *rest, *good])
    if found is not None:
        assert found[0].tolist() == [[10.5, 20.5]] * 100
        assert found[1] == list(range(50, 50 + len(rest)))


def test_a_few_odd_messages_leave_the_rest_on_the_fast_way_and_all_in_order(make_decoder):
    messages = [b"[%d, 0.5]" % index for index in range(200)]
    messages[0], messages[70], messages[199] = b"[0, 5e-300]", b"[70,", b"[[199, 1], [200, 1]]"
    assert PAIR.read(messages)[1] == [0, 70, 199]
    decoded = make_decoder(messages).decode(messages)
    assert decoded.points[:, 0].tolist() == [*range(70), *range(71, 201)]
