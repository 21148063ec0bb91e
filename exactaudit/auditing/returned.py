"""Testing that each line of a reply still belongs to its query id, by the feature cells that came back with it.

A spreadsheet rewrites cells as it saves them, so a cell counts as changed only where saving cannot explain it.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation

from exactaudit.io.cells import PLACEHOLDERS, WORDS
from exactaudit.spelling import key

SAVED_DIGITS = 15  # a spreadsheet keeps no more of a number


def first_changed(sent: Mapping[str, str], ids: Sequence[str], returned: Sequence[str]) -> int | None:
    """The position of the first returned cell of one column that is not the one sent under its id."""
    everything_sent = set(map(_tidied, sent.values()))
    for position, (name, cell) in enumerate(zip(ids, returned, strict=True)):
        if name in sent and _differs(_tidied(sent[name]), _tidied(cell), everything_sent):
            return position
    return None


def renamed_column(sent: Mapping[str, str], ids: Sequence[str], others: Mapping[str, Sequence[str]]) -> str | None:
    """Which of the reply's other columns holds the very cells that were sent as one feature, in any order.

    Of several such columns, one that also has them in the right order is taken.
    """
    cells = sorted(_tidied(sent[name]) for name in ids if name in sent)
    alike = [name for name, returned in others.items() if sorted(map(_tidied, returned)) == cells]
    return min(alike, key=lambda name: first_changed(sent, ids, others[name]) is not None, default=None)


def _tidied(cell: str) -> str:
    """Without the apostrophe that kept it from being run as a formula."""
    return key(cell).removeprefix("'").strip()


def _differs(sent: str, returned: str, everything_sent: set[str]) -> bool:
    if sent == returned or not returned or (not sent and returned in PLACEHOLDERS):
        return False
    if (number := _number(sent)) is not None:
        return not any(_rounds_to(number, shown) for shown in _readings(returned))
    # Saving may turn these into dates, garble their accents or translate them. Another row's value is still a change.
    is_fragile = not sent.isascii() or sent in WORDS or sent.startswith(("=", "+", "-", "@"))
    is_fragile |= any(map(str.isdigit, sent))
    return returned in everything_sent or not is_fragile


def _number(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 1000 else None


def _readings(text: str) -> list[Decimal]:
    """A number with a decimal point or a decimal comma, and with any thousands marks."""
    text = text.replace(" ", "").replace("'", "")
    numbers = map(_number, (text.replace(",", ""), text.replace(".", "").replace(",", ".")))
    return [number for number in numbers if number is not None]


def _rounds_to(number: Decimal, shown: Decimal) -> bool:
    last_place = Decimal(1).scaleb(int(shown.as_tuple().exponent))
    return abs(number - shown) <= max(last_place / 2, abs(number).scaleb(1 - SAVED_DIGITS))
