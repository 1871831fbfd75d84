"""Radeons that no current driver supports: ISA listings, to read and never to load."""
