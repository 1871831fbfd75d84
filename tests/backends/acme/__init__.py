"""A made-up vendor, which test_new_vendor.py adds to a copy of clkiln."""
