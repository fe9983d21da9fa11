"""Keeping memory flat, and explaining when it runs out."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from core.errors import ModelError
from training.recipe import Recipe

_SIGNS = ("out of memory", "can't allocate memory", "not enough memory")


def release_free_memory() -> None:
    """Every document has tensors of new sizes, and glibc's heap would keep growing around them."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


@contextmanager
def memory_advice(recipe: Recipe) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(s in str(error).lower() for s in _SIGNS):
            raise
        size = recipe.candidate_batch_size or recipe.candidates
        if recipe.contrastive and size > 1:
            advice = f"--set candidate_batch_size={size // 2}"
        elif not recipe.activation_checkpointing:
            advice = "--set activation_checkpointing=true"
        else:
            advice = f"--set source_tokens={recipe.source_tokens // 2} and another --out"
        raise ModelError(f"Out of memory. Run the command again with {advice}.") from error
