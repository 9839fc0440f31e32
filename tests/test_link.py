"""The board design against the host, through the UART pins."""

from functools import cache

import numpy as np
import pytest
from amaranth.sim import Simulator
from hypothesis import given
from hypothesis import strategies as st
from random_models import PLAIN_TESTS, random_model
from virtual_boards import BadCable, Unplugged, port_of

from alnhdl.errors import CheckFailed, InputError
from alnhdl.gateware import protocol
from alnhdl.gateware.board_design import BoardDesign
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.protocol import FLAG, Op, framed, unframed
from alnhdl.host import LinkError, SerialBoard
from alnhdl.host.transport import Request, Transport
from alnhdl.model import Encoder, Labels, Layout, Model, Number, Test, Votes, replace
from alnhdl.netlist.family import family_named
from alnhdl.sim.virtual_board import VirtualPort

SHAPES = {"parallel": "tables", "banked": "tables", "lazy": "trees"}
WIDE = Layout(tuple(Number(f"x{index}", 11, -1024, 1023, signed=True) for index in range(70)))  # three frames


def rows(model, count=40, seed=0):
    return model.layout.random_codes(count, np.random.default_rng(seed))


@cache
def board_for(arch):
    """The models read noise bits, so one row fed twice would change all the answers after it."""
    model = random_model(1, SHAPES[arch], "multilabel", layout=WIDE)
    assert model.encoder.noisy
    return model, port_of(model, arch)


def connect(arch):
    model, port = board_for(arch)
    if arch != "parallel":
        SerialBoard(port).load(model)
    return SerialBoard(port, model), port


@given(
    st.binary(min_size=2, max_size=60) | st.lists(st.sampled_from(b"\x7e\x7d\x5e\x5d"), min_size=2).map(bytes)
)
def test_a_frame_round_trips_and_shows_damage(body):
    line = framed(body)[1:-1]
    assert FLAG not in line and unframed(line) == body
    assert unframed(line[:-1]) is None and unframed(bytes([line[0] ^ 1]) + line[1:]) is None


@pytest.mark.parametrize("error", [-0.03, 0.03])
def test_a_round_trip_at_the_pins_with_the_baud_rate_off(error):
    model, divisor = random_model(2, nodes=6), 13
    design, codes, bit_time = (
        BoardDesign(model, CoreOptions(), divisor),
        rows(model, 1),
        divisor * (1 + error) * 1e-6,
    )
    row = b"".join(
        (int(c) % 65536).to_bytes(2, "little")
        for c, f in zip(codes[0], model.layout.fields, strict=True)
        if f.width
    )
    heard = bytearray()

    async def talk(context):
        for byte in framed(bytes([Op.HELLO << 4 | 6, 0])) + framed(bytes([Op.ASK << 4 | 7, len(row)]) + row):
            for level in (0, *(byte >> bit & 1 for bit in range(8)), 1):
                context.set(design.rx, level)
                await context.delay(bit_time)

    async def listen(context):
        while True:
            await context.negedge(design.tx)
            await context.delay(bit_time / 2)
            levels = []
            for _ in range(9):
                await context.delay(bit_time)
                levels.append(context.get(design.tx))
            assert levels.pop() == 1
            heard.append(sum(level << bit for bit, level in enumerate(levels)))

    simulator = Simulator(design)
    simulator.add_clock(1e-6)
    simulator.add_testbench(talk)
    simulator.add_testbench(listen)
    simulator.run_until(1000 * bit_time)
    hello, answer = (unframed(frame) for frame in bytes(heard).split(bytes([FLAG])) if frame)
    assert hello[2:10] == model.digest[:8]
    assert answer == bytes([Op.ASK << 4 | 7, len(row), *model.output_words(codes)])


def test_the_divider_of_a_real_board():
    model = random_model(3, nodes=6)
    board = SerialBoard(VirtualPort(BoardDesign(model, CoreOptions(), round(12e6 / protocol.BAUD))), model)
    assert board.output_words(rows(model, 10)) == model.output_words(rows(model, 10))


@pytest.mark.parametrize("arch", SHAPES)
def test_answers_are_exact_on_a_clean_line_and_a_bad_one(arch):
    board, port = connect(arch)
    codes = rows(board.model)
    assert board.output_words(codes) == board.model.output_words(codes)
    cable = BadCable(port, spacing=150)
    board = SerialBoard(cable, board.model)
    assert board.output_words(codes) == board.model.output_words(codes)
    assert cable.faults > 40 and board.resent > 20


@pytest.mark.parametrize("arch", ["banked", "lazy"])
def test_a_second_model_is_loaded_over_a_bad_line(arch):
    board, port = connect(arch)
    first, second = board.model, random_model(2, SHAPES[arch], "multilabel", layout=WIDE, nodes=20)
    SerialBoard(BadCable(port, spacing=1000)).load(second)
    assert SerialBoard(port, second).output_words(rows(second)) == second.output_words(rows(second))
    with pytest.raises(CheckFailed, match=f"holds model {second.digest[:8].hex()}"):
        SerialBoard(port, first)
    with pytest.raises(CheckFailed, match="another model than when it was opened"):
        board.output_words(rows(first))


def test_a_model_that_does_not_fit_is_refused_and_the_old_one_stays():
    board, _ = connect("banked")
    model = board.model
    for other, reason in [
        (random_model(1, "tables", "multilabel"), "input columns"),
        (random_model(1, "trees", "multilabel", layout=WIDE), "another kind"),
        (random_model(2, "tables", "multilabel", layout=WIDE, nodes=2000), "the core holds"),
    ]:
        with pytest.raises(InputError, match=reason):
            board.load(other)
    assert board.output_words(rows(model, 3)) == model.output_words(rows(model, 3))
    with pytest.raises(InputError, match="fixed in logic"):
        connect("parallel")[0].load(model)
    with pytest.raises(InputError, match="does not learn"):
        board.read_model()


def test_a_load_that_is_cut_short_passes_for_no_model():
    board, port = connect("banked")
    with pytest.raises(LinkError, match="unplugged"):
        SerialBoard(Unplugged(port, 1000)).load(board.model)
    with pytest.raises(CheckFailed, match="no whole model"):
        SerialBoard(port, board.model)


@given(st.integers(20, 1500), st.binary(max_size=200))
def test_a_new_host_finds_the_board_in_order(cut, junk):
    board, port = connect("parallel")
    with pytest.raises(LinkError):
        SerialBoard(Unplugged(port, cut), board.model).output_words(rows(board.model, 30, seed=1))
    port.write(junk)
    codes = rows(board.model, 5)
    assert SerialBoard(port, board.model).output_words(codes) == board.model.output_words(codes)


def test_a_short_row_a_flood_and_an_empty_frame_do_no_harm():
    board, port = connect("parallel")
    line = Transport(port, "port", timeout=0.3)
    line.connect()
    with pytest.raises(LinkError, match="no good answer"):
        list(line.exchange([Request(Op.ASK, b"short")]))
    port.write(b"".join(framed(bytes([Op.FEED << 4 | n % 16, 1, 0])) for n in range(40)))
    codes = rows(board.model, 20)
    assert board.output_words(codes) == board.model.output_words(codes)

    write = port.write
    cable = BadCable(port, spacing=float("inf"))
    cable.write = lambda data: write(data + framed(b""))
    assert SerialBoard(cable, board.model).output_words(codes) == board.model.output_words(codes)


def test_a_hopeless_line_gives_an_error_and_no_answer():
    board, port = connect("parallel")
    cable = BadCable(port, spacing=float("inf"))
    with pytest.raises(LinkError, match="no alnhdl board answered"):
        SerialBoard(BadCable(port, spacing=2), board.model, timeout=0.3)
    board = SerialBoard(cable, board.model)
    board._line.timeout, cable.spacing = 0.3, 6
    with pytest.raises(LinkError):
        board.output_words(rows(board.model))


def test_rows_are_sent_without_waiting_for_replies():
    board, port = connect("parallel")
    cable, events = BadCable(port, spacing=float("inf")), []
    cable.write = lambda data: (events.append("w"), port.write(data))
    cable.read = lambda size: (events.append("r"), port.read(size))[1]
    SerialBoard(cable, board.model).output_words(rows(board.model, 5))
    assert "w" * protocol.WINDOW in "".join(events)


def test_answers_of_many_bytes():
    labels, layout = 300, Layout((Number("x", 9, 0, 511),))
    everything = np.arange(labels)
    votes = Votes(everything + 1, everything, np.ones(labels), np.zeros(labels))
    encoder = Encoder([Test.AT_LEAST] * labels, [0] * labels, everything + 1)
    model = Model(
        "wisard",
        "multilabel",
        layout,
        encoder,
        (),
        votes,
        Labels(np.ones(labels)),
        tuple(map(str, everything)),
    )
    values = np.array([[0], [7], [126], [299], [511]])
    assert np.array_equal(SerialBoard(port_of(model), model).predict(values), model.predict(values))


def test_the_link_beside_a_core_that_leaves_one_block_ram():
    model = random_model(1, nodes=900, pins=4, tests=PLAIN_TESTS)
    design = BoardDesign(model, CoreOptions("banked", family_named("ice40")), 1)
    assert design.link._spare_block_ram
    changed = replace(model, scorer=replace(model.scorer, bias=model.scorer.bias[::-1]))
    board = SerialBoard(VirtualPort(design), model)
    board.load(changed)
    assert board.output_words(rows(model, 5)) == changed.output_words(rows(model, 5))


@pytest.mark.parametrize(("arch", "family"), [("parallel", "ice40"), ("adaptive", "ecp5"), ("lazy", "gowin")])
def test_a_virtual_board_needs_no_vendor_cells(arch, family):
    model = random_model(1, "trees", nodes=40, tests=PLAIN_TESTS)  # votes enough for carry chains
    board = SerialBoard(port_of(model, arch, family=family_named(family)), model)
    assert board.output_words(rows(model, 10)) == model.output_words(rows(model, 10))
