"""The commands that the README and the tutorial show, run in order as a reader would run them."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = ("README.md", "docs/tutorial.md")
SETUP = re.compile(r"(git|cd|make|pip|source|\.|python3? -m (venv|pip)) ")  # CI itself is a run of these
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def steps(markdown):
    """Yield each Python block whole, and each shell command, as words to run."""
    for language, block in re.findall(r"^```(sh|python)\n(.*?)^```", markdown, re.MULTILINE | re.DOTALL):
        if language == "python":
            yield ["python", "-c", block]
            continue
        for line in block.replace("\\\n", " ").splitlines():
            if (words := shlex.split(line, comments=True)) and not SETUP.match(line):
                yield words


@contextmanager
def virtual_board(folder, model, board):
    command = ["alnhdl", "virtual-board", model, "--board", board]
    with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGTERM)


def run(folder, words):
    done = subprocess.run(words, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, f"{shlex.join(words)}\n{done.stderr[-2000:]}"


def follow(markdown, folder):
    shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True)
    board, commands = "icebreaker", list(steps(markdown))
    assert commands
    for words in commands:
        board = words[words.index("--board") + 1] if "--board" in words else board
        if "--port" in words:
            with virtual_board(folder, words[2], board) as port:
                words[words.index("--port") + 1] = port
                run(folder, words)
        elif words[1:2] != ["virtual-board"]:
            run(folder, words + ["--dry-run"] * (words[1:2] == ["flash"]))


@pytest.mark.parametrize("page", PAGES)
def test_the_page_runs_as_shown(tmp_path, page):
    follow((ROOT / page).read_text("utf-8"), tmp_path)


def test_a_wrong_command_is_noticed(tmp_path):
    with pytest.raises(AssertionError, match="No such option"):
        follow("```sh\nmake demo\nalnhdl --fast\n```\n", tmp_path)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
