"""The virtual board's compiled simulator against Amaranth's own."""

import operator
import random

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.back import rtlil
from amaranth.lib.memory import Memory
from amaranth.sim import Simulator

from alnhdl.sim.compiled import Machine

BINARY = ("add", "sub", "mul", "and_", "or_", "xor", "eq", "ne", "lt", "le", "gt", "ge")


def test_every_operation_equals_amaranths():
    m, rng = Module(), random.Random(0)
    inputs = {"a": Signal(5), "b": Signal(signed(7)), "c": Signal(3), "wide": Signal(200)}
    a, b, c, wide = inputs.values()
    values = [getattr(operator, name)(x, y) for name in BINARY for x, y in ((a, c), (b, a))]
    values += [~a, -b, a << c, a >> c, b >> c, a.any(), c.all(), a.xor(), wide.xor(), Mux(c, a, b), wide + a]
    values += [
        wide[3:14],
        wide[129:],
        wide.bit_select(Cat(a, c), 9),
        a.bit_select(c, 2),
        a.matches("1--0-", 3),
    ]
    m.submodules.memory = memory = Memory(shape=11, depth=8, init=[5, 1000, 3])
    writes = memory.write_port(), memory.write_port()
    reads = memory.read_port(), memory.read_port(transparent_for=writes), memory.read_port(domain="comb")
    m.d.comb += [writes[0].addr.eq(c), writes[1].addr.eq(~c), *(port.addr.eq(a) for port in reads)]
    for place, port in enumerate(writes):
        m.d.comb += [port.data.eq(wide[20 * place :]), port.en.eq(b[place])]
    left, right = Signal(4, init=3), Signal(4, init=9)
    m.d.sync += [left.eq(right), right.eq(left)]
    values += [left, *(port.data for port in reads)]
    outputs = {f"o{index}": Signal(len(value)) for index, value in enumerate(values)} | {"call": Signal()}
    m.d.sync += [output.eq(value) for output, value in zip(outputs.values(), [*values, 1], strict=True)]
    for name, signal in (inputs | outputs).items():
        signal.name = name
    machine = Machine(rtlil.convert(m, ports=[*inputs.values(), *outputs.values()]), until="call")

    async def compare(context):
        for cycle in range(300):
            for name, signal in inputs.items():
                machine.set(name, value := rng.getrandbits(len(signal)))
                context.set(signal.as_unsigned(), value)
            machine.run()
            await context.tick()
            compiled = [int(machine.get(name), 2) for name in outputs]
            assert not cycle or compiled == list(map(context.get, outputs.values()))  # reads start undefined

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(compare)
    simulator.run()
