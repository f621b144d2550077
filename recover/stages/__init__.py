"""The steps of one recovery, a module each. `recover.engine` runs them in order."""
