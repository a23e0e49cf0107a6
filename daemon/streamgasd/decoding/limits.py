"""The limits on one message, and the checks that refuse it before it is parsed."""

import numpy as np

from streamgasd.decoding.causes import Cause, Rejection

MAX_MESSAGE_BYTES = 16 << 20
MAX_DEPTH = 128
MAX_TEXT_LENGTH = 1 << 16
# A level takes two brackets, so no valid message of this size or less is too deep.
SHALLOW_BYTES = 2 * MAX_DEPTH

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_AS_STEPS = bytes.maketrans(b'[{]}"', b"\x01\x01\xff\xff\x00")


def payload(value: bytes | None) -> bytes:
    """Return a message's bytes, unless there are none or too many."""
    if value is None:
        raise Rejection(Cause.TOMBSTONE, "the message has no value")
    if not value:
        raise Rejection(Cause.EMPTY, "the message is empty")
    if len(value) > MAX_MESSAGE_BYTES:
        raise Rejection(Cause.TOO_LARGE, f"the message is over {MAX_MESSAGE_BYTES >> 20} MiB")
    return value


def too_deep(json_text: bytes) -> bool:
    """Tell whether brackets outside strings nest past the limit."""
    if b"\\" in json_text:
        json_text = json_text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = json_text.translate(_AS_STEPS, _NOT_STRUCTURE)
    if marks.count(1) <= MAX_DEPTH:
        return False
    steps = np.frombuffer(marks, np.int8)
    in_string = np.logical_xor.accumulate(steps == 0)
    return bool(np.cumsum(steps * ~in_string, dtype=np.int32).max() > MAX_DEPTH)
