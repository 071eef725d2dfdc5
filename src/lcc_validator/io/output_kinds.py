"""How a file shows that it is our own output.

JSON shows it by its keys. A calibration, a picture or a cloud carries a seal: a comment, in the format's own manner,
with the command that wrote it and a checksum of the rest. So a file that was edited is the user's own.
"""

from __future__ import annotations

import hashlib
import json
import os
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Collection, NamedTuple

from lcc_validator.io.outputs import Kind

# A result takes a few kilobytes. No more than this is read of a file that may be somebody's gigabytes.
_FIRST_RECORD_BYTES = 1 << 20
# 64 bits: an edit does not keep them by accident, and a seal is no guard against forgery.
_CHECKSUM_DIGITS = 16


def json_kind(name: str, *key_sets: Collection[str]) -> Kind:
    """An object that has all the keys of one of these sets, or a list that starts with one."""

    def recognises(path: Path) -> bool:
        with open(path, "rb") as file:
            text = file.read(_FIRST_RECORD_BYTES).decode("ascii", "replace")
        try:
            record, _ = json.JSONDecoder().raw_decode((text[1:] if text.startswith("[") else text).lstrip())
        except (ValueError, RecursionError):
            return False
        return isinstance(record, dict) and any(record.keys() >= set(keys) for keys in key_sets)

    return Kind(recognises, f"exists and is not {name}")


def starts_with(path: Path, head: bytes) -> bool:
    with open(path, "rb") as file:
        return file.read(len(head)) == head


class Comment(NamedTuple):
    """How a file format holds a line of text that its readers pass over."""

    wrap: Callable[[bytes], bytes]
    offset: int | None = None
    """Where it goes; None for the end."""


def _png_text(text: bytes) -> bytes:
    chunk = b"tEXtComment\0" + text
    return struct.pack(">I", len(chunk) - len(b"tEXt")) + chunk + struct.pack(">I", zlib.crc32(chunk))


HASH_COMMENT = Comment(lambda text: b"# " + text + b"\n")
"""For YAML, whose first line OpenCV reserves, and for shell commands."""
XML_COMMENT = Comment(lambda text: b"<!-- " + text + b" -->\n")
COMMENT_BY_SUFFIX = {
    # After the signature and the IHDR chunk.
    ".png": Comment(_png_text, 33),
    # After the start marker and the JFIF segment.
    ".jpg": Comment(lambda text: b"\xff\xfe" + struct.pack(">H", len(text) + 2) + text, 20),
    ".pcd": HASH_COMMENT._replace(offset=0),
    ".ply": Comment(lambda text: b"comment " + text + b"\n", len("ply\nformat binary_little_endian 1.0\n")),
}


@dataclass(frozen=True)
class Seal:
    """Marks the output of one command. Stored files carry it, so its wording and checksum must stay as they are."""

    command: str
    comment: Comment = HASH_COMMENT
    name: str = ""
    """If given, the seal holds only for a file of this name, so a copy that the user keeps under another is theirs."""

    @property
    def kind(self) -> Kind:
        return Kind(self._is_on, f"exists and is not an unedited output of {self.command}")

    def on(self, content: bytes) -> bytes:
        """The content, sealed."""
        checksum = hashlib.sha256(os.fsencode(self.name))
        checksum.update(content)
        at = len(content) if self.comment.offset is None else self.comment.offset
        return content[:at] + self._line(checksum.hexdigest()[:_CHECKSUM_DIGITS]) + content[at:]

    def _line(self, checksum: str) -> bytes:
        return self.comment.wrap(f"Written by {self.command}, checksum {checksum}".encode())

    def _is_on(self, path: Path) -> bool:
        length = len(self._line("0" * _CHECKSUM_DIGITS))
        at = max(path.stat().st_size - length, 0) if self.comment.offset is None else self.comment.offset
        with open(path, "rb") as file:
            file.seek(at)
            if self.command.encode() not in file.read(length):  # Another's file is not read any further.
                return False
        content = path.read_bytes()
        return content == self.on(content[:at] + content[at + length :])
