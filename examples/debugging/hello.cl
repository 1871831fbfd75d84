__constant char message[] = "Hello, World!";

int strlen(__constant char *text)
{
    int count = 0;
    while (text[count])
        count++;
    return count;
}

__kernel void hello(__global char *out)
{
    size_t tid = get_global_id(0);
    int size = strlen(message);
    out[tid] = tid < size ? message[tid] : 0;
}
