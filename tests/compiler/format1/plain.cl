int part(void);
kernel void k(global int *out) { *out = BASE + EXTRA + part(); }
