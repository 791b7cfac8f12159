"""Mounts, over a folder, a view of it that finds names as a Mac's disks do. It ends when its input closes.

`disk.py FOLDER case` ignores case and the Unicode form, as APFS does by default.
`disk.py FOLDER form` ignores only the form.
"""

import os
import sys
import threading
import unicodedata

from fuse import FUSE, Operations

folder, ignored = sys.argv[1:]
underneath = f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}"


def fold(name):
    return unicodedata.normalize("NFD", name.casefold() if ignored == "case" else name)


def stored(path):
    found = underneath + "/."
    for name in filter(None, path.split("/")):
        found += "/" + next((listed for listed in os.listdir(found) if fold(listed) == fold(name)), name)
    return found


def on_path(call):
    return lambda _, path, *rest: call(stored(path), *rest)


def fields(found, prefix):
    return {name: getattr(found, name) for name in dir(found) if name.startswith(prefix)}


class Folding(Operations):
    chmod = on_path(os.chmod)
    mkdir = on_path(os.mkdir)
    open = on_path(os.open)
    readlink = on_path(os.readlink)
    rmdir = on_path(os.rmdir)
    unlink = on_path(os.unlink)
    utimens = on_path(os.utime)
    create = on_path(lambda path, mode: os.open(path, os.O_RDWR | os.O_CREAT, mode))
    getattr = on_path(lambda path, _=None: fields(os.lstat(path), "st_"))
    link = on_path(lambda path, source: os.link(stored(source), path))
    readdir = on_path(lambda path, _: [".", "..", *os.listdir(path)])
    rename = on_path(lambda path, to: os.rename(path, stored(to)))
    statfs = on_path(lambda path: fields(os.statvfs(path), "f_"))
    symlink = on_path(lambda path, target: os.symlink(target, path))
    truncate = on_path(lambda path, length, _=None: os.truncate(path, length))

    def init(self, _):
        print("mounted", flush=True)

    def read(self, _, size, offset, file):
        return os.pread(file, size, offset)

    def write(self, _, data, offset, file):
        return os.pwrite(file, data, offset)

    def release(self, _, file):
        os.close(file)


threading.Thread(target=lambda: os._exit(len(sys.stdin.read()))).start()
FUSE(Folding(), folder, foreground=True, nothreads=True, nonempty=True, use_ino=True, attr_timeout=0, entry_timeout=0)
