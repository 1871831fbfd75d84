// A helper indexes and changes its own copy of a struct.
typedef struct { uint values[4]; } record;

__attribute__((noinline)) record spread(record given) {
    vstore4((uint4)(given.values[get_local_id(0) % 4]), 0, given.values);
    return given;
}

kernel void k(global int *out) {
    int g = get_global_id(0);
    record own = {{5, 6, 7, 8}};
    out[g] = spread(own).values[3] + 10 * own.values[g / 16];
}
