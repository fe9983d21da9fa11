"""Training the faithfulness checker."""
