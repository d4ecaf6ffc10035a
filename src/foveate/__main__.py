"""`python -m foveate` is the `foveate` command."""

from foveate.app.cli import main

if __name__ == "__main__":
    main()
