from importlib import resources
from pathlib import Path

SHIPPED_FOLDER = Path(str(resources.files("assets") / "models"))
