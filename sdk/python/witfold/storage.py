"""Key-value storage over the plugin's private folder. Every SDK keeps it the same way."""

import json
from collections.abc import Iterator, MutableMapping
from pathlib import Path
from typing import Any

from .encoding import to_json
from .errors import ToolError

# In hexadecimal, such a key still fits a file's name.
_MAX_KEY_BYTES = 120


class Storage(MutableMapping[str, Any]):
    """A dict of JSON values that is private to this plugin and this tenant, and kept between calls."""

    def __init__(self, data: Path) -> None:
        self._folder = data / "storage"

    def __getitem__(self, key: str) -> Any:
        try:
            return json.loads(self._path(key).read_bytes())
        except FileNotFoundError:
            raise KeyError(key) from None

    def __setitem__(self, key: str, value: object) -> None:
        # A call that is stopped halfway must not leave half a value.
        path, draft = self._path(key), self._folder / "draft"
        self._folder.mkdir(exist_ok=True)
        draft.write_bytes(to_json(value).encode())
        draft.replace(path)

    def __delitem__(self, key: str) -> None:
        try:
            self._path(key).unlink()
        except FileNotFoundError:
            raise KeyError(key) from None

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(bytes.fromhex(path.stem).decode() for path in self._folder.glob("*.json")))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _path(self, key: str) -> Path:
        encoded = key.encode()
        if not 1 <= len(encoded) <= _MAX_KEY_BYTES:
            raise ToolError(f"a storage key has 1 to {_MAX_KEY_BYTES} bytes, not {len(encoded)}")
        return self._folder / f"{encoded.hex()}.json"
