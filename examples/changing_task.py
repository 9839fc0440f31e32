"""A board that starts blank, learns a task, and follows when the task changes.

python examples/changing_task.py                    on a simulated board
python examples/changing_task.py --save tree.aln    write the model to flash with --arch adaptive
python examples/changing_task.py --port PORT        on the board that holds it
"""

import argparse

import numpy as np

import alnhdl
from alnhdl.gateware.core import CoreOptions
from alnhdl.sim.virtual_board import VirtualPort, virtual_design

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--port")
parser.add_argument("--save")
arguments = parser.parse_args()

rows = np.arange(64)[:, None] >> np.arange(6) & 1
TASKS = {
    "two bits select one of four": rows[np.arange(64), 2 + rows[:, 0] + 2 * rows[:, 1]],
    "the same, in reverse order": rows[np.arange(64), 5 - rows[:, 0] - 2 * rows[:, 1]],
    "most of the last five bits": (rows[:, 1:].sum(1) >= 3).astype(int),
}

# No epochs: this only fixes the inputs and wires a tree to them at random.
tree = alnhdl.ALNClassifier(trainer="adaptive", gates=511, epochs=0, random_state=0)
model = tree.fit(rows, rows[:, 0]).model_
if arguments.save:
    model.save(arguments.save)
    raise SystemExit

rng = np.random.default_rng(0)
port = arguments.port or VirtualPort(virtual_design(model, CoreOptions(arch="adaptive", blank=True)))
with alnhdl.SerialBoard(port) as board:
    board.load(model, blank=True)
    for task, targets in TASKS.items():
        # Each answer comes before its row is learned, so these figures show the board catching up.
        lessons = rng.integers(64, size=(6, 250))
        right = [np.mean(board.learn(rows[lesson], targets[lesson]) == targets[lesson]) for lesson in lessons]
        learned = board.read_model()
        assert np.array_equal(board.predict(rows), learned.predict(rows))
        progress = " ".join(f"{share:4.0%}" for share in right)
        print(f"{task:28} {progress}   now {np.mean(learned.predict(rows) == targets):.0%}")
