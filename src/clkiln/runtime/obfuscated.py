"""Tells whether a load's `-D` options would mean something else to obfuscated source."""

import re
import zlib

_LIST = re.compile(rb'#line 1 "_o\d+"\n#if 0\n([^\n]*)')
_OPTION = re.compile(rb"""(?:\\.|"[^"]*"?|'[^']*'?|\S)+""", re.DOTALL)
_NAME = rb"[A-Za-z_$\x80-\xff][\w$\x80-\xff]*"
_DEFINITION = re.compile(rb"""[\s"']*(%s)(\([^)]*)?(.*)""" % _NAME, re.DOTALL)
_WORD = re.compile(rb"\d[\w.]*|(#|%s)" % _NAME)


class HiddenWord(Exception):
    """The loader turns this into a reason to pass over the image."""


def refuse_hidden_words(image: bytes, options: bytes) -> None:
    """Raises for a word whose checksum the source lists. docs/format.md has the layout."""
    listed = _LIST.match(image)
    if not listed:
        return
    words = iter(_OPTION.findall(options))
    for option in (word.lstrip(b"\"'") for word in words):
        found = option.startswith(b"-D") and _DEFINITION.match(option[2:] or next(words, b""))
        if found:
            parameters = _WORD.findall(found[2] or b"")
            used = [(b"v", word) for word in _WORD.findall(found[3]) if word not in parameters]
            for kind, word in [(b"d", found[1]), *used]:
                if word and b" 0%s%08x" % (kind, zlib.crc32(word)) in listed[1]:
                    name = word.decode(errors="replace")
                    raise HiddenWord(f"a -D uses '{name}', whose meaning --obfuscate has changed")
