/* Prints the nanoseconds of an empty kernel's launch, and of creating and building a program.
 *
 * Its build is refused at once by the driver, for an option, so that little else is timed.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 21, LAUNCHES = 2000, BUILDS = 2, SOURCE_SIZE = 50000 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) * 2 - 1; }

static double median(double *times) {
    qsort(times, ROUNDS, sizeof *times, ascending);
    return times[ROUNDS / 2];
}

int main(int count, char **words) {
    static char large[SOURCE_SIZE + 1];
    cl_platform_id platforms[16];
    cl_device_id device;
    clGetPlatformIDs(16, platforms, NULL);
    clGetDeviceIDs(platforms[atoi(words[1])], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    const char *text = "kernel void k(void) {}";
    cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    if (clBuildProgram(program, 0, NULL, "", NULL, NULL)) return 1;
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    memset(large, ' ', SOURCE_SIZE);
    text = memcpy(large, text, strlen(text));
    program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    if (clBuildProgram(program, 0, NULL, "", NULL, NULL)) return 1;
    double launches[ROUNDS], builds[ROUNDS];
    for (size_t round = 0, one = 1; round < ROUNDS; round++) {
        double start = now();
        for (int i = 0; i < LAUNCHES; i++)
            if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL)) return 1;
        clFinish(queue);
        launches[round] = (now() - start) / LAUNCHES;
        start = now();
        for (int i = 0; i < BUILDS; i++) {
            program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
            if (!clBuildProgram(program, 0, NULL, "-no-such-option", NULL, NULL)) return 1;
            clReleaseProgram(program);
        }
        builds[round] = (now() - start) / BUILDS;
    }
    printf("%f %f\n", median(launches), median(builds));
    return 0;
}
