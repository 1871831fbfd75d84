"""What is hashed, encrypted and signed. The cryptography itself is libsodium's and hashlib's."""

import os
from collections.abc import Iterable, Sequence
from struct import pack
from typing import NamedTuple

from .errors import TamperError
from .records import Cursor, strings

DIGEST_SIZE = 32
_NONCE_SIZE = 24
_TABLE_LABEL = b"clkiln kernel table"


def digest(data: bytes) -> bytes:
    from hashlib import blake2b

    return blake2b(data, digest_size=DIGEST_SIZE).digest()


def record_hash(
    name: str, variant: str, description: bytes, key_id: bytes, flags: int, size: int
) -> bytes:
    """Hashes an image's record without its offsets, so that it holds in any bundle."""
    return digest(strings(name, variant, description, key_id, pack("<II", flags, size)))


def encrypt(plain: bytes, binding: bytes, key: bytes, nonce: bytes = b"") -> bytes:
    from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_encrypt as seal

    nonce = nonce or os.urandom(_NONCE_SIZE)
    return binding + nonce + seal(plain, binding, nonce, key)


def seal_table(table: bytes, key: bytes) -> bytes:
    """The nonce follows from the text, so that two builds of a program can still be merged."""
    from hashlib import blake2b

    nonce = blake2b(strings("clkiln table nonce", table), key=key, digest_size=_NONCE_SIZE).digest()
    return encrypt(table, digest(_TABLE_LABEL), key, nonce)


def unseal_table(sealed: bytes, key: bytes) -> bytes:
    return decrypt(sealed, digest(_TABLE_LABEL), key, "the kernel table")


def decrypt(stored: bytes, binding: bytes, key: bytes, what: str) -> bytes:
    from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_decrypt as unseal
    from nacl.exceptions import CryptoError

    if not stored.startswith(binding):
        raise TamperError(f"{what} was swapped: it was encrypted for another record")
    start = DIGEST_SIZE + _NONCE_SIZE
    try:
        return unseal(stored[start:], binding, stored[DIGEST_SIZE:start], key)
    except (CryptoError, ValueError):
        raise TamperError(f"{what} was altered after it was encrypted") from None


class Signature(NamedTuple):
    """Covers one program: its kernel table, and a record hash and a digest for each image."""

    public_key: bytes
    signature: bytes
    entries: bytes

    def pack(self) -> bytes:
        return strings(*self)

    @classmethod
    def unpack(cls, data: bytes) -> "Signature":
        cursor = Cursor(data)
        return cls(cursor.string(), cursor.string(), cursor.string())

    def pairs(self) -> list[tuple[bytes, bytes]]:
        hashes = [
            self.entries[at : at + DIGEST_SIZE] for at in range(0, len(self.entries), DIGEST_SIZE)
        ]
        return list(zip(hashes[::2], hashes[1::2], strict=False))


def _message(kernel_table: bytes, entries: bytes) -> bytes:
    return digest(strings("clkiln signature", kernel_table, entries))


def sign(kernel_table: bytes, pairs: Iterable[tuple[bytes, bytes]], key: bytes) -> Signature:
    from nacl.signing import SigningKey

    signer = SigningKey(key)
    entries = b"".join(record + content for record, content in pairs)
    signature = signer.sign(_message(kernel_table, entries)).signature
    return Signature(bytes(signer.verify_key), signature, entries)


def signed_pairs(
    signatures: Sequence[Signature], kernel_table: bytes, public_key: bytes, what: str
) -> set[tuple[bytes, bytes]]:
    """The record hashes and digests that the owner of `public_key` vouches for."""
    from nacl.exceptions import CryptoError
    from nacl.signing import VerifyKey

    if not signatures:
        raise TamperError(f"{what} is not signed, and a signature is required")
    ours = [each for each in signatures if each.public_key == public_key]
    if not ours:
        raise TamperError(f"{what} is signed by another key")
    try:
        for each in ours:
            VerifyKey(public_key).verify(_message(kernel_table, each.entries), each.signature)
    except (CryptoError, ValueError):
        raise TamperError(f"{what} has a signature that is not valid") from None
    return {pair for each in ours for pair in each.pairs()}


def check_signed(
    signed: set[tuple[bytes, bytes]], record: bytes, content: bytes, what: str
) -> None:
    if (record, content) in signed:
        return
    if all(record != known for known, _ in signed):
        raise TamperError(f"{what} has a record that the signature does not cover")
    if any(content == known for _, known in signed):
        raise TamperError(f"{what} was swapped: it was signed for another record")
    raise TamperError(f"{what} was altered after it was signed")
