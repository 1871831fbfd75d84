/* c_loader PLATFORM_NAME REPEATS IMAGE OPTIONS BUNDLE...: prints, for each repeat, the
 * milliseconds of the bare driver calls and of clkiln_load_file on each bundle. */
#define _POSIX_C_SOURCE 200809L
#define CL_TARGET_OPENCL_VERSION 120
#define CLKILN_IMPLEMENTATION
#include <clkiln.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static void check(cl_int error) {
    if (error) fprintf(stderr, "error %d\n", error), exit(1);
}

static cl_platform_id find_platform(const char *wanted) {
    cl_platform_id platforms[16];
    cl_uint count;
    char name[256];
    check(clGetPlatformIDs(16, platforms, &count));
    while (count--) {
        check(clGetPlatformInfo(platforms[count], CL_PLATFORM_NAME, sizeof name, name, NULL));
        if (!strcmp(name, wanted)) return platforms[count];
    }
    check(CL_INVALID_PLATFORM);
    return NULL;
}

int main(int count, char **values) {
    cl_device_id device;
    cl_int error;
    size_t kernel_count, size;
    check(clGetDeviceIDs(find_platform(values[1]), CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    check(error);

    /* The bare calls start with the image and the kernels' names in memory. */
    unsigned char *image = malloc(64 << 20);
    size = fread(image, 1, 64 << 20, fopen(values[3], "rb"));
    clkiln_kernel *kernels =
        clkiln_get_kernels(clkiln_open_file(values[5], NULL), NULL, NULL, &kernel_count, NULL);

    int ways = count - 4;
    for (int repeat = 0; repeat < atoi(values[2]); repeat++) {
        double times[8];
        for (int turn = 0; turn < ways; turn++) {
            int way = (repeat + turn) % ways; /* each takes every place in the order */
            cl_program program;
            double start = now();
            if (way) {
                program = clkiln_load_file(context, values[4 + way], NULL, &error);
            } else {
                const unsigned char *binary = image;
                program =
                    clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &error);
                check(error || clBuildProgram(program, 1, &device, values[4], NULL, NULL));
                for (size_t k = 0; k < kernel_count && !error; k++)
                    clReleaseKernel(clCreateKernel(program, kernels[k].name, &error));
            }
            times[way] = now() - start;
            check(error);
            clReleaseProgram(program);
        }
        for (int way = 0; way < ways; way++)
            printf("%f%c", times[way], way + 1 < ways ? ' ' : '\n');
    }
    return 0;
}
