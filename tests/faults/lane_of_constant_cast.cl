// Clang leaves each lane of the cast as an expression, within the constant that it stores.
kernel void k(global int *out) {
    int g = get_global_id(0);
    int3 mixed = (int3)(as_int2((char8)(13)), 3);
    int4 sum = convert_int4(convert_double4(mixed.yxyx)) + g;
    out[g] = sum.x - sum.y + sum.w + mixed.z;
}
