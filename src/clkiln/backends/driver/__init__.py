"""Any device: whatever the installed driver compiles."""
