"""The cocotb side of test_axi.py: it plays the packets in packets.json, under each kind of traffic."""

import json
import random
from itertools import product
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotb.utils import get_sim_time
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource


def pauses(share, seed):
    rng = random.Random(seed)
    while True:
        yield rng.random() < share


@cocotb.test()
async def play(dut):
    packets, results = json.loads(Path("packets.json").read_text()), []
    dut.rst.value = 1
    Clock(dut.clk, 10, unit="ns").start(start_high=False)
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.clk, dut.rst, byte_lanes=1)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.clk, dut.rst, byte_lanes=1)
    for idle, stall in product((0, 0.6), repeat=2):
        source.set_pause_generator(pauses(idle, 1))
        sink.set_pause_generator(pauses(stall, 2))
        dut.rst.value = 1
        await ClockCycles(dut.clk, 2)
        dut.rst.value = 0
        await RisingEdge(dut.clk)
        start = get_sim_time("ns")
        for words, users in packets:
            await source.send(AxiStreamFrame(words, tuser=users))
        frames = [await with_timeout(sink.recv(compact=False), 1, "ms") for _ in packets]
        cycles = (get_sim_time("ns") - start) / 10
        results.append({"cycles": cycles, "packets": [[list(frame.tdata), frame.tuser] for frame in frames]})
    Path("results.json").write_text(json.dumps(results))
