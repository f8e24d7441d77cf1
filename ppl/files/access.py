"""Reading and writing files, and the rule on which of them a program may touch."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ppl import limits
from ppl.errors import Error, Source
from ppl.interpreter.session import Settings


def read_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except OSError as problem:
        raise Error(f"cannot read {path}: {problem.strerror}") from None
    except UnicodeDecodeError:
        raise Error(
            f"{path} is not UTF-8 text", help='save it as UTF-8 ("CSV UTF-8" in Excel)'
        ) from None


def source_at(path: str) -> Source:
    """A program that the user named."""
    if os.path.isfile(path):
        limits.SOURCE.check(os.path.getsize(path), path)
    return Source(path, read_text(path))


def read_source(path: str, settings: Settings) -> Source:
    """A program that another one includes."""
    return source_at(readable(path, settings))


def readable(path: str, settings: Settings) -> str:
    """The path, if it leads to a file under the program's folder or the working directory."""
    if not any(_is_under(path, folder) for folder in (settings.folder, os.curdir)):
        raise Error(
            f"a program may not read {path}",
            help="it reads only under its own folder and the working directory; "
            "move the file there, or pass it with `--data`",
        )
    if not os.path.isfile(path):
        raise Error(f"there is no file {path}")
    return path


def writable(path: str, settings: Settings) -> str:
    """The path, if it is under the folder that the user opened for writing."""
    if settings.allow_write is None or not _is_under(path, settings.allow_write):
        raise Error(
            f"a program may not write {path}",
            help=f"allow it with `--allow-write {os.path.dirname(path) or os.curdir}`",
        )
    return path


def _is_under(path: str, folder: str) -> bool:
    # With a separator added, the root of the file system contains nothing.
    return "\0" not in path and os.path.realpath(path).startswith(os.path.realpath(folder) + os.sep)


def check_destination(path: str) -> None:
    """Refuse now a path that could not be written later."""
    folder = os.path.dirname(path) or os.curdir
    if not os.path.isdir(folder):
        raise Error(f"cannot write {path}: there is no folder {folder}")
    if os.path.exists(path) and not os.path.isfile(path):
        raise Error(f"cannot write {path}: it is not a file")
    if not os.access(folder, os.W_OK):
        raise Error(f"cannot write {path}: the folder is read-only")


@contextmanager
def whole_file(path: str) -> Iterator[str]:
    """A path to write instead, which becomes `path` only if the writing finishes."""
    check_destination(path)
    draft = os.path.join(os.path.dirname(path), f".{os.urandom(6).hex()}{suffix(path)}")
    try:
        yield draft
        os.replace(draft, path)
    except OSError as problem:
        raise Error(f"cannot write {path}: {problem.strerror or problem}") from None
    finally:
        with suppress(OSError):
            os.unlink(draft)


def write_text(path: str, text: str) -> None:
    with whole_file(path) as draft, open(draft, "wb") as file:
        file.write(text.encode(errors="backslashreplace"))


def append_text(path: str, text: str) -> None:
    try:
        with open(path, "ab") as file:
            file.write(text.encode(errors="backslashreplace"))
    except OSError as problem:
        raise Error(f"cannot write {path}: {problem.strerror}") from None


def suffix(path: str | os.PathLike[str]) -> str:
    return os.path.splitext(path)[1].lower()


def require_extra(module: str, extra: str) -> None:
    """Refuse, with the remedy, a feature whose optional library is not installed."""
    from importlib.util import find_spec

    if find_spec(module) is None:
        raise Error(
            f"this needs {module}, which is not installed",
            help=f'in a clone of ppl, run `pip install ".[{extra}]"`',
        )
