"""Lets `python -m fedtempo.cli` stand for `fedtempo`."""

from .app import main

if __name__ == "__main__":
    main()
