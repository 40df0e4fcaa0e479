"""The examples in the manual and in docstrings run, its links and index hold, and the generated page is current."""

import doctest
import importlib
import itertools
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import make_reference
import pytest
from manual import blocks
from paths import ROOT
from ruamel.yaml import YAML

import fedtempo
from fedtempo.scenarios.schema.expectations import Expectation

README = ROOT / "README.md"
INDEX = ROOT / "docs/README.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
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


def test_the_readmes_commands_and_program(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    (commands,) = [block for block in blocks(README, "sh") if block.startswith("fedtempo")]
    subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    subprocess.run([sys.executable, "-c", *blocks(README, "python")], cwd=tmp_path, check=True)
    assert (tmp_path / "runs" / "campus-001" / "summary.json").exists()


def test_the_manuals_scenario():
    assert fedtempo.run(YAML(typ="safe").load(blocks(ROOT / "docs/scenarios.md", "yaml")[0])).summary["rounds"] == 10


def test_the_manuals_expectations():
    bounds = YAML(typ="safe").load(blocks(ROOT / "docs/expectations.md", "yaml")[0])["expect"]
    assert [Expectation.read(bound).scope for bound in bounds] == ["run", "run", "round", "round", "device", "device"]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """Return the names by which GitHub links to the page's headings."""
    found = set()
    for heading in re.findall(r"^#+ (.+)", prose(page), re.MULTILINE):
        name = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        numbered = (f"{name}-{number}" for number in itertools.count(1))
        found.add(next(each for each in itertools.chain([name], numbered) if each not in found))
    return found


def is_dead(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or (anchor != "" and anchor not in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_to_a_file_and_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if is_dead(link, page)] == []


def test_the_index_has_one_line_for_each_page():
    listed = re.findall(r"^\| \[[^]]+\]\(([\w-]+\.md)\) \|", INDEX.read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md") if page != INDEX)


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_the_source_files_that_contributors_are_sent_to_exist(page):
    paths = [path for folder in [*FOLDERS, "docs", "tests"] for path in (ROOT / folder).rglob("*")]
    files = ["/" + path.relative_to(ROOT).as_posix() for path in paths]
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / page).read_text())
    assert len(named) > 30
    assert [name for name in named if not any(f"/{name}" in file for file in files)] == []


def test_the_reference_is_current():
    assert make_reference.PAGE.read_text() == make_reference.render(), "run: python tests/helpers/make_reference.py"
