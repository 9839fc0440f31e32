"""A one-clock design as machine code, for runs of millions of cycles where there is no C++ compiler.

Yosys flattens the design to BTOR2, a list of operations on words of any width. LLVM, which comes with
numba, has the same operations, so the translation is line for line.
"""

import ctypes
from collections.abc import Sequence

from llvmlite import binding

from alnhdl.tools.cache import scratch
from alnhdl.tools.running import run_yosys

_TO_BTOR = (
    "read_rtlil design.il; hierarchy -auto-top; proc -norom; flatten; memory_collect; memory_nordff; "
    "opt_expr; opt_clean -purge; dffunmap; setundef -zero -undriven; write_btor -x design.btor"
)
_ARITHMETIC = {"add", "sub", "mul", "and", "or", "xor"}
_COMPARISONS = {"eq": "eq", "neq": "ne", "ulte": "ule", "ugte": "uge", "slte": "sle", "sgte": "sge"}
_COMPARISONS |= {name: name for name in ("ult", "ugt", "slt", "sgt")}
_SHIFTS = {"sll": "shl", "srl": "lshr", "sra": "ashr"}
_FUNCTION_LINES = 300  # LLVM's time grows faster than a function's length


class Machine:
    """Runs a design whose outputs are registers. `run` clocks it until the output `until` is high."""

    def __init__(self, rtlil: str, until: str) -> None:
        with scratch() as folder:
            (folder / "design.il").write_text(rtlil, encoding="utf-8")
            run_yosys(_TO_BTOR, folder)
            self._program = program = _Program((folder / "design.btor").read_text("utf-8").splitlines())
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        target = binding.Target.from_default_triple().create_target_machine(opt=1, jit=True)
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(program.source(until)), target)
        self._engine.finalize_object()
        self._run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._engine.get_function_address("run"))
        self._memory = (ctypes.c_char * len(program.memory)).from_buffer(program.memory)

    def run(self) -> None:
        self._run(self._memory)

    def get(self, port: str) -> str:
        """Return a port's bits, the highest first."""
        program, node = self._program, self._program.ports[port]
        width, place = program.widths[node], program.places[node]
        value = int.from_bytes(program.memory[place : place + _size(width)], "little")
        return f"{value & (1 << width) - 1:0{width}b}"

    def set(self, port: str, value: int) -> None:
        self._program.put(self._program.ports[port], value)


class _Program:
    """LLVM functions for BTOR2 lines. What outlives a function has a place in `memory`."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.memory = bytearray()
        self.ports: dict[str, int] = {}
        self.widths: dict[int, int] = {}  # of sorts and nodes; for an array, of its words
        self.places: dict[int, int] = {}
        self._depths: dict[int, int] = {}
        self._constants: dict[int, int] = {}
        self._writes: dict[int, tuple[int, int, int]] = {}  # an array: the one before, an address, a word
        self._made: dict[int, tuple[list[str], str]] = {}  # a node's function, and its name there
        self._functions: list[list[str]] = [[]]
        self._loaded: dict[int, str] = {}
        nexts = []
        for line in lines:
            if words := line.partition(";")[0].split():
                if words[1] == "next":
                    nexts.append((int(words[3]), int(words[4])))
                else:
                    self._take(int(words[0]), words[1], words[2:])
        self._commit(nexts)

    def put(self, node: int, value: int, address: int = 0) -> None:
        size = _size(self.widths[node])
        place = self.places[node] + address * size
        self.memory[place : place + size] = value.to_bytes(size, "little")

    def source(self, until: str) -> str:
        parts = [
            "\n".join([f"define void @f{index}(ptr %m) {{", *body, "ret void", "}"])
            for index, body in enumerate(self._functions)
        ]
        calls = "\n".join(f"call void @f{index}(ptr %m)" for index in range(len(parts)))
        check = (
            f"%at = getelementptr i8, ptr %m, i64 {self.places[self.ports[until]]}\n%stop = load i1, ptr %at"
        )
        loop = f"br label %clock\nclock:\n{calls}\n{check}\nbr i1 %stop, label %done, label %clock"
        return "\n".join([*parts, f"define void @run(ptr %m) {{\n{loop}\ndone:\nret void\n}}"])

    def _take(self, node: int, kind: str, words: list[str]) -> None:
        if kind == "sort" and words[0] == "array":
            self.widths[node], self._depths[node] = (
                self.widths[int(words[2])],
                1 << self.widths[int(words[1])],
            )
        elif kind == "sort":
            self.widths[node] = int(words[1])
        elif kind == "output":
            self.ports[words[1]] = int(words[0])
        elif kind == "init":
            self._initialise(int(words[1]), int(words[2]))
        else:
            sort = int(words[0])
            self.widths[node] = self.widths[sort]
            if sort in self._depths:
                self._depths[node] = self._depths[sort]
            if kind == "const":
                self._constants[node] = int(words[1], 2)
            elif kind in ("zero", "one"):
                self._constants[node] = int(kind == "one")
            elif kind in ("input", "state"):
                self._allocate(node)
                self.ports |= dict.fromkeys(words[1:] if kind == "input" else (), node)
            elif kind == "write":
                self._writes[node] = int(words[1]), int(words[2]), int(words[3])
            elif sort in self._depths:  # a choice to write; Yosys has also merged the old word in, bit by bit
                self._writes[node] = self._writes[int(words[2])]
            else:
                self._make_room()
                operands = [int(word) for word in words[1:] if word.isdigit()]
                self._made[node] = self._functions[-1], self._operation(kind, self.widths[node], *operands)

    def _initialise(self, state: int, value: int) -> None:
        if value in self._constants:
            size, place = _size(self.widths[state]), self.places[state]
            words = self._constants[value].to_bytes(size, "little") * self._depths.get(state, 1)
            self.memory[place : place + len(words)] = words
        while value in self._writes:
            value, address, word = self._writes[value]
            self.put(state, self._constants[word], self._constants[address])

    def _operation(self, kind: str, width: int, first: int, *rest: int) -> str:
        word, emit = f"i{width}", self._emit
        if kind == "read":
            return self._read(first, rest[0])
        given = self.widths[first]
        if kind == "slice":
            return self._slice(first, rest[1], width)
        a, source = self._value(first), f"i{given}"
        if kind in ("uext", "sext"):
            return (
                a if width == given else emit(f"{'zext' if kind == 'uext' else kind} {source} {a} to {word}")
            )
        if kind in ("not", "neg"):
            return emit(f"sub {word} {-1 if kind == 'not' else 0}, {a}")
        if kind in ("redor", "redand"):
            return emit(f"icmp ne {source} {a}, 0" if kind == "redor" else f"icmp eq {source} {a}, -1")
        if kind == "redxor":
            for step in range((given - 1).bit_length()):
                a = emit(f"xor {source} {a}, {emit(f'lshr {source} {a}, {1 << step}')}")
            return emit(f"trunc {source} {a} to i1") if given > 1 else a
        b = self._value(rest[0])
        if kind == "ite":
            return emit(f"select i1 {a}, {word} {b}, {word} {self._value(rest[1])}")
        if kind == "concat":
            high = emit(f"shl {word} {emit(f'zext {source} {a} to {word}')}, {width - given}")
            return emit(f"or {word} {high}, {emit(f'zext i{width - given} {b} to {word}')}")
        if kind in _SHIFTS:  # LLVM leaves a shift past the end undefined
            beyond = emit(f"ashr {word} {a}, {width - 1}") if kind == "sra" else 0
            within, shifted = (
                emit(f"icmp ule {word} {b}, {width - 1}"),
                emit(f"{_SHIFTS[kind]} {word} {a}, {b}"),
            )
            return emit(f"select i1 {within}, {word} {shifted}, {word} {beyond}")
        if kind in _ARITHMETIC:
            return emit(f"{kind} {word} {a}, {b}")
        return emit(f"icmp {_COMPARISONS[kind]} {source} {a}, {b}")

    def _slice(self, node: int, low: int, width: int) -> str:
        given = self.widths[node]
        if given > 128 and node in self.places:  # load only the bytes that are needed
            pointer, low = self._pointer(self.places[node] + low // 8), low % 8
            given = 8 * _size(low + width)
            value = self._emit(f"load i{given}, ptr {pointer}, align 1")
        else:
            value = self._value(node)
        value = self._emit(f"lshr i{given} {value}, {low}") if low else value
        return value if width == given else self._emit(f"trunc i{given} {value} to i{width}")

    def _read(self, array: int, address: int) -> str:
        word = f"i{self.widths[array]}"
        if array not in self._writes:
            return self._emit(f"load {word}, ptr {self._element(array, address)}, align 1")
        before, written, value = self._writes[array]
        same = self._emit(f"icmp eq i{self.widths[address]} {self._value(address)}, {self._value(written)}")
        return self._emit(
            f"select i1 {same}, {word} {self._value(value)}, {word} {self._read(before, address)}"
        )

    def _commit(self, nexts: list[tuple[int, int]]) -> None:
        """Write the memories, then the registers; first set aside each register that another one copies."""
        for state, value in nexts:
            writes = []
            while value in self._writes:
                value, *write = self._writes[value]
                writes.append(write)
            for address, word in reversed(writes):
                self._make_room()
                self._store(word, self._element(state, address))
        registers = [(state, value) for state, value in nexts if state not in self._depths]
        for _, value in registers:
            if value not in self._made and value not in self._constants:
                self._make_room()
                self._made[-value], self.widths[-value] = (
                    (self._functions[-1], self._value(value)),
                    self.widths[value],
                )
        for state, value in registers:
            self._make_room()
            self._store(-value if -value in self._made else value, self._pointer(self.places[state]))

    def _value(self, node: int) -> str:
        if node in self._constants:
            return str(self._constants[node])
        function, name = self._made.get(node, (None, ""))
        if function is self._functions[-1]:
            return name
        word = f"i{self.widths[node]}"
        if function is not None and node not in self.places:
            function.append(f"%p{node} = getelementptr i8, ptr %m, i64 {self._allocate(node)}")
            function.append(f"store {word} {name}, ptr %p{node}, align 1")
        if node not in self._loaded:
            self._loaded[node] = self._emit(f"load {word}, ptr {self._pointer(self.places[node])}, align 1")
        return self._loaded[node]

    def _store(self, node: int, pointer: str) -> None:
        value = self._value(node)
        self._functions[-1].append(f"store i{self.widths[node]} {value}, ptr {pointer}, align 1")

    def _element(self, array: int, address: int) -> str:
        index = self._emit(f"zext i{self.widths[address]} {self._value(address)} to i64")
        start = self._pointer(self.places[array])
        return self._emit(f"getelementptr [{_size(self.widths[array])} x i8], ptr {start}, i64 {index}")

    def _pointer(self, place: int) -> str:
        return self._emit(f"getelementptr i8, ptr %m, i64 {place}")

    def _emit(self, instruction: str) -> str:
        name = f"%v{len(self._functions[-1])}"
        self._functions[-1].append(f"{name} = {instruction}")
        return name

    def _make_room(self) -> None:
        if len(self._functions[-1]) > _FUNCTION_LINES:
            self._functions.append([])
            self._loaded.clear()

    def _allocate(self, node: int) -> int:
        self.places[node] = len(self.memory)
        self.memory += bytes(_size(self.widths[node]) * self._depths.get(node, 1))
        return self.places[node]


def _size(width: int) -> int:
    return -(-width // 8)
