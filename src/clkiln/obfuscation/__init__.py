"""Makes embedded source unreadable, without changing what it means to any driver."""
