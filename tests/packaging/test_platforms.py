"""Running where little is allowed: with no cache folder, a full disk, or a limit on address space."""

import os
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import run

from fedtempo.studies.sweeps import portable


@pytest.fixture
def ask(tmp_path):
    """Call a compiled function in a new process. Return its answer, and how often the cache had it."""

    def call(**options):
        code = "from caller import ask; print(ask(), sum(ask.stats.cache_hits.values()))"
        ran = subprocess.run([sys.executable, "-Bc", code], cwd=tmp_path, capture_output=True, text=True, **options)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout.split()

    (tmp_path / "caller.py").write_text(
        "from fedtempo.core.compiled import entry\n@entry\ndef ask():\n    return 6 * 7\n"
    )
    return call


def test_code_runs_with_no_cache_folder_and_uses_no_shared_one(ask, tmp_path):
    blocked = tmp_path / "__pycache__"  # a file, as permissions do not stop root
    blocked.touch()
    (tmp_path / "tmp").mkdir()
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    assert ask(env=os.environ | folders | {"TMPDIR": str(tmp_path / "tmp")}) == ["42", "0"]
    assert os.listdir(tmp_path / "tmp") == []


def test_code_runs_with_no_room_for_its_cache(ask):
    assert ask(preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100, 100))) == ["42", "0"]


def test_a_damaged_cache_is_made_again(ask, tmp_path):
    ask()
    for path in tmp_path.glob("__pycache__/*.nb?"):
        path.write_bytes(path.read_bytes()[:50])
    assert [ask(), ask()] == [["42", "0"], ["42", "1"]]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_under_8_gb_of_address_space_pages_are_written_and_images_refused(tmp_path):
    def limited(*arguments):
        limit = partial(resource.setrlimit, resource.RLIMIT_AS, (8 * 10**9,) * 2)
        command = [sys.executable, "-m", "fedtempo.cli", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=limit)

    run().save(tmp_path / "first")
    assert limited("run", "first/scenario.yaml", "--out", "r", "--report").returncode == 0
    assert "window.vegaEmbed" in (tmp_path / "r" / "report.html").read_text()
    refused = limited("plot", "r", "--x", "round", "--y", "end_s", "--out", "f.svg")
    assert (refused.returncode, "ulimit -v" in refused.stderr, sorted(os.listdir(tmp_path))) == (
        2,
        True,
        ["first", "r"],
    )


def test_an_edit_is_noticed_where_ctime_is_the_time_of_creation(tmp_path):
    class OnWindows(type(Path())):
        def stat(self, **options):
            status = super().stat(**options)
            kept = {name: getattr(status, name) for name in ("st_mode", "st_size", "st_mtime_ns")}
            return SimpleNamespace(**kept, st_ctime_ns=0)

    path, digests = OnWindows(tmp_path / "own.py"), set()
    for second, text in enumerate("ab"):
        path.write_text(text)
        os.utime(path, (second, second))
        digests.add(portable._content(path))
    assert len(digests) == 2
