"""The lock agrees with pyproject.toml, and the package's top level is complete."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import fusewise
from fusewise.errors import LEFT_OUT_OF_LIGHT

ROOT = Path(__file__).parents[1]


def declared():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    lines = settings["build-system"]["requires"] + settings["project"]["dependencies"]
    for extra in settings["project"]["optional-dependencies"].values():
        lines += extra
    return [Requirement(line) for line in lines if not line.startswith("fusewise")]


def test_the_lock_holds_every_dependency_within_its_range():
    pins = [Requirement(line) for line in (ROOT / "constraints.txt").read_text().splitlines()]  # and nothing else
    for requirement in declared():
        versions = [str(pin.specifier).removeprefix("==") for pin in pins if pin.name == requirement.name]
        assert versions, f"{requirement} is not locked: run `make lock`"
        assert all(version in requirement.specifier for version in versions), f"{requirement}: run `make lock`"


@pytest.mark.parametrize("name", fusewise.__all__)
def test_every_public_name_can_be_imported(name):
    assert getattr(fusewise, name).__name__.endswith(name)


def test_the_light_install_takes_its_ranges_from_the_full_one():
    light = tomllib.loads((ROOT / "light/pyproject.toml").read_text())["project"]
    assert set(map(Requirement, light["dependencies"] + light["optional-dependencies"]["av"])) <= set(declared())


def test_the_light_install_refuses_the_tokenizers_that_cannot_cut_a_text_into_windows():
    (tokenizers,) = [requirement for requirement in declared() if requirement.name == "tokenizers"]
    assert "1.0.0" not in tokenizers.specifier


def test_each_library_that_the_light_install_lacks_is_known_to_its_messages():
    full, light = (tomllib.loads((ROOT / name).read_text()) for name in ("pyproject.toml", "light/pyproject.toml"))
    lacking = set(map(Requirement, full["project"]["dependencies"]))
    lacking -= set(map(Requirement, light["project"]["dependencies"]))
    modules = {requirement.name.replace("-", "_") for requirement in lacking}
    assert modules - {"huggingface_hub", "joblib"} == set(LEFT_OUT_OF_LIGHT)  # tokenizers and scikit-learn bring those


def test_the_changelog_knows_this_version():
    assert f"## {fusewise.__version__}" in (ROOT / "CHANGELOG.md").read_text()
