"""How long builds take, each beside its baseline."""
