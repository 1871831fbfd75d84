// options: -cl-std=CL2.0
// A float's low byte, stored through a generic pointer.
__attribute__((noinline)) void set_byte(uchar *place, float value) { *place = as_int(value * 3); }

kernel void k(global int *out) {
    int g = get_global_id(0);
    uchar own;
    set_byte(g % 2 ? &own : (uchar *)&out[g], 4194304 + g);
    out[g] += g % 2 ? own : 0;
}
