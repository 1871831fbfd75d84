/* Runs the kernel `k` of each bundle or source file that it is given, and prints the results. */
#define CL_TARGET_OPENCL_VERSION 120
#define CLKILN_IMPLEMENTATION
#include <clkiln.h>
#include <stdio.h>
#include <string.h>

static cl_program from_source(cl_context context, const char *path)
{
    static char text[1 << 16];
    const char *start = text;
    FILE *file = fopen(path, "rb");
    size_t size = fread(text, 1, sizeof text, file);
    fclose(file);
    cl_program program = clCreateProgramWithSource(context, 1, &start, &size, NULL);
    return clBuildProgram(program, 0, NULL, "", NULL, NULL) ? NULL : program;
}

int main(int count, char **paths)
{
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    for (int index = 1; index < count; index++) {
        const char *path = paths[index];
        cl_program program = strstr(path, ".clbin") ? clkiln_load_file(context, path, NULL, NULL)
                                                    : from_source(context, path);
        if (!program)
            return 3;
        int out[8] = {0};
        size_t global = 8, local = 4;
        cl_kernel kernel = clCreateKernel(program, "k", NULL);
        cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof out, out, NULL);
        clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL);
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof out, out, 0, NULL, NULL);
        printf("%s:", path);
        for (int item = 0; item < 8; item++)
            printf(" %d", out[item]);
        printf("\n");
    }
    return 0;
}
