"""Files that ship with SummLab. Read them through importlib.resources."""
