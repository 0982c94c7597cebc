"""What the names of files, variables and columns say: their split, and whether they hold labels or ids."""

import re
from collections.abc import Iterable
from typing import TypeVar

from fusewise.errors import InputError, suggest

T = TypeVar("T")

_LABELS = re.compile(r"(true_?|class_?)?labels?|y|gt|gnd|(ground_?)?truth|targets?|class(es|id)?", re.IGNORECASE)
_ENTITIES = "customer|client|user|member|account|order|invoice|ticket|item|product|record|case|sample|subject|patient"
_IDS = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid))"  # id, photo_id
    rf"|(?i:({_ENTITIES})[\W_]*(id|no\.?|nr|number|#))"  # Order No.
    r"|(?i:sample|subject|patient)"
    r"|.*[a-z](Id|ID)"  # photoId
)
_SPLIT = re.compile(
    r"(?:^|[-_. ]|(?<=^[xy]))"  # at the start, after a separator, or after a leading x or y
    r"(?:(?P<train>train(?:ing)?|tr)|(?P<test>test(?:ing)?|te)|(?P<validation>val(?:id(?:ation)?)?|dev))"
    r"(?:$|[-_. ]|(?=[xy]$))",
    re.IGNORECASE,
)
_SPLIT_ORDER = {None: 0, "train": 0, "validation": 1, "test": 2}
_PADDED_DIGITS = 12  # numbers in names are padded to this width, so that they sort by value


def is_label_name(name: str) -> bool:
    """Whether a name is one that labels usually have, such as "y" or "target"."""
    return bool(_LABELS.fullmatch(name.strip()))


def is_id_name(name: str) -> bool:
    """Whether a name is one that identifiers usually have, such as "patient_id"."""
    return bool(_IDS.fullmatch(name.strip()))


def parse_name(name: str) -> tuple[str, str | None]:
    """A name without its split, and that split: "x1_te" gives ("x1", "test")."""
    found = _SPLIT.search(name)
    if not found:
        return name, None
    before, after = name[: found.start()], name[found.end() :]
    rest = f"{before}_{after}" if before and after else before + after
    return rest, found.lastgroup


def view_name(name: str) -> str:
    """The name for a view. One that has only a number, or no name at all, is called view<number>."""
    return f"view{name or 0}" if name.isdigit() or not name else name


def natural_order(name: str) -> tuple[int, str]:
    """A sort key under which training comes before test, and view2 before view10."""
    rest, split = parse_name(name)
    return _SPLIT_ORDER[split], pad_numbers(rest)


def pad_numbers(name: str) -> str:
    """A name with zeros before its numbers, so that they sort by value."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(_PADDED_DIGITS), name)


def by_split(named: Iterable[tuple[str, T]], split: str | None) -> list[list[tuple[str, T]]]:
    """Pairs of a name and an item, in one group for each split, or only the group of `split`.

    Names lose their split. An item whose name shows no split is in every group.
    """
    items = [(*parse_name(name), item) for name, item in named]
    splits = list(dict.fromkeys(item_split for _, item_split, _ in items if item_split))
    if split and len(splits) > 1:
        if split not in splits:
            raise InputError(f"There is no split {split!r}. {suggest(split, splits)}")
        splits = [split]

    def group(wanted: str | None) -> list[tuple[str, T]]:
        return [(name, item) for name, item_split, item in items if item_split in (wanted, None)]

    return [group(wanted) for wanted in splits] if splits else [group(None)]
