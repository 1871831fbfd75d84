"""AMD code objects, as the library inside AMD's own runtime reads them."""
