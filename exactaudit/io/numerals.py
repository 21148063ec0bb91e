"""Numbers as tables write them: with either decimal mark, and with thousands marks."""

import re
from fractions import Fraction

from exactaudit import exact
from exactaudit.errors import InputError
from exactaudit.spelling import plain

NUMBER_LIKE = re.compile(r"[-+−(]?[$€£¥]?\s?[-+−]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?[%$€£¥)]?|[-+]?inf(inity)?", re.I)
_SPACED = re.compile(r"[-+−]?[1-9]\d{0,2}([ \u00a0\u202f']\d{3})+([.,]\d+)?")
_GROUPED = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([.,]\d+)?") for mark in ",."}


def ratios(texts: list[str], mark: str | None, semicolons: bool) -> list[tuple[int, int] | None]:
    """Each text of one column as a numerator and a denominator, or None. `mark` is the decimal one, if it is known."""
    if not (joined := "|".join(texts)).isascii():
        joined = "|".join(texts := list(map(plain, texts)))
    mark = mark or (_decimal_mark(texts, semicolons) if semicolons or "," in joined else ".")
    other = "." if mark == "," else ","
    if re.search(r"\d[ \u00a0\u202f']\d", joined):
        texts = [re.sub(r"[\s']", "", text) if _SPACED.fullmatch(text) else text for text in texts]
    if mark == "," or other in joined:
        texts = [
            text.replace(other, "").replace(mark, ".") if other not in text or _GROUPED[other].fullmatch(text) else ""
            for text in texts
        ]
    return [exact.ratio(text) for text in texts]


def _decimal_mark(texts: list[str], semicolons: bool) -> str:
    """A mark followed by three digits may also group thousands. Other cells decide, or else the user must."""
    marked = [text for text in texts if ("," in text or "." in text) and NUMBER_LIKE.fullmatch(text)]
    for text in marked:
        last = max(",.", key=text.rfind)
        if text.count(last) > 1:
            return "." if last == "," else ","
        if not _GROUPED[last].fullmatch(text):
            return last
    usual = "," if semicolons else "."
    if odd := [text for text in marked if usual not in text]:
        raise InputError(
            f"{odd[0]!r} could have a decimal mark or a thousands mark; "
            "say which mark is decimal with --decimal , or --decimal ."
        )
    return usual


def typed_number(text: str) -> Fraction | None:
    """A number in a flag, which may have a decimal comma."""
    if "," in (text := plain(text)) and not _GROUPED[","].fullmatch(text.strip()):
        text = text.replace(",", ".")
    return Fraction(*ratio) if (ratio := exact.ratio(text)) else None
