"""SummLab's library. `__init__.pyi` lists its public API, and every submodule is private."""

import lazy_loader

__version__ = "0.1.0"

# Some modules take seconds to import, so each waits for its first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
