// options: -O1
kernel void k(global int *out) {
    int g = get_global_id(0);
    for (int outer = 0; outer < 2; outer++) {
        int inner = 0;
        do out[g] += g; while (++inner < 3);
    }
}
