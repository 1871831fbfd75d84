// A sparse matrix in compressed rows, times a vector: irregular loops and gathers.
kernel void sparse(global const int *starts, global const int *columns, global const float *values,
                   global const float *in, global float *out)
{
    int row = get_global_id(0);
    float sum = 0;
    for (int i = starts[row]; i < starts[row + 1]; i++)
        sum += values[i] * in[columns[i]];
    out[row] = sum;
}
