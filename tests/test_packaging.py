"""The wheel and the source archive, and the product installed from them outside the checkout."""

import json
import shutil
import site
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from flow_helpers import run
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parent.parent


def build(builder, source, folder):
    return Path(next(builder(str(source)).build(directory=str(folder), versions=["standard"])))


def test_the_benches_and_boards_ship_once_inside_the_package(tmp_path):
    wheel = build(WheelBuilder, ROOT, tmp_path)
    names = zipfile.ZipFile(wheel).namelist()
    assert wheel.name.endswith("py3-none-any.whl") and len(names) == len(set(names))
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"alnhdl"}
    assert {"alnhdl/sim/cocotb_bench.py", "alnhdl/sim/waves.v", "alnhdl/boards/icestick.toml"} <= set(names)

    with tarfile.open(build(SdistBuilder, ROOT, tmp_path)) as archive:
        benches = [name.partition("/")[2] for name in archive.getnames() if name.endswith("/cocotb_bench.py")]
        archive.extractall(tmp_path / "source", filter="data")
    assert benches == ["sim/cocotb_bench.py"]
    rebuilt = build(WheelBuilder, next((tmp_path / "source").iterdir()), tmp_path / "again")
    assert sorted(zipfile.ZipFile(rebuilt).namelist()) == sorted(names)


@pytest.mark.full
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_simulates_and_builds(tmp_path, source, monkeypatch):
    if source == "wheel":
        requirement = build(WheelBuilder, ROOT, tmp_path)
    else:
        skipped = shutil.ignore_patterns(".*", "__pycache__", "build")
        copy = shutil.copytree(ROOT, tmp_path / "repository", symlinks=True, ignore=skipped)
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "."], [*author, "commit", "-m", "test"]):
            run("git", *command, cwd=copy)
        requirement = f"git+{copy.as_uri()}"
    # The new environment borrows our dependencies, but not the link to the checkout.
    home = tmp_path / "ein größerer Ordner"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    python = home / "bin" / "python"
    packages = Path(run(python, "-c", "import site; print(site.getsitepackages()[0])").strip())
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    monkeypatch.chdir(home)
    monkeypatch.setenv("ALNHDL_CACHE_DIR", str(home / "cache"))
    run(
        python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", requirement
    )
    assert str(home) in run(python, "-c", "import alnhdl.sim, alnhdl.boards as b; print(b.__file__)")

    def alnhdl(*arguments):
        return json.loads(run(home / "bin" / "alnhdl", *arguments, "--json"))

    run(python, ROOT / "examples" / "digits.py")
    alnhdl(
        "train", "digits-train.npz", "-o", "m.aln", "--target", "ice40", "--luts", 300, "--effort", "quick"
    )
    assert alnhdl("sim", "m.aln", "digits-test.npz", "--rows", 50, "--simulator", "icarus")["mismatches"] == 0
    assert Path(alnhdl("synth", "m.aln", "--board", "icestick")["bitstream"]).stat().st_size > 30_000
