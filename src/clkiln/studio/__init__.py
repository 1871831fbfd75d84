"""The local web page of `clkiln studio`. Its routes are private to the page that ships with it."""
