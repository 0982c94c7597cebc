"""Reading the options of a comparison. A bad one raises `InputError`."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from fusewise import limits
from fusewise.errors import InputError, suggest
from fusewise.estimators.base import FusionEstimator
from fusewise.estimators.choosing import estimator_for
from fusewise.estimators.classifier import FusionClassifier
from fusewise.evaluation.evaluation_set import check_count
from fusewise.evaluation.protocols import CLEAN, WITH_LEVELS, Protocol, listed
from fusewise.methods import Auto, Method, Only, label, resolve

Methods = Sequence[str | Method] | Mapping[str, str | Method]


def read_estimator(task: str, parameters: dict[str, Any]) -> FusionEstimator:
    """The estimator that reads the table for all the methods."""
    known = [name for name in FusionClassifier().get_params() if name not in ("method", "random_state")]
    for name in parameters.keys() - known:
        advice = "Use seeds." if name == "random_state" else suggest(name, ["methods", "seeds", "sizes", *known])
        raise InputError(f"compare has no parameter {name!r}. {advice}")
    return estimator_for(task, **parameters)


def read_methods(methods: Methods | None) -> dict[str, Method]:
    """The methods by name. In a list, a name is the method's label, with a number if an earlier one has it too."""
    if isinstance(methods, Mapping):
        for name in methods:
            if not isinstance(name, str) or not name.strip():
                raise InputError(f"A method's name must be text, as in {{'Ours': 'auto'}}, not {name!r}.")
        return {name: resolve(method) for name, method in methods.items()}
    named, labels = {}, []
    for method in map(resolve, listed([] if methods is None else methods)):
        labels.append(label(method))
        count = labels.count(labels[-1])
        named[labels[-1] if count == 1 else f"{labels[-1]} ({count})"] = method
    return named


def default_methods(modalities: list[str]) -> dict[str, Method]:
    """The default method, and each modality alone."""
    each_alone = [Only(name) for name in modalities] if len(modalities) > 1 else []
    return read_methods([Auto(), *each_alone])


def read_sizes(sizes: Sequence[int | str] | None) -> list[Any]:
    """Whole numbers, or "all"."""
    wanted = listed("all" if sizes is None else sizes) or ["all"]
    for size in wanted:
        if size != "all":
            check_count("Each size", size, 1, "'all' or ")
    return wanted


def read_seeds(seeds: Any) -> list[int]:
    """The distinct seeds, from a count or a list."""
    if not isinstance(seeds, Sequence | np.ndarray):
        check_count("seeds", seeds, 1, "a list or ")
        seeds = range(seeds)
    if not 0 < len(seeds) <= limits.MAX_SEEDS:
        raise InputError(f"Give from 1 to {limits.MAX_SEEDS:,} seeds, not {len(seeds):,}.")
    for seed in seeds:
        check_count("Each seed", seed, 0)
    return list(dict.fromkeys(map(int, seeds)))


def training_sizes(wanted: list[Any], available: list[int], size_unit: str) -> list[int]:
    """The size `all` becomes the most that any seed has to train on."""
    for size in wanted:
        if size != "all" and size > min(available):
            raise InputError(
                f"A size of {size:,} is more than the {min(available):,} training {size_unit}. Write 'all'."
            )
    return sorted({max(available) if size == "all" else int(size) for size in wanted})


def read_protocol(name: str | None, levels: Sequence[float] | None, has_own_damage: bool) -> Protocol:
    """The user's own damage takes the place of the default protocol, and takes levels beside any protocol."""
    if name is None:
        name = CLEAN if has_own_damage else "light"
    if not has_own_damage or name in WITH_LEVELS:
        return Protocol.named(name, levels)
    return Protocol(Protocol.named(name).name, Protocol.named(WITH_LEVELS[0], levels).levels)


def read_metric(metric: str | None, choices: Sequence[str]) -> str:
    """The choice that `metric` names, or else the first."""
    name = re.sub("[- ]", "_", str(metric or choices[0]).strip().lower()).replace("²", "2")
    if name not in choices:
        raise InputError(f"Unknown metric {metric!r} for this task. {suggest(name, choices)}")
    return name


def read_reference(reference: str | None, names: list[str]) -> str:
    """The method that the others are tested against: by default the first."""
    if reference is not None and reference not in names:
        raise InputError(f"The reference {reference!r} is not among the methods. {suggest(str(reference), names)}")
    return reference or names[0]


def check_jobs(n_jobs: Any) -> None:
    """As in scikit-learn, None is one process and -1 is one a core."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of processes, or -1 for one a core, not {n_jobs!r}.")
