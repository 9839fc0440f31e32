"""Requests and replies over a line that may drop and damage bytes."""

import errno
import secrets
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from alnhdl.errors import CheckFailed, InputError
from alnhdl.gateware import protocol
from alnhdl.gateware.protocol import FLAG, SEQUENCES, WINDOW, Op

POLL_SECONDS = 0.02  # the port's own timeout
_SHORTEST_WAIT, _LONGEST_WAIT = 0.05, 1.0  # seconds of silence before the host speaks again
_LONGEST_FRAME = 2048


class LinkError(CheckFailed):
    """The board does not answer as it should."""


class Request(NamedTuple):
    op: Op
    payload: bytes = b""
    count: int = 0  # type: ignore[assignment]  # of a request that has no payload


def open_port(name: str, baud: int, timeout: float) -> Any:
    import serial
    from serial.tools.list_ports import comports

    try:
        return serial.Serial(name, baud, timeout=POLL_SECONDS, write_timeout=timeout, exclusive=True)
    except (OSError, ValueError) as error:
        number = getattr(error, "errno", None)
        if number == errno.EACCES:
            reason = "permission denied; on Linux, join the group that owns it (often dialout)"
        elif number == errno.EAGAIN:
            reason = "another program is using it"
        elif number == errno.ENOENT:
            reason = f"there is no such port (found: {', '.join(p.device for p in comports()) or 'none'})"
        else:
            reason = f"it is no serial port at {baud} baud ({error})"
        raise InputError(f"cannot open --port {name}: {reason}") from error


class Transport:
    """Go-back-N over `port`, which reads and writes as a pyserial port does.

    The board carries out only the request that is next in sequence, and repeats its reply if the request
    comes again. Replies are accepted only in order, so each belongs to its request.
    """

    def __init__(self, port: Any, name: str, timeout: float) -> None:
        self.port, self.name, self.timeout = port, name, timeout
        self.resent = 0
        self._sequence, self._nonce, self._unread = 0, secrets.randbits(8), b""
        self._stirred = 0.0  # when the last byte came, good or bad
        self._pace = 0.0  # the longest of the recent gaps between replies

    def connect(self) -> bytes:
        """End whatever the board was doing, reset its core, and return its greeting."""
        deadline, wait = time.monotonic() + self.timeout, 2 * self._wait()
        while time.monotonic() < deadline:
            sequence = secrets.randbelow(SEQUENCES)
            hello = self._send(self._marked(Op.HELLO << 4 | sequence))
            self._stirred = time.monotonic()
            while time.monotonic() < min(self._stirred + wait, deadline):
                for body in self._receive():  # what is left from an earlier host or attempt comes first
                    if body and body[:2] == hello and body[2:]:
                        self._sequence = sequence + 1
                        return body[2:]
            wait = min(1.1 * wait, _LONGEST_WAIT)
        raise LinkError(
            f"no alnhdl board answered on {self.name} in {self.timeout:g} seconds; check that it is flashed "
            "and that this is its serial port (a board may have two)"
        )

    def exchange(self, requests: Iterable[Request]) -> Iterator[tuple[Request, bytes]]:
        """Have each request carried out exactly once, and yield it with its reply's data."""
        requests = iter(requests)
        waiting: deque[tuple[Request, bytes]] = deque()  # not yet answered, each with its body
        on_line: deque[bytes] = deque()  # the first two bytes of all that may still get a reply
        sent = 0  # how many of `waiting` have gone out since the last step back
        progressed = heard = time.monotonic()
        wait = self._wait()
        while True:
            while len(waiting) < WINDOW and (request := next(requests, None)):
                waiting.append((request, self._body(request)))
            if not waiting:
                return
            if sent and waiting[0][1][:2] not in on_line:
                self.resent, sent = self.resent + sent, 0
            while sent < len(waiting) and len(on_line) < WINDOW:
                on_line.append(self._send(waiting[sent][1]))
                sent += 1
            for body in self._receive():
                if body == b"" and waiting and waiting[0][0].op == Op.REPLAY:  # flags, while the board works
                    progressed = heard = time.monotonic()
                if not body or body[:2] not in on_line:
                    continue
                while on_line.popleft() != body[:2]:
                    pass  # replies come in order, so those before this one are lost
                if waiting and body[:2] == waiting[0][1][:2]:
                    self._pace = max(time.monotonic() - heard, 0.9 * self._pace)
                    yield waiting.popleft()[0], body[2:]
                    sent, progressed = max(sent - 1, 0), time.monotonic()
                heard, wait = time.monotonic(), self._wait()
            if time.monotonic() - progressed > self.timeout:
                raise LinkError(
                    f"the board on {self.name} gave no good answer for {self.timeout:g} seconds: "
                    "it was reset or unplugged, or the line is too noisy"
                )
            if time.monotonic() - heard > wait:  # the board may only be slow, so ask rather than repeat
                on_line.append(self._send(self._marked(Op.PING << 4)))
                heard, wait = time.monotonic(), min(1.5 * wait, _LONGEST_WAIT)

    def _body(self, request: Request) -> bytes:
        header = request.op << 4 | self._sequence % SEQUENCES
        self._sequence += 1
        return bytes([header, len(request.payload) or request.count]) + request.payload

    def _marked(self, header: int) -> bytes:
        """Return a body whose count, which the reply repeats, tells it from the last few."""
        self._nonce += 1
        return bytes([header, self._nonce % 256])

    def _wait(self) -> float:
        return min(max(2 * self._pace, _SHORTEST_WAIT), _LONGEST_WAIT)

    def _send(self, body: bytes) -> bytes:
        try:
            self.port.write(protocol.framed(body))
        except OSError as error:
            raise LinkError(f"cannot write to the board on {self.name}: {error}") from error
        return body[:2]

    def _receive(self) -> list[bytes | None]:
        """Return the bodies that have come: None for a damaged one, and empty between two flags."""
        try:
            news = self.port.read(max(self.port.in_waiting, 1))
        except OSError as error:
            raise LinkError(f"lost the board on {self.name}: {error}") from error
        if news:
            self._stirred = time.monotonic()
        *frames, rest = (self._unread + news).split(bytes([FLAG]))
        self._unread = rest[-_LONGEST_FRAME:]
        return [frame and protocol.unframed(frame) for frame in frames]
