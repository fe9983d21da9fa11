"""The Cross-dataset tab."""
