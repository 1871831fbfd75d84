constant int odd[] = {1, 3, 5, 7}, even[] = {0, 2, 4, 6};
constant int *constant tables[] = {even, odd};

kernel void k(global int *out) { int g = get_global_id(0); out[g] = tables[g & 1][g >> 1 & 3]; }
