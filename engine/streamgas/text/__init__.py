"""The edit metric: a gas of representative strings, and its clustering."""

from streamgas.text.clustering import survey_text
from streamgas.text.finder import TextFinder, choose_survivors
from streamgas.text.gas import TextGas
from streamgas.text.masking import canonical

__all__ = ["TextFinder", "TextGas", "canonical", "choose_survivors", "survey_text"]
