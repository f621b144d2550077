"""`python app.py`, and the entry point on Hugging Face Spaces."""

import sys

from ui.cli import main

if __name__ == "__main__":
    main(["serve", *sys.argv[1:]])
