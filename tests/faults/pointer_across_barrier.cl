// Each work-item keeps its own array, though only a pointer into it is used after the barrier.
kernel void k(global int *out) {
    int g = get_global_id(0);
    int own[4] = {g, g + 100, g + 200, g + 300};
    int *chosen = &own[g & 3];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[g] = *chosen;
}
