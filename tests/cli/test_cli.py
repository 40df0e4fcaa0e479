"""The commands, as a shell sees them."""

import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from support import after_each_round

import fedtempo
from fedtempo.learning import extra

pytest_plugins = ["commands"]


def test_runs_go_to_fresh_numbered_folders(cli):
    first, second = cli("run", "hfl-incentives"), cli("run", "hfl-incentives", "--seed", "2")
    assert (first.status, second.status) == (0, 0)
    assert "200 s" in first.out
    assert "edge-a" in first.out
    assert sorted(os.listdir("runs")) == ["hfl-incentives-001", "hfl-incentives-002"]
    assert json.loads(Path("runs/hfl-incentives-002/summary.json").read_text())["seed"] == 2


def test_json_stands_alone_on_standard_output(cli):
    ran = cli(
        "run", "fedavg-campus", "--json", "--out", "r", "--set", "protocol.rounds=2", "--set", "devices.*.count=30"
    )
    summary = json.loads(ran.out)
    assert (summary["rounds"], summary["devices"]) == (2, 30)
    assert summary == json.loads(Path("r/summary.json").read_text())


@pytest.mark.parametrize("name", ["sfl-incentives", "hfl-incentives"])
def test_solve_prints_what_a_run_decides_and_writes_nothing(cli, name):
    decisions = json.loads(cli("solve", name, "--json").out)
    assert "tility" in cli("solve", name).out
    assert os.listdir() == []
    assert decisions.items() <= fedtempo.run(name).decisions.items()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "fedavg-campus", "--set", "devices.phones.uplnk=1 Mbit/s"], "did you mean `uplink`?"),
        (["run", "fedavg-campus", "--set", "devices.phones.uplink=0 bit/s", "--out", "r"], "is zero"),
        (["run", "fedavg-campus", "--set", "oops"], "KEY=VALUE"),
        (["run", "fedavg-campus", "--set", "seed=[1"], "not valid YAML"),
        (["run", "fedavg-campus", "--seed", "-1"], "seed"),
        (["run", "fedavg-campos"], "did you mean `fedavg-campus`?"),
        (["validate", "."], "is a folder"),
        (["solve", "fedavg-campus"], "nothing to solve"),
        (["new", "no/such/folder"], "No such file"),
        (["new", ""], "needs a name"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, arguments, message):
    ran = cli(*arguments)
    assert (ran.status, ran.out, os.listdir()) == (2, "", [])
    assert message in ran.err


def test_a_taken_folder_needs_overwrite(cli):
    arguments = "run", "fedavg-campus", "--out", "r"
    assert [cli(*arguments).status, cli(*arguments).status, cli(*arguments, "--overwrite").status] == [0, 2, 0]


TRAINING = "run", "hfl-digits", "--set", "protocol.rounds=4", "--set", "learning.checkpoint_every=0 s"


@pytest.fixture
def stopped(cli, monkeypatch):
    """Like `cli`, with Ctrl-C after the third round."""

    def stop(done, total):
        if done == 3:
            raise KeyboardInterrupt

    def call(*arguments):
        with monkeypatch.context() as patch:
            after_each_round(patch, stop)
            return cli(*arguments)

    return call


def test_a_stopped_training_resumes_in_its_folder(cli, stopped):
    assert "--out runs/hfl-digits-001" in stopped(*TRAINING).err
    folder = Path("runs/hfl-digits-001")
    assert os.listdir(folder) == ["checkpoint.npz"]
    assert cli(*TRAINING, "--out", str(folder), "--seed", "5").status == 2
    assert cli(*TRAINING, "--out", str(folder), "--no-learning").status == 2
    assert cli(*TRAINING, "--out", str(folder)).status == cli(*TRAINING, "--out", "whole").status == 0
    assert (folder / "rounds.csv").read_bytes() == Path("whole/rounds.csv").read_bytes()
    assert sorted(os.listdir(folder)) == sorted(os.listdir("whole"))
    assert not (folder / "checkpoint.npz").exists()


def test_a_stopped_training_resumes_over_the_results_that_it_was_to_replace(cli, stopped):
    cli("run", "fedavg-campus", "--out", "r")
    assert "To resume" in stopped(*TRAINING, "--out", "r", "--overwrite").err
    assert cli(*TRAINING, "--out", "r", "--seed", "5").status == cli("run", "vehicles", "--out", "r").status == 2
    assert fedtempo.read("r").summary["name"] == "fedavg-campus"
    assert cli(*TRAINING, "--out", "r").status == cli(*TRAINING, "--out", "whole").status == 0
    assert json.loads(Path("r/provenance.json").read_text())["resumed_rounds"] == 3
    assert Path("r/rounds.csv").read_bytes() == Path("whole/rounds.csv").read_bytes()
    assert cli(*TRAINING, "--out", "r").status == 2


def test_a_training_does_not_resume_through_a_link(cli, stopped):
    stopped(*TRAINING, "--out", "r")
    Path("mine").write_text("mine")
    Path("r/checkpoint.npz.part").symlink_to("../mine")
    assert (cli(*TRAINING, "--out", "r").status, Path("mine").read_text()) == (2, "mine")


def test_new_copies_a_scenario_with_its_comments_and_never_overwrites(cli):
    assert cli("new", "mine", "--from", "sfl-digits").status == cli("validate", "mine.yaml").status == 0
    assert fedtempo.load("mine.yaml").name == "mine"
    assert Path("mine.yaml").read_text().startswith("# Split learning")
    assert cli("new", "mine").status == 2
    assert fedtempo.load("mine.yaml").game


def test_list_and_schema(cli):
    assert {"sfl-incentives", "hfl-incentives", "sfl-digits", "hfl-digits"} <= set(cli("list").out.split())
    assert "network" in json.loads(cli("schema").out)["properties"]


def test_a_name_is_neither_markup_nor_a_path(cli):
    ran = cli("run", "fedavg-campus", "--set", "name='../[/bold]x'")
    assert "../[/bold]x" in ran.out
    assert (os.listdir(), os.listdir("runs")) == (["runs"], ["bold-x-001"])


def test_without_torch_it_says_what_to_install(cli, monkeypatch):
    monkeypatch.setattr(extra, "find_spec", lambda _: None)
    ran = cli("run", "hfl-digits")
    assert ran.status == 2
    assert 'pip install ".[learn]"' in ran.err


def test_a_terminal_gets_a_progress_bar(cli, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "20/20" in cli("run", "fedavg-campus").err


def test_ctrl_c_is_heard_also_where_python_drops_exceptions(tmp_path):
    (tmp_path / "mine.py").write_text(
        """
import time
from fedtempo.des.selection import Selector

class Finalizer:
    def __del__(self):
        raise KeyboardInterrupt

class Interrupted(Selector):
    def choose(self, view, count):
        Finalizer()
        time.sleep(0.1)
        return [0]
"""
    )
    select = 'protocol.select={kind: "mine.py:Interrupted", count: 1}'
    command = [sys.executable, "-m", "fedtempo.cli", "run", "fedavg-campus", "--allow-code", "--set", select]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores Ctrl-C
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=heed)
    assert (ran.returncode, "Traceback" in ran.stderr, (tmp_path / "runs").exists()) == (130, False, False)


def test_a_file_that_a_users_class_leaves_open_is_written_at_the_exit(tmp_path):
    (tmp_path / "mine.py").write_text(
        """
from fedtempo.des.selection import Selector

class Diary:
    def __init__(self):
        self.lines = []

    def __del__(self, open=open):
        with open("chosen.txt", "w") as file:
            file.write("".join(self.lines))

class Noting(Selector):
    def choose(self, view, count):
        Diary.kept.lines.append("0")
        return [0]

Diary.kept = Diary()
"""
    )
    changes = ["--set", 'protocol.select={kind: "mine.py:Noting", count: 1}', "--set", "protocol.rounds=3"]
    command = [sys.executable, "-m", "fedtempo.cli", "run", "fedavg-campus", "--allow-code", *changes]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    assert (tmp_path / "chosen.txt").read_text() == "000"
