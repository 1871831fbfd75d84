// An unsigned counter passes 2**31.
kernel void k(global int *out) {
    int g = get_global_id(0);
    uint end = out[g] + 0x80000000u + g, total = 0;
    for (uint i = end / 5 * 5 - 10; i != end; i++)
        total = total * 3 + 1;
    out[g] = total;
}
