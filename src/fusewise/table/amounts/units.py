"""The units that a column may mix, and how one converts to another."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

BARE = ""  # the unit of a number that has none
CLOCK = "h:mm:ss"  # of a duration written so, in seconds
TIMEDELTA = "timedelta"  # of a duration that has that type, in seconds
BOUND = "+"  # of a number that is only a bound, as 500+ and <0.5 are
SHORT_CLOCK = "m:ss"  # it could also be hours and minutes, so it converts only to CLOCK

_POUND, _INCH, _GALLON, _DAY = 0.45359237, 0.0254, 3.785411784, 86_400
_FOOT, _MILE, _YEAR = 12 * _INCH, 63_360 * _INCH, 365.2425 * _DAY


def _sizes(spellings: dict[str, float]) -> dict[str, float]:
    sizes: dict[str, float] = {}
    for names, size in spellings.items():
        sizes |= dict.fromkeys(names.split(), size)
    return sizes


# Saved models depend on these tables and on their order, which decides what a lone "m" or "k" means.
# No library: Pint takes 0.2 s to start, imports SciPy, and reads "1.2M" as molar and "5m" never as minutes.
_COUNT = {BARE: 1.0, BOUND: 1.0} | _sizes({"k thousand": 1e3, "M mn mil million": 1e6, "b bn billion": 1e9})
# fmt: off
_TIME = _sizes({
    "ns nanosecond": 1e-9, "us μs microsecond": 1e-6, "ms msec millisecond": 1e-3, f"s sec second {CLOCK}": 1,
    "m M min mn minute": 60, "h hr hour": 3600, "d day": _DAY, "w wk week": 7 * _DAY,
    "mo mon mth month": _YEAR / 12, "y yr year": _YEAR, TIMEDELTA: 1,
})
# Rents and pay. An hour's or a day's does not convert, since only some of them are paid.
_PER_PERIOD = _sizes({"/w /wk /week pw": 1 / (7 * _DAY), "/mo /mth /month pcm": 12 / _YEAR})
_PER_PERIOD |= _sizes({"/y /yr /year /annum": 1 / _YEAR})
_DIMENSIONS = (
    _COUNT,
    _sizes({
        "nm": 1e-9, "um μm micron": 1e-6, "mm millimetre millimeter": 1e-3, "cm centimetre centimeter": 0.01,
        "m M metre meter": 1, "km kilometre kilometer": 1e3, 'in inch inches " \'\'': _INCH, "ft foot feet '": _FOOT,
        "yd yard": 3 * _FOOT, "mi mile": _MILE,
    }),
    _TIME,
    {CLOCK: 1.0, SHORT_CLOCK: 1.0},
    _sizes({
        "ug μg mcg": 1e-9, "mg milligram": 1e-6, "g gm gr gram gramme": 1e-3, "kg kilo kilogram": 1, "t tonne": 1e3,
        "oz ounce": _POUND / 16, "lb pound": _POUND, "st stone": 14 * _POUND,
    }),
    _sizes({
        "ul μl": 1e-6, "ml cc cm3 millilitre milliliter": 1e-3, "cl": 0.01, "dl": 0.1, "l ltr litre liter": 1,
        "m3": 1e3, "floz oz": _GALLON / 128, "qt quart": _GALLON / 4, "gal gallon": _GALLON,
    }),
    _sizes({
        "mm2": 1e-6, "cm2": 1e-4, "m2 sqm": 1, "ha hectare": 1e4, "km2 sqkm": 1e6, "ft2 sqft": _FOOT**2,
        "yd2 sqyd sqyard": 9 * _FOOT**2, "ac acre": 43_560 * _FOOT**2,
    }),
    _sizes({"m/s": 1, "km/h kmh kph kmph": 1 / 3.6, "mph mi/h": _MILE / 3600, "kn kt knot": 1852 / 3600}),
    _sizes({"°c c degc celsius k kelvin": 1, "°f f degf fahrenheit": 5 / 9}),
    _sizes({
        "b byte": 1, "kb k": 1e3, "mb M": 1e6, "gb g": 1e9, "tb t": 1e12,
        "kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40,
    }),
    _sizes({"bps": 1, "kbps": 1e3, "mbps": 1e6, "gbps": 1e9}),
    _sizes({"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}),
    _sizes({"mW": 1e-3, "w watt": 1, "kw": 1e3, "MW": 1e6, "hp bhp": 745.69987158227}),
    _sizes({"j": 1, "kj": 1e3, "kcal": 4184, "wh": 3600, "kwh": 3.6e6, "MWh": 3.6e9}),
    _sizes({"pa": 1, "hpa mbar": 100, "kpa": 1e3, "bar": 1e5, "MPa": 1e6, "psi": 6894.757293168, "mmhg": 133.322368}),
    _sizes({"mV": 1e-3, "v volt": 1, "kv": 1e3}),
    _COUNT | {"m": 1e6},
    _PER_PERIOD | {f"k{period}": 1e3 * size for period, size in _PER_PERIOD.items()},
)
# fmt: on
_CELSIUS_ZERO, _FAHRENHEIT_ZERO = 273.15, 459.67 * 5 / 9  # in kelvins
_ZEROS = _sizes({"°c c degc celsius": _CELSIUS_ZERO, "°f f degf fahrenheit": _FAHRENHEIT_ZERO})
_KNOWN = frozenset().union(*_DIMENSIONS)
_SHORTEST_PLURAL = 3  # letters, as in "lbs"; "ms" is none


class Conversion(NamedTuple):
    """An amount times the factor, plus the offset, is that amount in another unit."""

    factor: float
    offset: float = 0.0


@lru_cache(maxsize=1024)
def unit_name(text: str) -> str:
    """A unit as the tables spell it: singular, with no dots or spaces, and in lower case unless case tells it apart.

    >>> unit_name("Lbs."), unit_name("sq. ft"), unit_name("MW"), unit_name("Rooms")
    ('lb', 'sqft', 'MW', 'room')
    """
    text = text.replace(".", "").replace(" ", "")
    name = text if text in _KNOWN else text.casefold()
    is_plural = name not in _KNOWN and len(name) >= _SHORTEST_PLURAL and name.isalpha()
    return name.removesuffix("s") if is_plural else name


def is_known(unit: str) -> bool:
    """Whether some table has the unit."""
    return unit in _KNOWN


def are_counts(units: Sequence[str]) -> bool:
    """Whether the units only abbreviate numbers, as in 1.2k and 3M."""
    return BARE in (_dimension(units) or ())


def are_durations(units: Sequence[str]) -> bool:
    """Whether the units measure time."""
    return CLOCK in (_dimension(units) or ())


@lru_cache(maxsize=1024)
def conversion(unit: str, units: tuple[str, ...]) -> Conversion | None:
    """From a unit to the first of a column's `units`, or None if there is no telling.

    >>> conversion("m", ("s", "h")).factor, conversion("m", ("cm",)).factor, conversion("m", ("kg",))
    (60.0, 100.0, None)
    """
    base = units[0]
    if unit == base:
        return Conversion(1.0)
    if unit == BARE and not are_counts(units):  # it is in the column's unit, if that has just one
        has_one_unit = all(conversion(own, units) == Conversion(1.0) for own in units)
        return Conversion(1.0) if has_one_unit and base not in (CLOCK, SHORT_CLOCK, TIMEDELTA) else None
    sizes = _dimension([*units, unit])
    if sizes is None or (unit == SHORT_CLOCK and unit not in units):
        return None
    offset = _ZEROS.get(unit, 0) - _ZEROS.get(base, 0)
    return Conversion(sizes[unit] / sizes[base], offset / sizes[base])


def convertible(units: Sequence[str]) -> list[str]:
    """The first unit, and those of the others that measure the same thing."""
    kept = [units[0]]
    for unit in units[1:]:
        if _dimension([*kept, unit]):
            kept.append(unit)
    return kept


def _dimension(units: Sequence[str]) -> dict[str, float] | None:
    """The first table that has all the units."""
    return next((sizes for sizes in _DIMENSIONS if all(unit in sizes for unit in units)), None)
