"""Bytes that are slow to make, kept in the user's cache folder."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from zlib import crc32


def folder() -> str:
    default = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    root = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or default
    return os.path.join(os.path.expanduser(root), "ppl")


def cached(kind: str, key: bytes, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this key before, or gives now. `key` holds all that it depends on.

    An entry carries its whole key and a checksum, so a damaged or colliding one is made again.
    A cache that cannot be read or written only costs time.
    """
    path = os.path.join(folder(), f"{kind}-{crc32(key):08x}")
    header = b"%d\n%b" % (len(key), key)
    with suppress(OSError), open(path, "rb") as file:
        checksum, entry = file.read(4), file.read()
        if _is_ours(file.fileno()) and entry.startswith(header) and checksum == _checksum(entry):
            return entry[len(header) :]
    made = make()
    with suppress(OSError):
        _write_whole(path, _checksum(header + made) + header + made)
    return made


def _checksum(entry: bytes) -> bytes:
    return crc32(entry).to_bytes(4)


def _is_ours(descriptor: int) -> bool:
    return sys.platform == "win32" or os.fstat(descriptor).st_uid == os.getuid()


def _write_whole(path: str, content: bytes) -> None:
    from tempfile import mkstemp

    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    descriptor, draft = mkstemp(dir=os.path.dirname(path))
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
