import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgas import linkage
from streamgas.neighbours.cleaning import MAX_LENGTH
from streamgas.neighbours.lines import Reader
from streamgas.spaces import space_for

canonical = Reader().forms


@pytest.mark.parametrize(
    ("line", "form"),
    [
        ("  took\t12.5 ms \r\n", "took # #"),
        ("from 10.0.0.7:8080 to db.example.com", "from # to #"),
        ("at Fri Jun  3 07:07:00 2005", "at # # # # #"),
        ("open /etc/hosts failed: I/O error", "open # failed: I/O error"),
        ("seen aa:bb:0c:dd:ee:ff twice", "seen # twice"),
        ("mail for ann@example.org ok=true", "mail for # ok=#"),
        ('{"a":1,"b":"x y"}', '{"a":# "b":"x y"}'),
        ("/api/users/17/orders", "api users # orders"),
        ("用户123登录成功", "用 户 # 登 录 成 功"),
        ("café 42 fermé", "café # fermé"),
        ("AB12-X9", "AB12-X9"),
        ("", ""),
        ("\x1b[1;31mERROR\x1b[0m lost", "ERROR lost"),
        ("#033[32mok#033[0m and \\u001b[1mfine", "ok and fine"),
        ("failed\n\tat a.B.c(B.java:7)\n\t... 9 more\nCaused by: x", "failed # Caused by: x"),
        ("got\nrow 1 ok\nrow 2 ok\nend", "got row # ok end"),
        ("info: Host\n      Now listening", "info: Host Now listening"),
        ('{"a": 1, "path": "/x/y"}', '{"a":# "path":"#"}'),
        ("Config loaded\n  mode fast\n  port 80", "Config loaded #"),
        ('{"msg": "\\u6210\\u529f"}', '{"msg":" 成 功 "}'),
        ('{"log":"link lost\\n"}', '{"log":"link lost"}'),
        ("id=7;ok=yes&n=2", "id=# ok=yes n=#"),
    ],
)
def test_values_are_masked_and_wording_is_kept(line, form):
    assert canonical([line]) == [form]


@given(st.text(st.sampled_from('ab1 :,/."=#|[]{}é用'), max_size=40))
def test_a_lines_form_detail_and_originals_agree(string):
    (line,), originals = Reader().lines([string]), Reader().originals(string)
    assert len(originals) == len(line.form)
    assert line.form.count(" ") == line.detail.count(" ")
    assert "".join(originals) in string


def test_scale_none_masks_nothing():
    assert Reader("none").forms(["took  12 ms"]) == ["took  12 ms"]


@given(st.lists(st.text(st.sampled_from('ab1 :,/."=#|\ud800é用') | st.characters(), max_size=12)))
def test_a_string_is_masked_the_same_whatever_surrounds_it(lines):
    assert canonical(lines) == [canonical([line])[0] for line in lines]


def test_only_the_two_ends_of_a_long_string_are_read():
    (form,) = canonical(["start " + "x, " * 10**6 + "finish"])
    assert (len(form), form[:6], form[-7:]) == (MAX_LENGTH, "start ", " finish")


def test_the_edit_distance_is_the_share_of_the_longer_string_that_changes():
    distances = space_for("edit").distances(["kitten", ""], ["sitting", "kitten", ""])
    np.testing.assert_allclose(distances, [[3 / 7, 0, 1], [1, 1, 0]])
    np.testing.assert_allclose(
        linkage(["ab", "kitten", "sitting"], "single", "edit")[0], [1, 2, 3 / 7, 2]
    )
