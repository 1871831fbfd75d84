"""Random code of the kind whose work-items share threads: stencils on grids with ragged edges.

A work-item reads its neighbours in `x` and `y`, and touches only its own cells of `z`.
"""

from random import Random

from conformance.launches.sums import PARAMETERS

LARGEST = 44, 9, 3
PITCHES = 48, 48, 52, 47
CELLS = 5000  # in each buffer

_PLANE, _MARGIN = 1408, 256
_IN_GROUP = "get_local_id", "get_group_id", "get_local_size", "get_num_groups"
_FUNCTIONS = "sqrt(fabs({}))", "sin({} * 1e6f)", "exp(-fabs({}))", "1 / (1 + fabs({}))"


class _Writer:
    def __init__(self, random: Random, sees_group: bool, is_plain: bool) -> None:
        self._random, self._counters, self._depth = random, [], 0
        self._sees_group, self._is_plain = sees_group, is_plain

    def _number(self) -> str:
        choice = self._random.choice
        asked = ("get_global_size", "get_global_offset", *_IN_GROUP * self._sees_group)
        names = "i", "i", "j", "k", "at", "n", "(int)m", "u", "(int)get_work_dim()"
        return choice(
            [*names, *self._counters * 3, *[f"(int){choice(asked)}({choice('012')})"] * 2]
        )

    def _index(self) -> str:
        choice = self._random.choice
        near = choice(["0", "0", "1", "-1", "2", "n", "-n", "n + 1", *self._counters * 4])
        forms = (
            f"at + {near}",
            f"at + {near}",
            f"(uint)(at + {_MARGIN} + {near}) - {_MARGIN}l",
            f"mad24(row, n, i + {near})",
            f"row * n + clamp(i + {near}, 0, width - 1)",
            f"({self._number()} & 63)",
            f"({choice(('uchar', 'char'))})(at + {choice((120, 250))} + {near})",
            near,
        )
        return f"{_MARGIN} + {choice(forms)}"

    def _own(self) -> str:
        return f"z[{_PLANE * self._random.randrange(3)} + at]"

    def _real(self, depth: int) -> str:
        choice, real = self._random.choice, lambda: self._real(depth - 1)
        if depth <= 0:
            read = f"{choice('xxy')}[{self._index()}]"
            byte = f"((global uchar *)y)[{self._index()}] * 0.01f"
            kept = f"kept[{self._number()} & 3]"
            return choice(
                [*"stw", self._own(), f"(float){self._number()}", byte, kept, *[read] * 6]
            )
        forms = [
            lambda: f"({real()} {choice('+-*')} {real()})",
            lambda: f"({real()} * {real()} + {real()})",
            lambda: f"({self._test()} ? {real()} : {real()})",
            lambda: self._real(0),
        ]
        forms += [lambda: choice(_FUNCTIONS).format(real())] * (not self._is_plain)
        return choice(forms)()

    def _test(self) -> str:
        choice = self._random.choice
        edges = "i > 0", "i < width - 1", "j > 0", "j + 2 < get_global_size(1)", "i < 3 * m + 20"
        others = f"{self._number()} & {choice('124')}", f"{self._real(0)} > 0.3f", "m > 2"
        return choice((*edges, *others, *others))

    def _block(self) -> str:
        self._depth += 1
        statements = " ".join(self.statement() for _ in range(self._random.randint(1, 2)))
        self._depth -= 1
        return f"{{ {statements} }}"

    def _loop(self) -> str:
        choice, counter = self._random.choice, "pq"[len(self._counters)]
        start = choice(("0", "0", "max(0, 2 - i)", "(j == 0)"))
        end = choice(("3", "(int)m", "(int)m", "min(5, width - i)", "(u & 3)"))
        self._counters.append(counter)
        body = self._block()
        self._counters.pop()
        return f"for (int {counter} = {start}; {counter} < {end}; {counter}++) {body}"

    def statement(self) -> str:
        choice, nests = self._random.choice, self._depth < 3
        ways_out = "return", *("break", "continue") * len(self._counters)
        forms = [
            *[lambda: f"{choice('st')} = clamp({self._real(2)}, -9.f, 9.f);"] * 3,
            *[lambda: f"s += {self._real(0)} * w;"] * 3,
            lambda: f"{self._own()} {choice(('=', '+='))} {self._real(1)};",
            lambda: f"u = u * 3 + ({self._real(0)} > 0) + {self._number()} & 1023;",
            lambda: f"kept[{self._number()} & 3] = {self._real(0)};",
            lambda: f"if ({self._test()}) {choice(ways_out)};",
            *[lambda: f"if ({self._test()}) {self._block()}"] * nests,
            *[lambda: f"if ({self._test()}) {self._block()} else {self._block()}"] * nests,
            *[self._loop] * 2 * (nests and len(self._counters) < 2),
            *[self._switch] * (not self._depth),
        ]
        return choice(forms)()

    def _switch(self) -> str:
        cases = (f"case {n}: {self._block()} {'break;' * (n != 1)}" for n in range(3))
        return f"switch ({self._number()} & 3) {{ {' '.join(cases)} }}"


def kernel(name: str, random: Random, sees_group: bool, is_plain: bool) -> str:
    """A plain one needs no instruction that only a GPU has."""
    writer = _Writer(random, sees_group, is_plain)
    in_group = "get_group_id(0) * get_local_size(0) + get_local_id(0)"
    lines = [
        f"kernel void {name}({PARAMETERS}) {{",
        "#pragma OPENCL FP_CONTRACT ON",
        f"int i = {in_group if sees_group else 'get_global_id(0)'};",
        "int j = get_global_id(1), k = get_global_id(2), width = get_global_size(0), u = m;",
        "int row = k * get_global_size(1) + j, at = row * n + i;",
        "float s = 0, t = w, kept[4] = {1, 2, 3, 4};",
        *(writer.statement() for _ in range(random.randint(1, 5))),
        "z[at] += s + t + u;",  # which also shows a work-item that ran twice
    ]
    return "\n    ".join(lines) + "\n}\n"
