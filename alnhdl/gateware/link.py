"""The board's side of the protocol: it carries out each request once, in order, and keeps its reply."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from alnhdl.gateware import protocol
from alnhdl.gateware.core import Core
from alnhdl.gateware.frames import HEADER_AT, Inbox, Outbox
from alnhdl.gateware.protocol import Op, byte_count
from alnhdl.gateware.replay import Replay


class Link(wiring.Component):
    """Drives the ports of `core`, which takes one feature a word, and of its `replay` if it has one.

    `greeting` is the first reply to HELLO. `reset` is for the core; `busy` is low when only the host can
    make anything happen. With `spare_block_ram`, all but the requests are kept in logic.
    """

    def __init__(
        self, core: Core, replay: Replay | None, greeting: bytes, divisor: int, *, spare_block_ram: bool
    ) -> None:
        self._spare_block_ram = spare_block_ram
        self._core, self._replay, self._greeting = core, replay, greeting
        self._inbox, self._outbox = Inbox(divisor), Outbox(divisor)
        self._has_state = hasattr(core, "state")
        self._reply_sizes = {Op.HELLO: len(greeting), Op.ASK: byte_count(core.model.output_width)}
        if replay:
            self._reply_sizes[Op.REPLAY] = protocol.REPLAY_REPORT.size
        longest = max(protocol.MOST_PAYLOAD, *self._reply_sizes.values())
        # The place in the request and then in the reply, the byte there, and the clocks since it moved.
        self._index = Signal(range(HEADER_AT, longest + 1), init=HEADER_AT)
        self._byte, self._age = Signal(8, reset_less=True), Signal(3)
        self._op, self._sequence = Signal(4, reset_less=True), Signal(4, reset_less=True)
        self._count = Signal(range(protocol.SLOT_BYTES), reset_less=True)
        self._offered, self._taken = Signal(), Signal()  # the handshake for each byte of a payload
        self._answer, self._answered = Signal(core.model.output_width, reset_less=True), Signal()
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1), "reset": Out(1), "busy": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m, inbox, outbox, index, byte = Module(), self._inbox, self._outbox, self._index, self._byte
        m.submodules.inbox, m.submodules.outbox = inbox, outbox
        m.d.comb += [inbox.rx.eq(self.rx), self.tx.eq(outbox.tx), self.busy.eq(inbox.pending)]
        m.d.comb += [inbox.address.eq(index), outbox.i.payload.eq(byte), self._taken.eq(1)]
        expected, fresh = Signal(range(protocol.SEQUENCES), reset_less=True), Signal(reset_less=True)
        connected = Signal()  # low from a reset, or from the arrival of a HELLO, until that is carried out
        step, restart, starting, replying = Signal(), Signal(), Signal(), Signal()
        ready = self._age[-1]
        m.d.sync += [self._age.eq(Cat(inbox.pending, self._age)), self.reset.eq(0)]
        with m.If(restart):
            m.d.sync += [index.eq(HEADER_AT), self._age.eq(0)]
        with m.Elif(step):
            m.d.sync += [index.eq(index + 1), self._age.eq(0)]

        self._feed_rows(m, starting)
        if self._has_state:
            self._access_state(m)
        working = self._is(Op.ASK) & ~self._answered
        if self._replay:
            working |= self._run_replay(m, self._replay)
        kept = self._keep_replies(m, stashing=replying & fresh)
        # A reply starts with its request's header and count.
        m.d.sync += byte.eq(Mux(replying & ~index[-1], kept, inbox.data))
        settled = self._settled(m, connected)

        with m.FSM():
            with m.State("header"), m.If(ready):
                m.d.sync += Cat(self._sequence, self._op).eq(byte)
                m.d.comb += step.eq(1)
                m.next = "count"
            with m.State("count"), m.If(ready & settled):
                is_new = self._op[3] & (self._is(Op.HELLO) | connected & (self._sequence == expected))
                m.d.sync += [self._count.eq(byte), fresh.eq(is_new), self._answered.eq(0)]
                m.d.comb += step.eq(1)
                with m.If(self._op == Op.HELLO):
                    m.d.sync += [connected.eq(1), self.reset.eq(1)]
                m.next = "payload"
            with m.State("payload"), m.If(ready):
                with m.If(~fresh | ~connected | (index[:-1] == self._count)):
                    m.next = "work"
                with m.Else():
                    m.d.comb += [self._offered.eq(1), step.eq(self._taken)]
            with m.State("work"):
                m.d.comb += restart.eq(1)
                with m.If(fresh):
                    m.d.sync += expected.eq(self._sequence + 1)
                with m.If(~connected):
                    m.d.comb += inbox.release.eq(1)
                    m.next = "header"
                with m.Elif(~fresh | ~working):
                    m.next = "flag"
                if self._replay:
                    m.d.comb += outbox.flag.eq(self._is(Op.REPLAY))
            with m.State("flag"):
                m.d.comb += outbox.flag.eq(1)
                with m.If(outbox.flagged):
                    m.next = "reply"
            with m.State("reply"):
                m.d.comb += replying.eq(1)
                with m.If(ready & self._reply_ends()):
                    m.next = "end"
                with m.Elif(ready):
                    m.d.comb += [outbox.i.valid.eq(1), step.eq(outbox.i.ready)]
            with m.State("end"):
                m.d.comb += [outbox.end.eq(1), restart.eq(1), starting.eq(self._is(Op.ASK) & fresh)]
                with m.If(outbox.ended):
                    m.d.comb += inbox.release.eq(1)
                    m.next = "header"
        with m.If(inbox.hello):
            m.d.sync += connected.eq(0)
        with m.If(self._core.o.valid):
            m.d.sync += [self._answer.eq(self._core.o.payload.data), self._answered.eq(1)]
        m.d.comb += self._core.o.ready.eq(1)
        return m

    def _is(self, op: Op) -> Value:
        return self._op[:3] == op & 7

    def _reply_ends(self) -> Value:
        sizes: dict[Op, Any] = self._reply_sizes | ({Op.READ: self._count} if self._core.learns else {})
        ends = self._index == 0
        for op, size in sizes.items():
            ends = Mux(self._is(op), self._index == size, ends)
        return ends

    def _feed_rows(self, m: Module, starting: Signal) -> None:
        """Turn a row's bytes into the core's words. A learning core's rows start with flags and a label."""
        sink, byte = self._core.i, self._byte
        lead = 1 + byte_count(len(self._answer)) if self._core.learns else 0
        size = byte_count(len(sink.payload.data))
        prefix, earlier = Signal(8 * lead, reset_less=True), Signal(8 * size - 8, reset_less=True)
        place = Signal(range(lead + size))
        m.d.comb += sink.payload.data.eq(Cat(earlier, byte))
        if self._core.learns:
            m.d.comb += [
                sink.payload.learn.eq(prefix & protocol.LEARN != 0),
                sink.payload.label.eq(prefix[8:]),
            ]
        if self._replay:
            m.d.comb += self._replay.storing.eq(prefix & protocol.STORE != 0)
        with m.If(self._offered & (self._is(Op.FEED) | self._is(Op.ASK))):
            with m.If(place == lead + size - 1):
                m.d.comb += [sink.valid.eq(1), self._taken.eq(sink.ready)]
                with m.If(sink.ready):
                    m.d.sync += place.eq(lead)
            with m.Else():
                m.d.sync += [place.eq(place + 1), earlier.eq(Cat(earlier, byte)[8:])]
                with m.If(place < lead):
                    m.d.sync += prefix.eq(Cat(prefix, byte)[8:])
        with m.If(starting | self.reset):
            m.d.sync += place.eq(0)

    def _access_state(self, m: Module) -> None:
        state = self._core.state
        m.d.comb += [state.write.eq(self._is(Op.WRITE)), state.write_data.eq(self._byte)]
        with m.If(self._offered & (self._is(Op.WRITE) | self._is(Op.READ))):
            m.d.comb += [state.valid.eq(1), self._taken.eq(state.ready)]
            with m.If(state.ready):
                m.d.sync += state.address.eq(state.address + 1)
        with m.If(self._offered & self._is(Op.REWIND) | self.reset):
            m.d.sync += state.address.eq(0)

    def _run_replay(self, m: Module, replay: Replay) -> Value:
        """Start a replay on its request's last byte, and return whether it is still running."""
        settings = Signal(8 * protocol.REPLAY_REQUEST.size, reset_less=True)
        m.d.comb += [replay.learn.eq(settings[0]), replay.epochs.eq(settings[8:])]
        m.d.sync += replay.start.eq(0)
        with m.If(self._offered & self._is(Op.REPLAY)):
            m.d.sync += settings.eq(Cat(settings[8:], self._byte))
            m.d.sync += replay.start.eq(self._index == protocol.REPLAY_REQUEST.size - 1)
        return replay.busy

    def _settled(self, m: Module, connected: Value) -> Value:
        """A core may go on learning after it has answered: until then, only more rows may reach it."""
        if not self._core.learns:
            return Const(1)
        left = Signal(range(self._core.cycles_per_sample + 1))
        with m.If(self._core.o.valid | (self._replay.busy & connected if self._replay else 0)):
            m.d.sync += left.eq(self._core.cycles_per_sample)
        with m.Elif(left != 0):
            m.d.sync += left.eq(left - 1)
        return (left == 0) | self._is(Op.FEED) | self._is(Op.ASK)

    def _keep_replies(self, m: Module, stashing: Value) -> Value:
        """Return the reply's byte. A repeated request gets the one that was kept for its slot."""
        index, sizes = self._index, self._reply_sizes
        longest = max(sizes[Op.ASK], protocol.MOST_READ if self._core.learns else 0)
        place = Cat(index[: ceil_log2(longest)], self._sequence[: ceil_log2(protocol.SLOTS)])
        replies = self._memory(m, [0] * (1 << len(place)), place)

        def byte_of(value: Value, size: int) -> Value:
            return value.word_select(index[: ceil_log2(size)], 8) if size > 1 else value

        first_clock = stashing & ~index[-1] & ~self._age[0] & ~self._reply_ends()
        write = _write_port(m, replies)
        m.d.comb += [
            write.data.eq(byte_of(self._answer, sizes[Op.ASK])),
            write.en.eq(first_clock & self._is(Op.ASK)),
        ]
        if replay := self._replay:
            with m.If(self._is(Op.REPLAY)):
                report = Cat(replay.cycles, Const(0, 64 - len(replay.cycles)), replay.errors)
                m.d.comb += [write.data.eq(byte_of(report, sizes[Op.REPLAY])), write.en.eq(first_clock)]
        if self._core.learns:
            with m.If(self._is(Op.READ)):
                m.d.comb += [
                    write.data.eq(self._core.state.read_data),
                    write.en.eq(self._offered & self._taken),
                ]
        return Mux(self._is(Op.HELLO), self._greet(m), replies.read_ports[0].data)

    def _greet(self, m: Module) -> Value:
        """Return the greeting's byte. Its hashes change when the core's state does."""
        greeting, size = list(self._greeting), 2 * protocol.HASH_BYTES
        fixed = self._memory(m, greeting, self._index).read_ports[0].data
        if not self._has_state:
            return fixed
        hashes = self._memory(m, greeting[:size], self._index)
        write = _write_port(m, hashes)
        m.d.comb += [write.data.eq(self._byte), write.en.eq(self._offered & self._is(Op.NAME))]
        return Mux(self._index[ceil_log2(size) :].any(), fixed, hashes.read_ports[0].data)

    def _memory(self, m: Module, content: list[int], address: Value) -> Memory:
        style = "logic" if self._spare_block_ram and len(content) < 256 else "block"
        memory = Memory(shape=8, depth=1 << ceil_log2(len(content)), init=content, attrs={"ram_style": style})
        m.submodules += memory
        m.d.comb += memory.read_port().addr.eq(address)
        return memory


def _write_port(m: Module, memory: Memory) -> Any:
    """Add a port that writes where the memory is being read."""
    read, write = memory.read_ports[0], memory.write_port()
    m.d.comb += [write.addr.eq(read.addr), read.en.eq(~write.en)]
    return write
