// y = a * x + y, one element for each work-item.
// Click a line to light its instructions.
kernel void saxpy(float a,
                  global const float *x,
                  global float *y,
                  uint count)
{
    size_t i = get_global_id(0);
    if (i < count)
        y[i] = a * x[i] + y[i];
}
