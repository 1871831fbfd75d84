"""AMD code objects, as AMD's own runtimes and their library read them."""
