"""The embedded broker: a folder for each queue, and a file for each message.

kombu's own file transport shows a message before it is written, and keeps a routing table that a full disk empties.
"""

import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils.json import dumps, loads


class Channel(virtual.Channel):
    do_restore = False  # the sweeper replaces a message that a stopping worker had not acted on

    def _folder(self, queue: str) -> Path:
        return Path(self.connection.client.transport_options["folder"], queue)

    def _messages(self, queue: str) -> list[Path]:
        return sorted(self._folder(queue).glob("*.msg"))

    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        """Publish by rename, so that a reader sees a whole message or none."""
        self._folder(queue).mkdir(exist_ok=True)
        draft = self._folder(queue) / f"{time.time_ns()}_{uuid.uuid4().hex}.draft"
        try:
            draft.write_text(dumps(message))
            draft.rename(draft.with_suffix(".msg"))
        finally:
            draft.unlink(missing_ok=True)

    def _get(self, queue: str, timeout: float | None = None) -> dict[str, Any]:
        """Take by unlink, which only one reader can win."""
        for path in self._messages(queue):
            try:
                message = path.read_bytes()
                path.unlink()
                return loads(message)
            except (FileNotFoundError, ValueError):  # taken by another worker, or emptied by a power cut
                continue
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._messages(queue))


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "filesystem"
    polling_interval = 0.05
