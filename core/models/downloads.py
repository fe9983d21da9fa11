"""How far a model's download has come."""

import time
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants

_STALLED_SECONDS = 30


def bytes_downloading() -> int:
    """The size so far of the Hub files being written now, by any thread."""
    total = 0
    for path in Path(constants.HF_HUB_CACHE).glob("models--*/blobs/*.incomplete"):
        with suppress(FileNotFoundError):  # it has just finished
            status = path.stat()
            total += status.st_size if time.time() - status.st_mtime < _STALLED_SECONDS else 0
    return total
