"""Opens a server's bundle with the key in its user data, as its nodeup would."""

import base64
import json
import shlex

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

# The format is that of nodeup/bundle/src/cipher.rs.
PURPOSE = b"kopstack/2 bundle"
SALT = 32
SEALED_CHUNK = (64 << 10) + 16


def open_bundle(sealed: bytes, user_data: str) -> bytes:
    lines = base64.b64decode(user_data).decode().splitlines()
    (ticket,) = shlex.split(next(line for line in lines if line.startswith("TICKET=")))
    key = bytes.fromhex(json.loads(ticket.removeprefix("TICKET="))["content"]["bundle_key"])
    cipher = AESGCM(HKDF(SHA256(), len(key), sealed[:SALT], PURPOSE).derive(key))
    starts, opened = range(SALT, len(sealed), SEALED_CHUNK), b""
    for number, start in enumerate(starts):
        nonce = number.to_bytes(11) + bytes([start == starts[-1]])
        opened += cipher.decrypt(nonce, sealed[start : start + SEALED_CHUNK], None)
    return opened
