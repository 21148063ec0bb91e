"""Numbers and points as text for people."""

from fractions import Fraction

from exactaudit.exact import decimal_text


def show_number(value: Fraction) -> str:
    """The exact value, with four significant digits beside it unless it is a short decimal."""
    text = decimal_text(value)
    if abs(value) > 10**300 or ("/" not in text and len(text) <= 8):
        return text
    return f"{value} (≈ {show_rounded(value)})"


def show_rounded(value: Fraction) -> str:
    return str(value) if abs(value) > 10**300 else f"{float(value):.4g}"


def show_range(low: Fraction, high: Fraction, name: str = "μ") -> str:
    """Rounded outward, to four places or as many as show its width."""
    unit = Fraction(1, 10_000)
    while 0 < high - low < 100 * unit:
        unit /= 10
    return f"{decimal_text(low // unit * unit)} ≤ {name} ≤ {decimal_text(-(-high // unit) * unit)}"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def show_count(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"about 2^{count.bit_length() - 1}"


def report(*sections: object) -> str:
    """Paragraphs and (heading, text) pairs as one aligned text. Empty ones are left out."""
    lines = [f"{each[0]:<10}{each[1]}" if isinstance(each, tuple) else str(each) for each in sections if each]
    return "\n".join(lines)
