"""`python -m ui`, which is how `accelerate launch -m ui` runs a command."""

from ui.cli import main

main()
