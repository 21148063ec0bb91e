"""Exact numbers: reading them, and integer arrays that cannot overflow.

An integer array is int64 while a bound on its entries shows that to be safe, and otherwise holds Python integers.
Floats are used for exact work only where every intermediate result is an integer below 2⁵³.
"""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Rational

import numpy as np

from exactaudit import limits
from exactaudit.bits import Array
from exactaudit.errors import InputError, TooLarge

_DECIMAL = re.compile(r"([-+]?)(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([-+]?\d+))?", re.ASCII)
_RATIO = re.compile(r"([-+]?\d+)\s*/\s*(0*[1-9]\d*)", re.ASCII)
ROUNDINGS = 16  # units in the last place that a float may be off. More forgives more, but admits fewer fractions
_LARGEST = 10**limits.DIGITS
_TOO_LONG = f"has more than {limits.DIGITS} digits on one side of the decimal point; round or rescale it"


def ratio(value: object) -> tuple[int, int] | None:
    """A number as numerator and denominator, or None for anything else. A float means its shortest decimal form."""
    if not isinstance(value, str):
        if isinstance(value, np.bool_):
            return int(value), 1
        if isinstance(value, Rational):
            if max(abs(int(value.numerator)), int(value.denominator)) > _LARGEST:
                raise TooLarge(f"a number {_TOO_LONG}")
            return int(value.numerator), int(value.denominator)
        if not isinstance(value, float | np.floating | Decimal):
            return None
    text = str(value).strip().replace("−", "-")
    if match := _DECIMAL.fullmatch(text):
        sign, whole, places, exponent = match.groups("0")
        shift = int(exponent) if len(exponent) < 9 else math.inf  # a very long exponent is refused without parsing it
        if max(len(whole) + max(shift, 0), len(places) - min(shift, 0)) > limits.DIGITS:
            raise TooLarge(f"{text[:30]} {_TOO_LONG}")
        numerator = int(sign + whole + places)
        power = int(shift) - len(places)
        return (numerator * 10**power, 1) if power >= 0 else (numerator, 10**-power)
    if match := _RATIO.fullmatch(text):
        if max(map(len, match.groups())) > limits.DIGITS:
            raise TooLarge(f"{text[:30]} {_TOO_LONG}")
        return int(match[1]), int(match[2])
    return None


def fraction(value: object, what: str) -> Fraction:
    """A number as `ratio` reads it, or else an error that names it as `what`."""
    try:
        parts = ratio(value)
    except TooLarge as error:
        raise TooLarge(f"{what}: {error}") from None
    if parts is None:
        raise InputError(f"{what} must be a number such as 0.05 or 1/20, not {value!r}")
    return Fraction(*parts)


def intended(value: object, what: str) -> Fraction:
    """Read a number that is compared exactly, such as ε. A float very near a simple fraction means that fraction."""
    written = fraction(value, what)
    if isinstance(value, float | np.floating):
        simple = _simple_fraction(value)
        return written if simple is None else simple
    return written


def all_intended(values: Sequence[object] | Array) -> Sequence[object] | Array:
    """`intended` for a list, if every float in it is simple. Otherwise the values look measured, and are unchanged."""
    meant: dict[object, Fraction] = {}
    for value in values:
        if isinstance(value, float | np.floating) and value not in meant:
            simple = _simple_fraction(value) if math.isfinite(value) else None
            if simple is None:
                return values
            meant[value] = simple
    if not meant or math.lcm(*(each.denominator for each in meant.values())) > _LARGEST:
        return values
    return [meant[value] if isinstance(value, float | np.floating) else value for value in values]


def _simple_fraction(value: float | np.floating) -> Fraction | None:
    """The short decimal that a float prints as, or else a fraction with a small denominator near it, or else None.

    A result such as 1 − 0.999 keeps the rounding error of 1, so the slack is never less than that of 1. The denominator
    is at most about 4 million for a double, so that few floats are near such a fraction by chance.
    """
    kind = np.finfo(type(value))
    text = str(value)
    written = Fraction(text)
    if len(Decimal(text).normalize().as_tuple().digits) <= kind.precision // 2 + 1:
        return written
    slack = ROUNDINGS * Fraction(float(kind.eps)) * max(Fraction(1), abs(written))
    simple = written.limit_denominator(max(1, math.isqrt(int(1 / (16 * slack)))))
    return simple if abs(simple - written) <= slack else None


def over_one_denominator(ratios: Sequence[tuple[int, int]]) -> tuple[Array, int]:
    """The numerators over the least common multiple of the denominators, and that multiple."""
    common = 1
    for denominator in {denominator for _, denominator in ratios}:
        common = math.lcm(common, denominator)
        if common > _LARGEST:
            raise TooLarge(f"the common denominator has more than {limits.DIGITS} digits; write the values as decimals")
    return integers([numerator * (common // denominator) for numerator, denominator in ratios]), common


def magnitude(values: Array) -> int:
    """The greatest absolute value, or 0 for an empty array."""
    return max(int(values.max()), -int(values.min())) if values.size else 0


def width(values: Array) -> int:
    return int(values.max()) - int(values.min())


def integers(values: Sequence[int] | Array, growth: int = 1) -> Array:
    """An int64 array if its entries can safely grow by this factor, and otherwise one of Python integers."""
    array = values if isinstance(values, np.ndarray) else np.array(values, dtype=object)
    return array.astype(np.int64 if max(1, magnitude(array)) * growth < 1 << 62 else object, copy=False)


def product(left: Array, right: Array) -> Array:
    """The exact matrix product."""
    if max(1, magnitude(left)) * max(1, magnitude(right)) * left.shape[-1] < 1 << 53:
        return (left.astype(float) @ right.astype(float)).astype(np.int64)  # every partial sum is a whole float
    return integers(integers(left, max(1, magnitude(right)) * left.shape[-1]) @ integers(right))


def quotients(numerators: Array, denominator: int) -> Array:
    """Each numerator over the denominator as a float, also for integers beyond 64 bits."""
    kind = object if denominator >= 1 << 62 else numerators.dtype
    return (numerators.astype(kind) / denominator).astype(float)


def decimal_text(value: Fraction) -> str:
    """A terminating decimal in full, and any other number as a fraction."""
    places = value.denominator.bit_length()  # enough for any denominator of the form 2^a·5^b
    digits, rest = divmod(abs(value.numerator) * 10**places, value.denominator)
    if rest:
        return str(value)
    text = str(digits).rjust(places + 1, "0")
    sign = "-" if value < 0 else ""
    return f"{sign}{text[:-places]}.{text[-places:]}".rstrip("0").rstrip(".")
