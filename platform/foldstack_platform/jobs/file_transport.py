"""kombu's file broker, made safe for several processes."""

import tempfile
import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps, loads


class Channel(filesystem.Channel):
    def _put(self, queue: str, payload: dict[str, Any], **_: Any) -> None:
        """Publish by rename: the stock transport shows a message before it is written."""
        folder = Path(self.data_folder_out)
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            draft = Path(drafts, "message")
            draft.write_text(dumps(payload))
            draft.rename(folder / f"{time.time_ns()}_{uuid.uuid4()}.{queue}.msg")

    def _get(self, queue: str) -> dict[str, Any]:
        """Take by unlink, which only one reader can win; the stock move may copy across file systems."""
        for path in sorted(Path(self.data_folder_in).glob(f"*.{queue}.msg")):
            try:
                message = path.read_bytes()
                path.unlink()
                return loads(message)
            except (FileNotFoundError, ValueError):  # taken by another worker, or emptied by a power cut
                continue
        raise Empty


class Transport(filesystem.Transport):
    Channel = Channel
