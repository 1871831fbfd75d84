int part(void) { return 3; }
