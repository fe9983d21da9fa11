"""SummLab under its own name, for `import summlab` and `python -m summlab`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING


def _require_our_package(name: str) -> None:
    """Our packages have common names, and Python looks in the user's folder first."""
    spec = find_spec(name)
    if spec and spec.origin and Path(spec.origin).resolve().parents[1] != _HOME:
        raise ImportError(
            f"Your own `{name}` at {spec.origin} hides SummLab's package of that name, so rename "
            "it or run Python from another folder."
        )


_HOME = Path(__file__).resolve().parent


def main() -> None:
    """Run the `summlab` command."""
    _require_our_package("demo")
    from demo import cli

    cli.main()


if TYPE_CHECKING:
    from core import *  # noqa: F403
else:
    try:
        _require_our_package("core")
        _require_our_package("assets")
    except ImportError as error:
        if __name__ == "__main__":
            raise SystemExit(f"Error: {error}") from None
        raise
    from core import __all__, __dir__, __getattr__, __version__  # noqa: F401

if __name__ == "__main__":
    main()
