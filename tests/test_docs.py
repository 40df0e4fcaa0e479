"""The examples in docstrings run."""

import doctest
import importlib
import pkgutil

import pytest

import fedtempo

FOLDERS = ["channels", "cli", "core", "des", "games", "learning", "reports", "scenarios", "studies"]


def modules():
    yield fedtempo
    for folder in FOLDERS:
        package = importlib.import_module(f"fedtempo.{folder}")
        for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
            yield importlib.import_module(module.name)


@pytest.mark.filterwarnings("error")
def test_docstring_examples():
    results = [doctest.testmod(module) for module in modules()]
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0
