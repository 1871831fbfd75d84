"""Serves applications that cannot change: records their builds, and answers them later."""
