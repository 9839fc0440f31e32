"""The serial protocol's constants and byte formats, shared by the board and the host (docs/protocol.md)."""

import hashlib
import struct
import zlib
from enum import IntEnum

import msgspec

from alnhdl.model import Layout, Model

VERSION = 1
BAUD = 115_200

FLAG, ESCAPE, ESCAPE_BIT = 0x7E, 0x7D, 5
CRC_POLYNOMIAL, CRC_RESIDUE = 0xEDB88320, 0xDEBB20E3  # zlib's CRC-32, lowest bit first

SLOTS, SLOT_BYTES = 8, 64  # the board's buffer of requests
WINDOW = SLOTS - 1  # requests that may be unanswered; one slot is always being written
SEQUENCES = 16
MOST_PAYLOAD = SLOT_BYTES - 6  # less the header, the count and the CRC
MOST_READ = 32

HASH_BYTES = 8
NO_MODEL, BLANK = bytes(HASH_BYTES), b"\xff" * HASH_BYTES  # in place of a model's hash
LEARN, STORE = 1, 2  # the flags that start each row for an adaptive core
REPLAY_REQUEST = struct.Struct("<?H")  # learn, epochs
REPLAY_REPORT = struct.Struct("<QL")  # cycles, errors


class Op(IntEnum):
    """A request's top four bits. Without the highest it changes nothing, as four zero bytes pass the CRC."""

    PING = 1  # only reply
    HELLO = 8  # reset the core, start the sequence here, and reply with the hashes and the identity
    FEED = 9  # part of a row
    ASK = 10  # the end of a row; the reply is its answer
    NAME = 11  # set the hashes
    REWIND = 12  # go to the start of the core's image
    WRITE = 13  # the image's next bytes
    READ = 14  # reply with the image's next `count` bytes
    REPLAY = 15  # run the stored rows through the core, and reply with a report


class Identity(msgspec.Struct, frozen=True, array_like=True):
    """What is fixed in a bitstream."""

    core: str  # the core's class
    arch: str
    inputs: bytes  # `inputs_hash`
    output_width: int
    reloadable: bool
    capacity: tuple[int, ...]
    replay_rows: int


def model_hash(model: Model) -> bytes:
    return model.digest[:HASH_BYTES]


def inputs_hash(layout: Layout) -> bytes:
    """Hash what gateware sees of a layout. Names and scaling are the host's business."""
    formats = [(field.width, field.signed) for field in layout.fields if field.width]
    return hashlib.sha256(msgspec.msgpack.encode(formats)).digest()[:HASH_BYTES]


def greeting(origin: bytes, current: bytes, identity: Identity) -> bytes:
    """Return the data of the reply to HELLO. The board started from model `origin` and holds `current`."""
    return origin + current + bytes([VERSION]) + msgspec.msgpack.encode(identity)


def byte_count(bits: int) -> int:
    return -(-bits // 8)


def framed(body: bytes) -> bytes:
    """Return `body` as it goes on the line: with its CRC, escaped, and between flags."""
    body += zlib.crc32(body).to_bytes(4, "little")
    for special in (ESCAPE, FLAG):
        body = body.replace(bytes([special]), bytes([ESCAPE, special ^ 1 << ESCAPE_BIT]))
    return bytes([FLAG, *body, FLAG])


def unframed(line: bytes) -> bytes | None:
    """Return the body of the bytes between two flags, or None if they are damaged."""
    for special in (FLAG, ESCAPE):
        line = line.replace(bytes([ESCAPE, special ^ 1 << ESCAPE_BIT]), bytes([special]))
    body, crc = line[:-4], line[-4:]
    return body if len(body) >= 2 and zlib.crc32(body) == int.from_bytes(crc, "little") else None
