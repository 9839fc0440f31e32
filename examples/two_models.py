"""Two models in one Amaranth design: a WiSARD and an ALN watch one stream of pixels, and check each other.

Usage: python examples/two_models.py [FILE.v]
"""

import sys
from pathlib import Path

import numpy as np
from amaranth import Module
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import alnhdl
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.cores import build_core
from alnhdl.gateware.verilog import top_to_verilog


class SecondOpinion(wiring.Component):
    """Takes a pixel a clock. Gives the first model's digit, and whether the second agrees."""

    pixels: In(stream.Signature(8))
    verdicts: Out(stream.Signature(data.StructLayout({"digit": 4, "agreed": 1})))

    def __init__(self, *models):
        self.cores = [build_core(model, CoreOptions(input_beat=1)) for model in models]
        super().__init__()

    def elaborate(self, platform):
        m, pixels, verdicts = Module(), self.pixels, self.verdicts
        m.submodules.first, m.submodules.second = first, second = self.cores
        m.d.comb += [
            pixels.ready.eq(first.i.ready & second.i.ready),
            verdicts.valid.eq(first.o.valid & second.o.valid),
            verdicts.payload.digit.eq(first.o.payload.data),
            verdicts.payload.agreed.eq(first.o.payload.data == second.o.payload.data),
        ]
        for core in self.cores:  # a word moves for both cores, or for neither
            m.d.comb += [
                core.i.payload.data.eq(pixels.payload),
                core.i.valid.eq(pixels.valid & pixels.ready),
                core.o.ready.eq(verdicts.valid & verdicts.ready),
            ]
        return m


def simulate(design, images):
    verdicts = []

    async def camera(context):
        context.set(design.pixels.valid, 1)
        for pixel in images.ravel().tolist():
            context.set(design.pixels.payload, pixel)
            await context.tick().until(design.pixels.ready)
        context.set(design.pixels.valid, 0)

    async def reader(context):
        context.set(design.verdicts.ready, 1)
        for _ in images:
            (verdict,) = await context.tick().sample(design.verdicts.payload).until(design.verdicts.valid)
            verdicts.append((verdict.digit, verdict.agreed))

    simulator = Simulator(design)
    simulator.add_clock(1e-8)
    simulator.add_testbench(camera)
    simulator.add_testbench(reader)
    simulator.run()
    return np.array(verdicts).T


digits = load_digits()
train_x, test_x, train_y, test_y = train_test_split(
    digits.images.astype(np.uint8), digits.target, test_size=40, random_state=0
)
estimators = alnhdl.WisardClassifier(nodes=40), alnhdl.ALNClassifier(gates=300)
models = [each.set_params(effort="quick", random_state=0).fit(train_x, train_y).model_ for each in estimators]

digit, agreed = simulate(SecondOpinion(*models), test_x)
first, second = (model.predict(test_x) for model in models)
assert np.array_equal(digit, first) and np.array_equal(agreed, first == second)
print(f"The gateware equals both models on {len(test_x)} digits.")
print(f"They agree on {agreed.sum()}, and are right on {np.sum((digit == test_y) & agreed)} of those.")

if sys.argv[1:]:
    design = SecondOpinion(*models)
    ports = {"_".join(path): (value, member.flow) for path, member, value in design.signature.flatten(design)}
    ports["verdicts_payload"] = design.verdicts.payload.as_value(), Out
    Path(sys.argv[1]).write_text(top_to_verilog(design, ports, "second_opinion"))
