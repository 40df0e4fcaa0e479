"""The `cli` fixture: commands as a shell sees them, run in an empty folder."""

import sys
from typing import NamedTuple

import pytest

from fedtempo.cli.app import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["fedtempo", *arguments])
        with pytest.raises(SystemExit) as caught:
            main()
        return Ran(caught.value.code, *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return call
