// Each point's distance to the nearest centre. The points are stored feature by feature.
kernel void kmeans(global const float *points, global const float *centres, global float *out,
                   int count, int clusters, int features)
{
    unsigned point = get_global_id(0);
    float best = FLT_MAX;
    for (int cluster = 0; cluster < clusters; cluster++) {
        float sum = 0;
        for (int f = 0; f < features; f++) {
            float way = points[f * count + point] - centres[cluster * features + f];
            sum += way * way;
        }
        if (sum < best)
            best = sum;
    }
    out[point] = sqrt(best);
}
