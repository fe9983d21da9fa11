"""Starts the SummLab app."""

from demo.page import launch

if __name__ == "__main__":
    launch()
