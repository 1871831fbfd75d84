// Every work-item enters the outer loop, and they leave it at different times.
kernel void k(global int *out) {
    int g = get_global_id(0), bits = 1;
    for (uint i = 0; i < (uint)get_local_id(0) % 5u + 1; i++) {
        for (uint j = 0; j < 3; j++)
            bits ^= ((private uchar *)&bits)[(uint)get_local_id(0) % 4u];
        out[g] += 2;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}
