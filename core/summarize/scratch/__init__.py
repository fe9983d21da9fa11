"""CDEvalSumm's abstractive networks, which learn to write from scratch."""
