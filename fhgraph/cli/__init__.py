"""The commands: argument parsing and printing only. Heavy imports wait until they run."""
