"""Files that survive a crash, prove that they are whole, and can be held against pruning."""

import hashlib
import os
import sys
from collections.abc import Iterable, Mapping
from math import prod
from pathlib import Path
from typing import Any, BinaryIO, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
CHEAP = 32 << 20  # bytes: a file up to this size is hashed at every opening
_ALIGNMENT = 64
_SEAL = 32  # bytes of the hash at the end of a file of arrays


class Damaged(Exception):
    """A file is not what was written. The message names it."""


class Entry(TypedDict):
    """What a manifest says of a file."""

    size: int
    sha256: str
    arrays: NotRequired[dict[str, tuple[str, tuple[int, ...], int]]]  # type, shape and offset


def write(path: Path, chunks: Iterable[bytes | memoryview]) -> None:
    """Replace `path` in one step, with content that is already on the disk."""
    draft = path.with_name(f"{path.name}.draft")
    with draft.open("wb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync(path.parent)


def sync(folder: Path) -> None:
    """Put a folder's list of names on the disk."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def describe(path: Path) -> Entry:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
        return {"size": file.tell(), "sha256": digest.hexdigest()}


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> Entry:
    """The arrays' bytes, then the hash of those: it tells even a huge file from another build's."""
    layout, chunks, size, digest = {}, list[bytes | memoryview](), 0, hashlib.sha256()
    for name, array in arrays.items():
        layout[name] = array.dtype.str, array.shape, size
        padding = bytes(-array.nbytes % _ALIGNMENT)
        chunks += np.ascontiguousarray(array).ravel().view(np.uint8).data, padding
        size += array.nbytes + len(padding)
    for chunk in chunks:
        digest.update(chunk)
    write(path, [*chunks, digest.digest()])
    return {"size": size + _SEAL, "sha256": digest.hexdigest(), "arrays": layout}


def check(path: Path, entry: Entry, verify: bool) -> None:
    """Compare a file's size and seal with its entry, and its hash if that is cheap or asked for."""
    with path.open("rb") as file:
        left, digest = _measured(file, entry), hashlib.sha256()
        if verify or entry["size"] <= CHEAP:
            while chunk := file.read(min(left - file.tell(), 1 << 20)):
                digest.update(chunk)
            _compare(path, digest.hexdigest(), entry)


def read_arrays(path: Path, entry: Entry) -> Arrays:
    """Read whole: a mapped file that is overwritten in place would kill its readers.

    NumPy makes only plain values from a buffer, never objects.
    """
    with path.open("rb") as file:
        data = file.read(_measured(file, entry))
    _compare(path, hashlib.sha256(data).hexdigest(), entry)
    return {
        name: np.frombuffer(data, kind, prod(shape), offset).reshape(shape)
        for name, (kind, shape, offset) in entry["arrays"].items()
    }


def _measured(file: BinaryIO, entry: Entry) -> int:
    """How many bytes the hash covers, once the size and the seal are seen to be the entry's."""
    if (size := file.seek(0, os.SEEK_END)) != entry["size"]:
        raise Damaged(f"{file.name} has {size:,} bytes, not {entry['size']:,}")
    if "arrays" in entry:
        size = file.seek(size - _SEAL)
        if file.read().hex() != entry["sha256"]:
            raise Damaged(f"{file.name} does not belong to this version")
    file.seek(0)
    return size


def _compare(path: Path, digest: str, entry: Entry) -> None:
    if digest != entry["sha256"]:
        raise Damaged(f"{path} does not match its checksum")


def hold(path: Path) -> BinaryIO:
    """The open file, which `release` leaves alone until it is closed or its process ends."""
    file = path.open("rb")
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_SH)
        except OSError:  # a file system without locks
            return file
    return file


def release(path: Path) -> bool:
    """Delete the file unless someone holds it. Says whether it is gone."""
    try:
        if sys.platform == "win32":  # which refuses to delete an open file
            path.unlink()
            return True
        import fcntl

        with path.open("rb+") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
    except OSError:
        return not path.exists()
    return True
