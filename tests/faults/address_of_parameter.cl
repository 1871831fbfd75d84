// options: -cl-std=CL2.0
// A parameter is private, so its address mixes with a variable's.
int chosen(int x, int which) { int y = 7, *p = which ? &x : &y; return *p; }
int stored(int x) { private int *p = &x; *p += 1; return x; }
int cast(uint x) { return *(private uchar *)&x; }

kernel void k(global int *out) {
    int g = get_global_id(0) + out[get_global_id(0)];
    out[g] = chosen(g, g & 1) + stored(g) + cast(g + 256);
}
