// A square matrix, turned over through tiles of 32x32 by groups of 32x8.
kernel void transpose(global const float *in, global float *out, int n)
{
    local float tile[32][33];
    int x = get_local_id(0), y = get_local_id(1);
    int across = get_group_id(0) * 32, down = get_group_id(1) * 32;
    for (int i = 0; i < 32; i += 8)
        tile[y + i][x] = in[(down + y + i) * n + across + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < 32; i += 8)
        out[(across + y + i) * n + down + x] = tile[x][y + i];
}
