#include "axpy.h"

kernel void saxpy(float a, global const float *x, global float *y)
{
    size_t i = get_global_id(0);
    y[i] = axpy(a, x[i], y[i]);
}
