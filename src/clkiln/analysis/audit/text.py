"""Reads the formats that are text: OpenCL C, PTX and LLVM's assembly."""

import re

from clkiln.analysis.audit.evidence import WORD, Evidence, Kind, terminated_strings
from clkiln.obfuscation.vocabulary import COMPONENT, NEW_NAME

_STRING = r'"(?:\\.|[^"\\\n])*+"'
_COMMENT_OR_LITERAL = re.compile(
    rf"(/\*.*?(?:\*/|\Z)|//[^\n]*)|{_STRING}|'(?:\\.|[^'\\\n])*+'", re.DOTALL
)
_NOT_NAMES = re.compile(r"(?m)^[ \t]*#[ \t]*(pragma.*|\w+)")
_GIVEN_MACRO = re.compile(r"(?m)^#define (\S+) (.*)/\*\*/$")  # as `embedded` writes a -D

_PTX_SYMBOL = re.compile(
    r"(?m)^[ \t]*(?:\.(?:visible|weak)\s+)?"
    r"(?:\.func\s*(?:\([^)]*\))?|\.(?:global|const|shared)\s(?:\s*(?:\.\w+|\d+)\s)+)\s*([\w$]+)"
)
_IR_NAME = r'[@%](?:[-\w$.]+|"[^"]*")'


def split_source(source: str) -> tuple[str, list[str], list[str]]:
    """The code, the comments and the literals."""
    comments: list[str] = []
    literals: list[str] = []

    def take(found: re.Match[str]) -> str:
        (comments if found[1] else literals).append(found[0])
        return " "

    code = _COMMENT_OR_LITERAL.sub(take, source)
    return code, [text for each in comments if (text := each.strip("/* \t\r\n"))], literals


def read_source(evidence: Evidence, where: str, data: bytes) -> None:
    source = data.decode(errors="replace")
    code, comments, _ = split_source(source)
    names = evidence.own_names(_NOT_NAMES.sub("", code))
    names = [name for name in names if not (NEW_NAME.fullmatch(name) or COMPONENT.fullmatch(name))]
    if re.match(rf'#line 1 "{NEW_NAME.pattern}"\n', source):
        evidence.note(Kind.OBFUSCATED_SOURCE, "obfuscated source", where, names)
    else:
        evidence.note(Kind.SOURCE, "OpenCL C source", where)
        evidence.note_any(Kind.NAMES, "names", where, names)
    evidence.note_any(Kind.COMMENTS, "comments", where, (" ".join(c.split()) for c in comments))
    files = re.findall(r'(?m)^#(?:line)? \d+ "(.*)"', source)
    evidence.note_any(Kind.PATHS, "file names", where, (f for f in files if not NEW_NAME.match(f)))
    macros = (f"-D{name}={value}" for name, value in _GIVEN_MACRO.findall(source))
    evidence.note_any(Kind.OPTIONS, "build options", where, macros)


def read_ptx(evidence: Evidence, where: str, data: bytes) -> None:
    text = data.decode(errors="replace")
    evidence.note(Kind.IR, "PTX", where)
    code, comments, _ = split_source(text)
    evidence.note_names("symbols", where, _PTX_SYMBOL.findall(code))
    described = re.findall(r'"cl_kernel_arg_(?:name|type)"([^}]*)', text)
    evidence.note_names("argument names and types", where, described)
    if files := re.findall(r'\.file\s+\d+\s+"([^"]*)"', text):
        evidence.note(Kind.DEBUG, "line numbers", where)
        evidence.note_debug_strings(where, files)
    for body in re.findall(r"\.section\s+\.debug_(?:info|str)\s*\{([^}]*)", code):
        values = re.findall(r"(?m)^\s*\.b8\s+([\d, ]+)$|^\s*\.b", body)
        decoded = bytes(int(n) % 256 for row in values for n in re.findall(r"\d+", row) or ["1"])
        evidence.layers.append((where, decoded))
        evidence.note_debug_strings(where, terminated_strings(decoded))
    evidence.unexplained.append((where, "\n".join(comments).encode()))
    for numbers in re.findall(r"\.b8\s+[\w$]+\[\d+\]\s*=\s*\{([\d,\s]+)\}", code):
        evidence.unexplained.append(
            (where, bytes(int(number) % 256 for number in re.findall(r"\d+", numbers)))
        )


def read_llvm(evidence: Evidence, where: str, data: bytes) -> None:
    text = data.decode(errors="replace")
    evidence.layers.append((where, data))
    evidence.note_names("symbols and types", where, _own_symbols(evidence, text))
    sections = re.findall(r'(?m)^(?:@|define ).* section "(?!llvm\.)([^"]+)"', text)
    evidence.note_any(Kind.NAMES, "section names", where, sections)
    nodes = dict(re.findall(r"(?m)^(!\d+) = !\{(.*)\}$", text))
    described = re.findall(r"!kernel_arg_(?:name|type|base_type) (!\d+)", text)
    spellings = (re.findall(r'"([^"]*)"', nodes.get(node, "")) for node in described)
    evidence.note_names("argument names and types", where, map(" ".join, spellings))
    if "!DICompileUnit" in text:
        evidence.note(Kind.DEBUG, "debug data", where)
        strings = re.findall(r'\b(?:name|filename|directory): "([^"]+)"', text)
        evidence.note_debug_strings(where, strings)
    evidence.note_debug_strings(where, re.findall(r'(?m)^source_filename = "(.*\..*)"', text))
    evidence.unexplained.append((where, "\n".join(re.findall(r' c"([^"]*)"', text)).encode()))


def _own_symbols(evidence: Evidence, text: str) -> list[str]:
    """What the kernels reach without going through a builtin, whose library PoCL links in."""
    bodies = dict(re.findall(rf"(?ms)^define [^@\n]*({_IR_NAME})(.*?)^}}", text))
    bodies |= dict(re.findall(rf"(?m)^({_IR_NAME}) = (?!external)(.*)", text))
    pending = [f"@{kernel}" for kernel in sorted(evidence.kernels) if f"@{kernel}" in bodies]
    reached = dict.fromkeys(pending)
    while pending:
        for symbol in re.findall(_IR_NAME, bodies[pending.pop()]):
            nameless = not WORD.search(symbol) or "_spirv_" in symbol or "_kern_imp_" in symbol
            is_own = nameless or evidence.own_names(symbol)
            if symbol in bodies and symbol not in reached and is_own:
                reached[symbol] = None
                pending.append(symbol)
    return list(reached)
