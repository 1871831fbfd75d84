"""A builtin at one choice of types: its kernel, its inputs, and the judgement of its results."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from conformance.builtins.values import ALL_FLOATS, COUNT, DTYPES, EXACT, inputs, ulp_error
from conformance.launch import Buffer, Launch, Local

WIDTHS = (1, 2, 3, 4, 8, 16)
VECTORS = WIDTHS[1:]
GROUP = 64
_SLOT = 128  # bytes of the widest type

Function = Callable[..., np.ndarray]


@dataclass(frozen=True)
class Form:
    """`code` is an expression in which `#` stands for the width.

    It may use the arguments x, y and z; i, the work-item, and xs, the array that x is item i of;
    and in_private, in_local and in_global, which point to room for one vector.

    The functions get each argument as an array with one row per work-item and one column per lane.
    `reference` and `slack` get exact numbers: long doubles, or Python's integers.
    """

    code: str
    result: str
    arguments: Sequence[str]
    reference: Function
    ulp: float = 0
    slack: Function | None = None  # an absolute error that is allowed besides
    domain: Function | None = None  # where the result is defined
    widths: Sequence[int] = WIDTHS
    lanes: int | None = None  # of the result, if not the width
    signed_zero: bool = True
    space: str = "global"  # of xs
    exhaustive: bool = False  # over every value of its one argument, which has 16 bits

    @property
    def count(self) -> int:
        return 1 << 16 if self.exhaustive else COUNT

    def _inputs(self, position: int) -> np.ndarray:
        type = self.arguments[position]
        if not self.exhaustive:
            return inputs(type, position)
        return np.arange(self.count, dtype=np.uint16).view(DTYPES[type])

    def __str__(self) -> str:
        return f"{self.code} of {', '.join(self.arguments)}"

    def kernel(self, name: str) -> str:
        spaces = zip(
            (self.space, "global", "global"), self.arguments, ("xs", "ys", "zs"), strict=False
        )
        parameters = [f"{space} const {type} *{array}" for space, type, array in spaces]
        blocks = [self._block(place, width) for place, width in enumerate(self.widths)]
        return f"""
kernel void {name}(global {self.result} *out, {", ".join(parameters)},
                   global long16 *in_global, local long16 *in_local)
{{
    int i = get_global_id(0);
    long16 room, *in_private = &room;
    in_global += i;
    in_local += i % {GROUP};
{"".join(blocks)}}}
"""

    def _block(self, place: int, width: int) -> str:
        suffix = str(width) if width > 1 else ""
        loads = "".join(
            f"{type}{suffix} {name} = "
            + (f"vload{width}(i, {name}s); " if suffix else f"{name}s[i]; ")
            for type, name in zip(self.arguments, "xyz", strict=False)
        )
        value, lanes = self.code.replace("#", suffix), self.lanes or width
        out = f"out + {place * self.count}"
        store = f"vstore{lanes}({value}, i, {out})" if lanes > 1 else f"({out})[i] = {value}"
        return f"    if (i < {self._rows(width)}) {{ {loads}{store}; }}\n"

    def _rows(self, width: int) -> int:
        return self.count // max(width, self.lanes or 1)

    def launch(self, name: str) -> Launch:
        out = Buffer(np.zeros((len(self.widths), self.count), DTYPES[self.result]), output=True)
        data = [Buffer(self._inputs(place)) for place in range(len(self.arguments))]
        room = [Buffer(np.zeros(self.count * _SLOT, np.uint8)), Local(GROUP * _SLOT)]
        return Launch(name, (self.count,), (GROUP,), [out, *data, *room])

    def judge(self, *outputs: np.ndarray) -> list["Judgement"]:
        """Compare each build's output with the reference, and with the first build's."""
        judgements = [Judgement() for _ in outputs]
        with np.errstate(all="ignore"):
            for place, width in enumerate(self.widths):
                rows, lanes = self._rows(width), self.lanes or width
                arguments = [
                    self._inputs(position)[: rows * width].reshape(rows, width)
                    for position in range(len(self.arguments))
                ]
                results = [out[place, : rows * lanes].reshape(rows, lanes) for out in outputs]
                self._judge_width(arguments, results, judgements)
        return judgements

    def _judge_width(self, arguments, results, judgements) -> None:
        exact = [a.astype(EXACT if a.dtype.kind == "f" else object) for a in arguments]
        wanted = np.broadcast_to(self.reference(*exact), results[0].shape)
        defined = np.broadcast_to(self.domain(*arguments) if self.domain else True, wanted.shape)
        if not defined.any():
            raise ValueError(f"no input is in the domain of {self}")
        slack = self.slack(*exact) if self.slack else 0
        for got, judgement in zip(results, judgements, strict=True):
            error = np.where(defined, self._error(got, wanted, slack), 0)
            same = (got == results[0]) | ((got != got) & (results[0] != results[0]))
            judgement.values += int(defined.sum())
            judgement.identical += int((same & defined).sum())
            judgement.worst = max(judgement.worst, float(error.max()))
            if not (error <= self.ulp).all():
                row, lane = np.unravel_index(np.argmax(error), error.shape)
                lanewise = got.shape == arguments[0].shape
                given = ", ".join(str(a[row, lane] if lanewise else a[row]) for a in arguments)
                judgement.fault = judgement.fault or (
                    f"{self}, width {arguments[0].shape[1]}: ({given}) gives {got[row, lane]!s}, "
                    f"not {wanted[row, lane]!s}; {(error > self.ulp).sum()} wrong, "
                    f"by up to {error.max():.3g} ulp"
                )

    def _error(self, got: np.ndarray, wanted: np.ndarray, slack) -> np.ndarray:
        if self.result not in ALL_FLOATS:
            return np.where(
                got.astype(wanted.dtype if wanted.dtype == EXACT else object) == wanted, 0, np.inf
            )
        wanted = wanted.astype(EXACT)
        error = ulp_error(got, wanted, slack)
        wrong_zero = (wanted == 0) & (got == 0) & (np.signbit(got) != np.signbit(wanted))
        return np.where(wrong_zero & self.signed_zero, np.inf, error)


@dataclass
class Judgement:
    values: int = 0
    identical: int = 0
    worst: float = 0  # ulp
    fault: str = ""


def program_text(forms: Sequence[Form]) -> str:
    return "".join(form.kernel(f"k{number}") for number, form in enumerate(forms))


def first(array: np.ndarray) -> np.ndarray:
    """Lane 0 in every lane: what `x.s0` means beside a vector."""
    return np.broadcast_to(array[:, :1], array.shape)


def with_scalars(form: Form, names: str) -> Iterator[Form]:
    """The form, and the one in which the named arguments are scalars beside vectors."""

    def on_scalars(function: Function | None) -> Function | None:
        return function and (
            lambda *arguments: function(
                *(first(a) if n in names else a for n, a in zip("xyz", arguments, strict=False))
            )
        )

    yield form
    if names:
        yield replace(
            form,
            code=re.sub(rf"\b[{names}]\b", r"\g<0>.s0", form.code),
            reference=on_scalars(form.reference),
            slack=on_scalars(form.slack),
            domain=on_scalars(form.domain),
            widths=VECTORS,
        )
