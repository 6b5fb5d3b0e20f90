"""Files and folders, under the same path rules as Spark's readers and writers."""

import dataclasses
from typing import Any

from tarn_kernel.shell import Shell


@dataclasses.dataclass(frozen=True)
class FileInfo:
    """One entry of a folder. modifyTime is in milliseconds since 1970."""

    name: str
    path: str
    size: int
    isDir: bool
    isFile: bool
    modifyTime: int


def _call(operation: str, path: str, **options: object) -> Any:
    return Shell.instance().channel.call(f"fs.{operation}", path=str(path), **options)


def ls(path: str) -> list[FileInfo]:
    """List a folder, or describe one file."""
    return [FileInfo(**entry) for entry in _call("ls", path)]


def exists(path: str) -> bool:
    """Report whether a file or folder is there."""
    return bool(_call("exists", path))


def mkdirs(path: str) -> bool:
    """Make a folder and those above it."""
    return bool(_call("mkdirs", path))


def rm(path: str, recurse: bool = False) -> bool:
    """Remove a file or an empty folder; with recurse, a folder and all in it."""
    return bool(_call("rm", path, recurse=bool(recurse)))


def put(file: str, content: str, overwrite: bool = False) -> bool:
    """Write text to a file, in UTF-8."""
    return bool(_call("put", file, content=content, overwrite=bool(overwrite)))


def head(file: str, max_bytes: int = 100 * 1024) -> str:
    """Return the start of a file, as text."""
    return str(_call("head", file, limit=max_bytes))
