"""What the names of files and variables say: their split, and whether they hold labels or ids."""

import re
from collections.abc import Iterable
from typing import TypeVar

from fusewise.errors import InputError, suggest

T = TypeVar("T")
_LABELS = re.compile(r"(true_?|class_?)?labels?|y|gt|gnd|(ground_?)?truth|targets?|class(es|id)?", re.IGNORECASE)
_OWNERS = "customer|client|user|member|account|order|invoice|ticket|item|product|record|case|sample|subject|patient"
_IDS = re.compile(
    rf"(?i:(.*[\W_])?(id|uuid|guid)|({_OWNERS})[\W_]*(id|no\.?|nr|number|#)|sample|subject|patient)|.*[a-z](Id|ID)"
)
_SPLIT = re.compile(
    r"(?:^|[-_. ]|(?<=^[xy]))(train(?:ing)?|tr|test(?:ing)?|te|val(?:id(?:ation)?)?|dev)"
    r"(?:$|[-_. ]|(?=[xy]$))",
    re.IGNORECASE,
)


def names_labels(name: str) -> bool:
    return bool(_LABELS.fullmatch(name.strip()))


def names_ids(name: str) -> bool:
    return bool(_IDS.fullmatch(name.strip()))


def parse_name(name: str) -> tuple[str, str | None]:
    """A name without its split, and that split: "x1_te" gives ("x1", "test")."""
    found = _SPLIT.search(name)
    if not found:
        return name, None
    rest = "_".join(filter(None, (name[: found.start()], name[found.end() :])))
    return rest, {"tr": "train", "te": "test"}.get(found[1][:2].lower(), "validation")


def view_name(name: str) -> str:
    """A view that has only a number, or no name at all, is called view<number>."""
    return f"view{name or 0}" if name.isdigit() or not name else name


def natural_order(name: str) -> tuple[int, str]:
    """A key under which training comes before test, and view2 before view10."""
    rest, split = parse_name(name)
    return {"validation": 1, "test": 2}.get(split or "", 0), re.sub(r"\d+", lambda digits: digits[0].zfill(12), rest)


def by_split(named: Iterable[tuple[str, T]], split: str | None) -> list[list[tuple[str, T]]]:
    """The items of each wanted split, in their order and named without it. One with none is in all."""
    items = [(*parse_name(name), item) for name, item in named]
    splits = list(dict.fromkeys(own for _, own, _ in items if own))
    if split and len(splits) > 1:
        if split not in splits:
            raise InputError(f"There is no split {split!r}. {suggest(split, splits)}")
        splits = [split]
    return [[(name, item) for name, own, item in items if own in (one, None)] for one in splits or [""]]
