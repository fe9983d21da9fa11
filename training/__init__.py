"""Making candidates and fine-tuning. Use it through `training/run.py` or `summlab-train`."""
