kernel void k(global int *out) {
    int g = get_global_id(0);
    uint3 size = convert_uint3_sat(as_int3(abs((int3)(out[g] + INT_MIN))));
    out[g] = abs_diff(1, INT_MIN) + (abs_diff(1L, LONG_MIN) >> 60) + size.z + g;
}
