// c = a * b for square matrices, through tiles in local memory.
#include "tile.h"

kernel void matmul(global const float *a, global const float *b,
                   global float *c, int n)
{
    local float left[TILE][TILE], right[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;

    for (int start = 0; start < n; start += TILE) {
        left[y][x] = element(a, n, row, start + x);
        right[y][x] = element(b, n, start + y, column);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < n && column < n)
        c[row * n + column] = sum;
}
