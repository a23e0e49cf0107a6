"""What a word's spelling says about its part in a line."""

import re
from functools import lru_cache
from typing import NamedTuple

from streamgas.neighbours.masking import MASK, UNSPACED

# Words that say what happened. Lines that differ in them are different messages.
_EVENTS = frozenset({
    "on", "off", "up", "down", "in", "out", "to", "from", "not", "no", "ok", "error", "fail",
    "failure", "success", "successful", "timeout", "start", "stop", "startup", "shutdown", "begin",
    "end", "open", "close", "reset", "sent", "lost", "found", "done", "login", "logout", "connect",
    "disconnect", "enable", "disable", "add", "remove", "create", "delete", "lock", "unlock",
    "acquire", "release", "valid", "invalid",
})  # fmt: skip
_DEEDS = (  # the like, in Chinese and Japanese
    "成功", "失败", "失敗", "错误", "异常", "超时", "完成", "完了", "开始", "開始", "结束",
    "終了", "启动", "起動", "停止", "关闭", "打开", "创建", "作成", "删除", "削除", "修改",
    "更新", "添加", "追加", "取消", "登录", "退出", "注册", "连接", "接続", "断开", "切断",
    "发送", "送信", "接收", "受信", "ログイン", "ログアウト",
)  # fmt: skip
_INTRODUCERS = frozenset({
    "user", "username", "account", "host", "client", "name",
    "for", "from", "to", "by", "on", "at", "in", "of",
})  # fmt: skip
_OUTCOMES = frozenset(("status:", "state:", "result:", "outcome:", "code:", "reason:"))
_WORDING_KEYS = frozenset(("msg", "message", "event"))

_KEYED = re.compile(r"""(\W*([^\W\d][\w.(-]*)["']?[=:])(?!$|//)""")
_NAME = re.compile(r"""[^\w#]*+[\w#-]++(?:[./@\\][\w#-]++)++[^\w:(]*+|(['"]).*\1\W*""")
_LETTER = re.compile(r"[^\W\d]")
_SYMBOL = re.compile(r"\W*(?:[A-Z][A-Z_]{2,}|(?:\w+\.)*[A-Z][a-z]*[A-Z]\w*|(?:\w+\.)+[A-Z]\w+)\W*")
_SIGN = re.compile(f"[{''.join(f'{chr(first)}-{chr(last)}' for first, last in UNSPACED)}]")
# Beside a number, these say that it measures, counts or identifies something.
_MEASURE = re.compile(
    r"(?:(?<![a-z])(?:id|pid|port|ms|us|ns|secs?|seconds|millis|bytes|took|duration|latency"
    r"|elapsed|count|size|offset|seq|epoch|step|batch|attempt|retry)|[a-z](?-i:Id|ID|Ms|Port|Count|Size))\W*$",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\W*(?:[a-z_]+\d[a-z_]*|[a-z]?s|sec|bytes|[kKMGT]?i?B|[AP]M)\W*")
_UNIT = re.compile(r"(?:milli|micro|nano)?(?:secs?|seconds?)\b|(?:minute|hour|day)s?\b|[毫秒]")


class Word(NamedTuple):
    """The traits of one word that bear on whether it is wording or a parameter."""

    key: str  # what comes before its value, as in `user=`, or nothing
    is_value: bool  # a mask, a dotted name or something quoted
    is_solid: bool  # it has letters, so sharing it counts for something
    is_event: bool
    is_plain: bool  # lower-case letters only, as in a sentence
    is_capitalised: bool
    is_symbol: bool  # a constant or a class, such as ENOSPC or KeyError
    is_sign: bool  # of a script without spaces, and so only part of a word
    introduces: bool  # a name is likely to follow
    asks: bool  # an outcome is sure to follow


@lru_cache(maxsize=2**14)
def read_word(text: str) -> Word:
    """Return the traits of one word of a canonical string."""
    keyed = _KEYED.match(text)
    is_wording = bool(keyed and keyed[2].lower() in _WORDING_KEYS)
    is_sign = bool(_SIGN.match(text))
    if keyed and is_wording and text.count('"', keyed.end()) == 1:  # a message's first word
        return read_word(text[keyed.end() :].replace('"', ""))
    is_solid = bool(_LETTER.search(text))
    bare = text.strip(".,;:!?()[]{}'\"").lower()
    is_inflected = len(bare) > 5 and bare.isalpha() and bare.endswith(("ed", "ing"))
    return Word(
        key=keyed[1] if keyed and not is_wording else text if text.endswith("=") else "",
        is_value=not keyed and bool(_NAME.fullmatch(text) or (MASK in text and not is_solid)),
        is_solid=is_solid,
        is_event=is_inflected or is_wording or is_sign or bare in _EVENTS,
        is_plain=bare.isalpha() and text.islower(),
        is_capitalised=text.lstrip("([{'\"")[:1].isupper(),
        is_symbol=bool(_SYMBOL.fullmatch(text)),
        is_sign=is_sign,
        introduces=bare in _INTRODUCERS or text.endswith((":", "=")),
        asks=text.lower() in _OUTCOMES,
    )


def is_label(value: str) -> bool:
    """Tell whether a masked value is a unit, or a name like `ssh2` or `eth0`, and so no status."""
    return bool(_LABEL.fullmatch(value))


def is_unspaced_phrase(form: str) -> bool:
    """Tell whether a canonical string is nothing but signs, as a name or an address may be."""
    return all(read_word(word).is_sign for word in form.split(" "))


def is_deed(signs: str) -> bool:
    """Tell whether text without spaces begins with a word that says what happened."""
    return signs.startswith(_DEEDS)


def is_measure(before: str, after: str) -> bool:
    """Tell by the text on either side of a number that it is no status or code.

    >>> is_measure('"duration_ms":', ""), is_measure("in", "seconds"), is_measure("code", "in")
    (True, True, False)
    """
    return bool(_MEASURE.search(before[-32:]) or _UNIT.match(after))
