/* Runs saxpy from a bundle on the first device of each OpenCL platform. */
#define CL_TARGET_OPENCL_VERSION 120
#define CLKILN_IMPLEMENTATION
#include <clkiln.h>

#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 8, MOST_PLATFORMS = 16 };

static void check(cl_int error, const char *step)
{
    if (error != CL_SUCCESS) {
        fprintf(stderr, "%s failed with error %d\n", step, error);
        exit(1);
    }
}

static void saxpy(cl_context context, cl_device_id device, cl_program program, float *y)
{
    float a = 2, x[COUNT];
    size_t count = COUNT;
    cl_int error;
    for (int i = 0; i < COUNT; i++) {
        x[i] = (float)i;
        y[i] = 1;
    }
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &error);
    check(error, "clCreateCommandQueue");
    cl_kernel kernel = clCreateKernel(program, "saxpy", &error);
    check(error, "clCreateKernel");
    cl_mem xs = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, &error);
    check(error, "clCreateBuffer");
    cl_mem ys = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, y, &error);
    check(error, "clCreateBuffer");
    clSetKernelArg(kernel, 0, sizeof a, &a);
    clSetKernelArg(kernel, 1, sizeof xs, &xs);
    clSetKernelArg(kernel, 2, sizeof ys, &ys);
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL), "the launch");
    check(clEnqueueReadBuffer(queue, ys, CL_TRUE, 0, sizeof x, y, 0, NULL, NULL), "the read");
    clReleaseMemObject(xs);
    clReleaseMemObject(ys);
    clReleaseKernel(kernel);
    clReleaseCommandQueue(queue);
}

int main(int argc, char **argv)
{
    const char *path = argc > 1 ? argv[1] : "saxpy.clbin";
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count;
    int ran = 0;
    check(clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count), "finding an OpenCL driver");

    for (cl_uint p = 0; p < platform_count && p < MOST_PLATFORMS; p++) {
        cl_device_id device;
        cl_int error;
        char name[256] = "";
        float y[COUNT];
        if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS)
            continue;
        clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
        cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
        check(error, "clCreateContext");

        cl_program program = clkiln_load_file(context, path, NULL, &error);
        if (program) {
            saxpy(context, device, program, y);
            printf("%s:", name);
            for (int i = 0; i < COUNT; i++)
                printf(" %g", y[i]);
            printf("\n");
            clReleaseProgram(program);
            ran = 1;
        } else {
            fprintf(stderr, "%s: %s: %s\n", name, path, clkiln_error_name(error));
        }
        clReleaseContext(context);
    }
    return !ran;
}
