"""Numbers and points as text for people."""

import math
from collections.abc import Sequence
from fractions import Fraction

from exactaudit.exact import decimal_text


def show_number(value: Fraction) -> str:
    """The exact value, with four significant digits beside it unless it is a short decimal."""
    text = decimal_text(value)
    if abs(value) > 10**300 or ("/" not in text and len(text) <= 8):
        return text
    return f"{value} (≈ {show_rounded(value)})"


def show_expected(value: Fraction) -> str:
    """An expected value. Its exact form may have hundreds of digits, and is then rounded here but kept in the JSON."""
    return show_number(value) if len(str(value)) <= 50 else f"≈ {float(value):.10g}"


def show_rounded(value: Fraction) -> str:
    return str(value) if abs(value) > 10**300 else f"{float(value):.4g}"


def _outward(low: Fraction, high: Fraction) -> tuple[str, str]:
    """Round an interval outward, to four places or to as many as give its width three significant digits."""
    unit = Fraction(1, 10_000)
    while 0 < high - low < 100 * unit:
        unit /= 10
    return decimal_text(math.floor(low / unit) * unit), decimal_text(math.ceil(high / unit) * unit)


def show_range(low: Fraction, high: Fraction, name: str = "μ") -> str:
    if low == high:
        return f"{name} = {show_number(low)}"
    low_text, high_text = _outward(low, high)
    return f"{low_text} ≤ {name} ≤ {high_text}"


def show_ends(low: Fraction, high: Fraction) -> str:
    return show_rounded(low) if low == high else " to ".join(_outward(low, high))


def columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A table as aligned text, which is empty if it has no rows."""
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))


def counted(count: int, one: str, many: str = "") -> str:
    plural = many or one + "s"
    return f"{count:,} {one if count == 1 else plural}"


def show_count(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"about 2^{count.bit_length() - 1}"


def report(*sections: object) -> str:
    """Paragraphs and (heading, text) pairs as one aligned text. Empty ones are left out."""
    lines = [f"{each[0]:<10}{each[1]}" if isinstance(each, tuple) else str(each) for each in sections if each]
    return "\n".join(lines)
