"""What the tests of simulation and the FPGA flow share."""

import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from alnhdl.cli.main import cli

ALNHDL = [sys.executable, "-m", "alnhdl"]


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """An empty cache, and a working folder whose name a careless tool would trip over."""
    folder = tmp_path / "größe und 'Maß'"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("ALNHDL_CACHE_DIR", str(folder / "the cache"))
    return folder


def alnhdl(*arguments, status=0):
    result = CliRunner().invoke(cli, [str(word) for word in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def alnhdl_json(*arguments):
    return json.loads(alnhdl(*arguments, "--json").stdout)


def rows_for(model, count, seed=0):
    return model.layout.random_codes(count, np.random.default_rng(seed))


def fake_program(folder, name, body):
    """Put a shell script of this name in `folder`."""
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{body}\n")
    (folder / name).chmod(0o755)


def run(*command, **settings):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
