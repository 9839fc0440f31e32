"""Runs a mapped netlist in Python, on all rows at once: bit r of a wire's value is its value for row r."""

from alnhdl.model.encoding import noise_words
from alnhdl.netlist.cells import FALSE, TRUE, Lut, input_net
from alnhdl.netlist.truth import look_up, mux


def run_netlist(netlist, words):
    """Return the output word for each input word."""
    wires = {FALSE: 0, TRUE: -1}
    for bit in range(max(words).bit_length() + 200):
        wires[input_net(bit)] = sum((word >> bit & 1) << row for row, word in enumerate(words))

    def tables(lut):
        return [look_up(table, *(wires[pin] for pin in lut.pins)) for table in lut.tables]

    for cell in netlist.cells:
        if isinstance(cell, Lut):
            wires.update(zip(cell.outputs, tables(cell), strict=True))
            continue
        carry = wires[cell.carry_in]
        for stage in cell.stages:
            propagate, second = tables(stage.lut)
            wires.update(dict.fromkeys(stage.lut.outputs, second))
            wires[stage.sum] = propagate ^ carry
            carry = mux(propagate, second if stage.bypass is None else wires[stage.bypass], carry)
            wires[stage.carry] = carry
    outputs = [wires[output] for output in netlist.outputs]
    return [sum((wire >> row & 1) << at for at, wire in enumerate(outputs)) for row in range(len(words))]


def input_words(model, codes):
    """Return each row as the core's input word, with the noise register above it."""
    layout, noise = model.layout, noise_words(len(codes)).tolist()
    fields = list(zip(layout.fields, layout.offsets, strict=False))
    return [
        sum(code % (1 << field.width) << offset for code, (field, offset) in zip(row, fields, strict=True))
        | (state ^ noise[0]) << layout.width
        for row, state in zip(codes.tolist(), noise, strict=True)
    ]
