#pragma once

// Try -DTILE=32 in the build options.
#ifndef TILE
#define TILE 16
#endif

// Zero beyond the edge of the matrix.
inline float element(global const float *matrix, int n, int row, int column)
{
    return row < n && column < n ? matrix[row * n + column] : 0;
}
