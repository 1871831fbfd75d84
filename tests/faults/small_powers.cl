// Constant exponents that become products, and one beside them that does not.
kernel void k(global int *out) {
    int g = get_global_id(0);
    float x = out[g] + g % 7 - 3;
    float powers[] = {pown(x, 0), pow(x, 1.0f), pown(x, 2), pow(x, 3.0f), pown(x, 4),
                      pow(x, 5.0f), pown(x, 6), pown(x, 7), pow(x, 8.0f), pown(x, 9)};
    out[g] = rint(powers[g % 10]);
}
