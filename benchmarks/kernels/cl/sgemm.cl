// C = A * B for square matrices. A group of 16x16 items computes a 64x64 tile.
#define TILE 64
#define DEPTH 16

__attribute__((reqd_work_group_size(16, 16, 1)))
kernel void sgemm(global const float *a, global const float *b, global float *c, int n)
{
    local float left[DEPTH][TILE + 1], right[DEPTH][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int column = get_group_id(0) * TILE, row = get_group_id(1) * TILE;
    float sum[4][4] = {{0}};

    for (int start = 0; start < n; start += DEPTH) {
        for (int i = 0; i < 4; i++) {
            left[x][y + 16 * i] = a[(row + y + 16 * i) * n + start + x];
            right[y][x + 16 * i] = b[(start + y) * n + column + x + 16 * i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < DEPTH; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++)
                    sum[i][j] += left[k][y + 16 * i] * right[k][x + 16 * j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            c[(row + y + 16 * i) * n + column + x + 16 * j] = sum[i][j];
}
