"""Intel GPUs: zebins from the installed ocloc."""
