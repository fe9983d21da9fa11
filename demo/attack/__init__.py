"""The Attack tab."""
