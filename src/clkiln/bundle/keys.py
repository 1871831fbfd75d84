"""Key files: one line, a label and 32 bytes in hexadecimal. No message ever quotes a key."""

import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeAlias

from .errors import BundleError
from .files import naming_write_errors

KEY_SIZE = 32
ENCRYPTION, SIGNING, PUBLIC = "encryption", "signing", "public"
_MAX_FILE_SIZE = 1024
_KEY_TEXT = r"(?:clkiln-(encryption|signing|public)-key:)?([0-9a-fA-F]{64})"
_KEY_AS_NAME = r"(?:env:)?\s*(?:clkiln-\w+-key:.*|[0-9a-fA-F]{64}\s*)"

# The key itself, the content of its file, the path of that file, or `env:NAME`.
Key: TypeAlias = bytes | bytearray | str | os.PathLike[str]
KeyCallback: TypeAlias = Callable[[bytes], Key | None]  # is given the key id


def read_key(path: str | os.PathLike[str]) -> bytes:
    """The encryption key in a file or, for `env:NAME`, in an environment variable."""
    return as_key(path, ENCRYPTION)


def read_signing_key(path: str | os.PathLike[str]) -> bytes:
    return as_key(path, SIGNING)


def read_public_key(path: str | os.PathLike[str]) -> bytes:
    return as_key(path, PUBLIC)


def as_key(key: Key, kind: str) -> bytes:
    if isinstance(key, bytes | bytearray):
        return _parse(bytes(key), kind, f"the {kind} key given")
    name = os.fspath(key)
    if re.fullmatch(_KEY_AS_NAME, name, re.DOTALL):
        raise BundleError("give a key's file or env:NAME, not the key itself")
    if name.startswith("env:"):
        if name[4:] not in os.environ:
            raise BundleError(f"the environment variable {name[4:]} is not set")
        return _parse(os.fsencode(os.environ[name[4:]]), kind, f"${name[4:]}")
    try:
        with Path(name).open("rb") as file:
            return _parse(file.read(_MAX_FILE_SIZE), kind, name)
    except OSError as error:
        raise BundleError(f"cannot read the key file {name}: {error.strerror}") from error


def _parse(data: bytes, kind: str, origin: str) -> bytes:
    # Raw bytes are a key too, but not a key file that was cut short.
    if len(data) == KEY_SIZE and not re.fullmatch(rb"clkiln-.*|[0-9a-fA-F]{32}", data, re.DOTALL):
        return data
    match = re.fullmatch(_KEY_TEXT, data.decode("utf-8-sig", "replace").strip())
    if not match:
        raise BundleError(f"{origin} is not a key: `clkiln keygen` makes one")
    if match[1] not in (None, kind):
        raise BundleError(f"{origin} holds the {match[1]} key, but the {kind} key is needed")
    return bytes.fromhex(match[2])


def generate_key() -> bytes:
    """A new encryption key or signing key."""
    return os.urandom(KEY_SIZE)


def format_key(key: bytes, kind: str) -> str:
    return f"clkiln-{kind}-key:{key.hex()}\n"


def write_keys(*files: tuple[Path, bytes, str]) -> None:
    """Create a file for each path, key and kind: all or none, and over no existing file."""
    with ExitStack() as undo:
        for path, key, kind in files:
            opener = partial(os.open, mode=0o666 if kind == PUBLIC else 0o600)
            with naming_write_errors(path), open(path, "x", opener=opener) as file:
                undo.callback(path.unlink)
                file.write(format_key(key, kind))
        undo.pop_all()


def key_id(key: bytes) -> bytes:
    """Names an encryption key without giving it away."""
    from hashlib import blake2b

    return blake2b(b"clkiln key id", key=key, digest_size=16).digest()


def public_key(signing_key: bytes) -> bytes:
    from nacl.signing import SigningKey

    return bytes(SigningKey(signing_key).verify_key)
