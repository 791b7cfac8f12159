"""Keeps source code in memory, as the files that the build sees are gone when a tool runs.

That lets an import inside a function work, the standard library's own included, and lets a traceback show its lines.
"""

import linecache
import os
import sys
import zlib
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location

# Large, and of no use without a screen or a network.
_LEFT_OUT = {"_pyrepl", "curses", "ensurepip", "idlelib", "pydoc_data", "tkinter", "turtle", "turtledemo", "venv"}

_compressed: dict[str, bytes] = {}
_paths_by_module: dict[str, str] = {}
# With these, a folder that has no `__init__.py` is a package too.
_packages: set[str] = set()


def _read(path: str) -> bytes:
    if path not in _compressed:
        raise FileNotFoundError(path)
    return zlib.decompress(_compressed[path])


def _source(path: str) -> str:
    return decode_source(_read(path))


class _Loader(SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        return _read(path)


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if file := _paths_by_module.get(name):
            return spec_from_file_location(name, file, loader=_Loader(name, file))
        return ModuleSpec(name, None, is_package=True) if name in _packages else None


def _shelve(folder: str, package: tuple[str, ...] = ()) -> None:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        stem = entry.name.removesuffix(".py")
        if "." in stem or (not package and stem in _LEFT_OUT):
            continue
        if entry.is_dir(follow_symlinks=False) and stem.isidentifier():
            _shelve(entry.path, (*package, stem))
        elif stem != entry.name:
            with open(entry.path, "rb") as file:
                _compressed[entry.path] = zlib.compress(file.read(), 1)
            _paths_by_module.setdefault(".".join(package if stem == "__init__" else (*package, stem)), entry.path)
            _packages.update(".".join(package[: depth + 1]) for depth in range(len(package)))
            # An entry of one function is linecache's form for a source that is read when it is needed.
            linecache.cache[entry.path] = (partial(_source, entry.path),)


def stock() -> None:
    """Takes in every module on the path. Later imports come from here, and then from folders added to the path."""
    for folder in filter(os.path.isdir, sys.path):
        _shelve(folder)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())
    sys.path.clear()
    sys.path_importer_cache.clear()
