"""AMD GPUs: linked HSA code objects."""
