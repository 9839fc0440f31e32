"""Drives a sequential core in Amaranth's simulator, a feature a word."""

import numpy as np
from amaranth import ClockDomain, Module
from amaranth.sim import Simulator


class Bench:
    def __init__(self, core, ctx, domain):
        self.core, self.ctx, self.domain, self.rng = core, ctx, domain, np.random.default_rng(0)

    async def send(self, row, layout, label=0, learn=0, idle=0.0):
        """Send a row, with junk wherever the core must not look, and return the cycles that it took."""
        ctx, port, cycles = self.ctx, self.core.i, 0
        taken = [
            (int(code), field.width) for code, field in zip(row, layout.fields, strict=True) if field.width
        ]
        for index, (code, width) in enumerate(taken):
            while self.rng.random() < idle:
                await ctx.tick()
            ctx.set(port.payload.data, code % (1 << width) | int(self.rng.integers(1 << 16)) << width)
            if self.core.learns:
                last = index == len(taken) - 1
                ctx.set(port.payload.label, label if last else ~label)
                ctx.set(port.payload.learn, learn if last else 1 - learn)
            ctx.set(port.valid, 1)
            cycles += await self._wait_for(port.ready)
            ctx.set(port.valid, 0)
        return cycles

    async def answer(self, row, layout=None, label=0, learn=0, idle=0.0):
        """Return the payload that answers a row, and check the core's stated timing on the way."""
        cycles = await self.send(row, layout or self.core.model.layout, label, learn, idle)
        self.latency = await self._wait_for(self.core.o.valid)
        self.cycles = cycles + self.latency
        while self.rng.random() < idle:
            await self.ctx.tick()
        payload = self.ctx.get(self.core.o.payload)
        assert self.ctx.get(self.core.o.valid)
        self.ctx.set(self.core.o.ready, 1)
        await self.ctx.tick()
        self.ctx.set(self.core.o.ready, 0)
        return payload

    async def answers(self, codes, layout=None, idle=0.2):
        return [(await self.answer(row, layout, idle=idle)).data for row in codes]

    async def access(self, addresses, image=None):
        ctx, state, found = self.ctx, self.core.state, bytearray()
        ctx.set(state.valid, 1)
        ctx.set(state.write, image is not None)
        for address in addresses:
            ctx.set(state.address, address)
            ctx.set(state.write_data, image[address] if image else 0)
            found += bytes(await ctx.tick().sample(state.read_data).until(state.ready))
        ctx.set(state.valid, 0)
        return bytes(found)

    async def load(self, model):
        """Write the bytes in which the model's image differs from that of the core's own model."""
        old, new = (self.core.image(each, self.core.capacity) for each in (self.core.model, model))
        await self.access([at for at in range(len(new)) if old[at] != new[at]], new)

    async def reset(self):
        self.ctx.set(self.domain.rst, 1)
        await self.ctx.tick()
        self.ctx.set(self.domain.rst, 0)

    async def _wait_for(self, signal):
        for cycles in range(1, 4 * self.core.cycles_per_sample + 5000):
            if (await self.ctx.tick().sample(signal))[-1]:
                return cycles
        raise AssertionError(f"{signal.name} never rose")


def run(core, script):
    """Return the result of `await script(bench)`."""
    m, results = Module(), []
    m.domains.sync = domain = ClockDomain()
    m.submodules.core = core

    async def testbench(ctx):
        results.append(await script(Bench(core, ctx, domain)))

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(testbench)
    simulator.run()
    return results[0]
