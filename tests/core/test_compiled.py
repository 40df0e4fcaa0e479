"""The compile cache: it never hides an edit to what is compiled in, and other edits leave it alone."""

import os
import shutil
import subprocess
import sys

import pytest

from fedtempo.core import compiled, linking

CALLER = """
from . import callee
from .compiled import entry

@entry
def ask():
    return callee.answer()
"""
CALLEE = """
from ..constants import TENS
from .compiled import inner

@inner
def answer():
    return 10 * TENS + {ones}
"""


def test_the_cache_follows_callees_and_their_constants_and_nothing_else(tmp_path):
    package = tmp_path / "package"
    folder = package / "folder"
    folder.mkdir(parents=True)
    (package / "__init__.py").touch()
    (folder / "__init__.py").touch()
    (folder / "caller.py").write_text(CALLER)
    shutil.copy(compiled.__file__, folder)
    shutil.copy(linking.__file__, folder)

    def answer_and_cache_hits(tens, ones, bystander):
        (package / "constants.py").write_text(f"TENS = {tens}")
        (folder / "callee.py").write_text(CALLEE.format(ones=ones))
        (folder / "bystander.py").write_text(f"NUMBER = {bystander}")
        code = (
            "from package.folder import bystander, caller;"
            "print(caller.ask(), sum(caller.ask.stats.cache_hits.values()))"
        )
        return subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, text=True).split()

    assert answer_and_cache_hits(tens=1, ones=1, bystander=1) == ["11", "0"]
    assert answer_and_cache_hits(tens=1, ones=1, bystander=2) == ["11", "1"]
    assert answer_and_cache_hits(tens=1, ones=2, bystander=2) == ["12", "0"]
    assert answer_and_cache_hits(tens=2, ones=2, bystander=2) == ["22", "0"]


@pytest.mark.parametrize(
    ("other_setup", "other_argument"),
    [("", "2.5"), ("numba.__version__ = '0.1'", "2"), ("numba.config.CPU_NAME = 'generic'", "2")],
    ids=["other types", "another numba", "another processor"],
)
def test_processes_that_fill_one_cache_at_once_keep_their_code_apart(tmp_path, other_setup, other_argument):
    """Neither process sees the other's files before it writes its own, so no name may be taken twice."""
    (tmp_path / "caller.py").write_text("from fedtempo.core.compiled import entry\n@entry\ndef ask(x):\n    return x")

    def files_written(cache, setup, argument):
        code = f"import numba\n{setup}\nimport caller\ncaller.ask({argument})"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        subprocess.run([sys.executable, "-Bc", code], cwd=tmp_path, env=environment, check=True)
        return {path.name for path in (tmp_path / cache).glob("*/*")}

    ours = files_written("ours", "", "2")
    theirs = files_written("theirs", other_setup, other_argument)
    assert ours
    assert theirs
    assert not ours & theirs
