"""Reading a file of word vectors."""

import gzip
from pathlib import Path

import numpy as np

from core.errors import InputError


def read_vectors(path: Path) -> tuple[list[str], np.ndarray]:
    """Return the words of a GloVe or word2vec text file, and a matrix with a row for each."""
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            # word2vec's first line holds two sizes.
            lines = (cells for cells in map(str.split, file) if len(cells) > 2)
            read, width = {}, 0
            for cells in lines:
                width = width or len(cells) - 1
                # A few of the largest GloVe's words hold spaces, as ". . ." does.
                if len(cells) <= width + 1 or _is_number(cells[-width - 1]):
                    read[cells[0]] = np.array(cells[1:], np.float32)
        return list(read), np.stack(list(read.values()))
    except (ValueError, EOFError, gzip.BadGzipFile):
        raise InputError(
            f"{path.name} must have a word and the same count of numbers on each line."
        ) from None


def _is_number(cell: str) -> bool:
    return cell.lstrip("-").replace(".", "", 1).isdigit()
