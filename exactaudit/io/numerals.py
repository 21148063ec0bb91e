"""Numbers as tables write them: with either decimal mark, and with thousands marks."""

import re
from fractions import Fraction

from exactaudit import exact
from exactaudit.errors import InputError
from exactaudit.spelling import plain

NUMBER_LIKE = re.compile(r"[-+−(]?[$€£¥]?\s?[-+−]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?[%$€£¥)]?|[-+]?inf(inity)?", re.I)
# Thousands set off by spaces or apostrophes, as in 1 234,5.
_SPACED = re.compile(r"[-+−]?[1-9]\d{0,2}([ \u00a0\u202f']\d{3})+([.,]\d+)?")
# For each mark, the numbers in which it can be the thousands mark, as in 1,234.5.
_GROUPED = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([.,]\d+)?") for mark in ",."}


def ratios(texts: list[str], mark: str | None, semicolons: bool) -> list[tuple[int, int] | None]:
    """Each text of one column as a numerator and a denominator, or None. `mark` is the decimal one, if it is known."""
    joined = "|".join(texts)  # one scan of this string shows whether a step is needed for any text
    if not joined.isascii():
        texts = list(map(plain, texts))
        joined = "|".join(texts)
    if not mark:
        mark = _decimal_mark(texts, semicolons) if semicolons or "," in joined else "."
    thousands = "." if mark == "," else ","
    if re.search(r"\d[ \u00a0\u202f']\d", joined):
        texts = [re.sub(r"[\s']", "", text) if _SPACED.fullmatch(text) else text for text in texts]
    if mark == "," or thousands in joined:
        grouped = _GROUPED[thousands]
        # A text with a misplaced thousands mark becomes empty, and so is not a number.
        texts = [
            text.replace(thousands, "").replace(mark, ".") if thousands not in text or grouped.fullmatch(text) else ""
            for text in texts
        ]
    return [exact.ratio(text) for text in texts]


def _decimal_mark(texts: list[str], semicolons: bool) -> str:
    """Infer a column's decimal mark from its first unambiguous number.

    A number such as 1,234 is ambiguous. If all are, take the usual mark: a comma in a file of semicolons, and else a
    full stop. The user must decide if some number has only the other mark.
    """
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
    text = plain(text)
    if "," in text and not _GROUPED[","].fullmatch(text.strip()):
        text = text.replace(",", ".")
    ratio = exact.ratio(text)
    return Fraction(*ratio) if ratio else None
