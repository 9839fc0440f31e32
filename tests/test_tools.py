"""Running programs, and the cache of what they make."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from flow_helpers import ALNHDL, fake_program, workplace  # noqa: F401
from random_models import random_model

from alnhdl.errors import InputError
from alnhdl.tools import cache
from alnhdl.tools.cache import cache_folder, cached
from alnhdl.tools.running import ToolFailed, ToolTimedOut, run_program, run_yosys

pytestmark = pytest.mark.usefixtures("workplace")


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_a_program_is_stopped_at_its_time_limit(tmp_path):
    program = "import os, time; print(os.getpid(), flush=True); time.sleep(60)"
    with pytest.raises(ToolTimedOut, match="sleeper did not finish in 1 seconds") as late:
        run_program("sleeper", [sys.executable, "-S", "-c", program], tmp_path, seconds=1)
    assert not is_running(int(late.value.output))


def test_a_yosys_error_is_reported_even_after_abc_has_run(tmp_path):
    (tmp_path / "a.v").write_text("module a(input [3:0] x, output y); assign y = ^x; endmodule")
    with pytest.raises(ToolFailed, match="no_such_command"):
        run_yosys("read_verilog a.v; techmap; abc -lut 4; no_such_command", tmp_path)


def test_two_builds_at_once_do_the_work_once():
    builds = []

    def build(folder):
        builds.append(folder)
        time.sleep(0.2)
        (folder / "product").write_text("whole")

    with ThreadPoolExecutor(2) as pool:
        products = list(pool.map(lambda _: (cached(["a"], build) / "product").read_text(), range(2)))
    assert products == ["whole", "whole"] and len(builds) == 1
    assert cached(["b"], build) != cached(["a"], build)


def test_an_interrupted_build_leaves_no_entry():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached(["a"], interrupted)
    assert [path.name for path in cached(["a"], lambda folder: (folder / "new").touch()).iterdir()] == ["new"]


def test_the_entries_used_longest_ago_are_dropped(monkeypatch):
    monkeypatch.setattr(cache, "KEPT_ENTRIES", 2)
    first, second = (cached([key], lambda _: None) for key in "ab")
    os.utime(second, (0, 0))
    third = cached(["c"], lambda _: None)
    assert {path for path in cache_folder().iterdir() if path.is_dir()} == {first, third}


def test_an_unusable_cache_is_named():
    cache_folder().touch()
    with pytest.raises(InputError, match="ALNHDL_CACHE_DIR"):
        cached(["a"], lambda _: None)


def test_ctrl_c_ends_the_tool_and_leaves_nothing(workplace):  # noqa: F811
    random_model(1).save("m.aln")
    fake_program(workplace / "bin", "yosys", 'echo $$ > "$NOTE.new"; mv "$NOTE.new" "$NOTE"; exec sleep 600')
    (temporary := workplace / "tmp").mkdir()
    note, path = workplace / "pid", f"{workplace / 'bin'}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "NOTE": str(note), "TMPDIR": str(temporary)}
    command = [*ALNHDL, "synth", "m.aln", "--target", "ice40", "--native"]
    with subprocess.Popen(
        command, env=env, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as synth:
        while not note.exists() and synth.poll() is None:
            time.sleep(0.05)
        synth.send_signal(signal.SIGINT)
        assert synth.wait(30) == 130
    assert not is_running(int(note.read_text()))
    assert not [*temporary.iterdir(), *cache_folder().glob("*/")]
