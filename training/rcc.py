"""Unpack Qt resource files, in which GCompris keeps its pictures."""

import struct
import zlib
from pathlib import Path

_FOLDER, _COMPRESSED = 2, 1


def unpack(archive: Path, folder: Path) -> None:
    data = archive.read_bytes()
    tree, blobs, names = struct.unpack_from(">3I", data, 8)

    def walk(node: int, path: Path) -> None:
        name, flags, count, target = struct.unpack_from(">IHII", data, tree + 22 * node)
        if node:
            (length,) = struct.unpack_from(">H", data, names + name)
            path /= data[names + name + 6 :][: 2 * length].decode("utf-16-be")
        if flags & _FOLDER:
            path.mkdir(parents=True, exist_ok=True)
            for child in range(target, target + count):
                walk(child, path)
        else:
            (length,) = struct.unpack_from(">I", data, blobs + target)
            blob = data[blobs + target + 4 : blobs + target + 4 + length]
            path.write_bytes(zlib.decompress(blob[4:]) if flags & _COMPRESSED else blob)

    walk(0, folder)
