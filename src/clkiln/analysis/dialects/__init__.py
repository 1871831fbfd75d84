"""One reader for each kind of text stage. Each has `read(text) -> list[Line]`."""
