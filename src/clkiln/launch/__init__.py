"""Launching one kernel from the command line: devices, arguments and results."""
