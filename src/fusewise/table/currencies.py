"""The currencies that cells name. No rate converts them, so a column that mixes them keeps each cell's own."""

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from fusewise.errors import InputError
from fusewise.table.table import Table

_CURRENCY_WORDS = (
    "USD EUR GBP CHF JPY CNY INR CAD AUD NZD SEK NOK DKK PLN CZK HUF RON RUB UAH TRY ILS AED SAR EGP ZAR NGN KES BRL "
    "MXN ARS CLP COP KRW HKD TWD SGD MYR IDR THB VND PHP PKR BDT LKR RMB Rs RS rs Rp kr zł Kč lei TL руб грн 元 円 원"
)
CURRENCY = rf"(?:[A-Z]{{0,2}}[$¢£¥฿₠-₿]|(?:{_CURRENCY_WORDS.replace(' ', '|')})\.?+)"
_CURRENCY_IN_TEXT = re.compile(rf"(?<![^\W\d]){CURRENCY}(?![^\W\d])")
_SAMPLE_CELLS = 200
_PLAIN = "0123456789.,- "  # the characters of most numbers, which need no search
_LETTERED_CODE = re.compile(r"([A-Za-z]+-|rs|RS)\d+")
_SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "Rs": "₹", "RS": "₹", "rs": "₹"}
_SAME_CURRENCY |= {"JPY": "¥", "円": "¥", "PLN": "zł", "CZK": "Kč", "BRL": "R$", "RUB": "₽", "руб": "₽"}


def currency(cell: Any) -> str | None:
    """The currency that a cell names, by its sign if it has a well-known one.

    >>> currency("12 EUR"), currency("Rs. 8371"), currency("$2,465/mo"), currency("12 kg")
    ('€', '₹', '$', None)
    """
    may_name_one = isinstance(cell, str) and cell.strip(_PLAIN)
    found = _CURRENCY_IN_TEXT.search(unicodedata.normalize("NFKC", cell)) if may_name_one else None
    written = found[0].removesuffix(".") if found else None
    return written and _SAME_CURRENCY.get(written, written)


def without_currency(text: str) -> str:
    """A text without the first currency in it."""
    return _CURRENCY_IN_TEXT.sub("", text, count=1)


def are_lettered_codes(cells: np.ndarray) -> bool:
    """Whether most cells are codes that start as an amount could: the invoice CAD-2041, or the gene variant rs7412."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    sample = texts[:: max(1, len(texts) // _SAMPLE_CELLS)]
    return sum(bool(_LETTERED_CODE.fullmatch(text.strip())) for text in sample) > len(sample) / 2


def find_currencies(cells: np.ndarray) -> list[str] | None:
    """Those that a column of numbers names, the commonest first, or None if it names none."""
    counts = Counter(filter(None, map(currency, cells))) if cells.dtype == object else Counter()
    return sorted(counts, key=lambda name: (-counts[name], name)) or None


def currency_codes(table: Table, name: str, currencies: list[str]) -> np.ndarray:
    """Each cell's place among a column's currencies, or NaN if it names none. Any other currency is refused."""
    codes = np.full(len(table), np.nan)
    for row, own in enumerate(map(currency, table.column(name))):
        if own in currencies:
            codes[row] = currencies.index(own)
        elif own:
            raise InputError(
                f"{table.where(row)}: {name!r} is in {own}, but was in {' and '.join(currencies)} at fit. Convert it."
            )
    return codes
