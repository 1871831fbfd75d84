/* An application that launches in the ways that a check must survive, and prints what it gets.
 *
 *     checked FILE OPTIONS STEP...
 */
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifndef _WIN32
#include <pthread.h>
#endif

#define CHECK(holds) \
    if (!(holds)) fprintf(stderr, "line %d: not %s\n", __LINE__, #holds), exit(3)
#define SET(kernel, index, value) CHECK(!clSetKernelArg(kernel, index, sizeof(value), &(value)))

enum { SIZE = 4096 };

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static char zeros[SIZE];

static cl_mem buffer(cl_mem_flags flags) {
    return clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, SIZE, zeros, NULL);
}

static cl_mem part(cl_mem whole, size_t offset) {
    const cl_buffer_region region = {offset, SIZE / 4};
    return clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
}

static int first_of(cl_mem memory) {
    int first = -1;
    CHECK(!clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
    return first;
}

static void launch(cl_kernel kernel, size_t size) {
    CHECK(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL));
    clReleaseKernel(kernel);
}

static cl_kernel shared(cl_mem a, cl_mem b, int added) {
    cl_kernel kernel = clCreateKernel(program, "shared", NULL);
    SET(kernel, 0, a);
    SET(kernel, 1, b);
    CHECK(!clSetKernelArg(kernel, 2, sizeof a, NULL) && !clSetKernelArg(kernel, 3, 64, NULL));
    SET(kernel, 4, added);
    return kernel;
}

static int added_to(cl_mem a, cl_mem b) { return launch(shared(a, b, 5), 1), first_of(b); }

static int apart(void) { return added_to(buffer(CL_MEM_HOST_NO_ACCESS), buffer(0)); }

static int same(void) {
    cl_mem one = buffer(0);
    return added_to(one, one);
}

static int parts(void) {
    cl_mem whole = buffer(0);
    return added_to(part(whole, 0), part(whole, SIZE / 2));
}

static int same_part(void) {
    cl_mem whole = buffer(0);
    return added_to(part(whole, SIZE / 2), part(whole, SIZE / 2));
}

static cl_mem on_host(void *at) {
    return clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 64, at, NULL);
}

static int host(void) {
    static int numbers[32] = {0, 100};
    return added_to(buffer(0), on_host(numbers + 1));
}

static int same_host(void) {
    static int numbers[32];
    return added_to(on_host(numbers + 8), on_host(numbers));
}

static int scaled(int much) {
    cl_kernel kernel = clCreateKernel(program, "reals", NULL);
    cl_mem bytes = buffer(0);
    SET(kernel, 0, bytes);
    SET(kernel, 1, much);
    return launch(kernel, 64), first_of(bytes);
}

static int rounded(void) { return scaled(0); }
static int far(void) { return scaled(1); }

static int residue(int much) {
    float x[127];
    for (int i = 0; i < 64; i++) x[i] = 1 / (i + 3.1f);
    for (int i = 0; i < 63; i++) x[64 + i] = x[i] * x[i + 1];
    cl_kernel kernel = clCreateKernel(program, "cancels", NULL);
    cl_mem from = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, NULL), to = buffer(0);
    SET(kernel, 0, from);
    SET(kernel, 1, to);
    SET(kernel, 2, much);
    return launch(kernel, 63), first_of(to);
}

static int cancelled(void) { return residue(0); }
static int spoilt(void) { return residue(1); }

static int image(void) {
    const cl_image_format format = {CL_RGBA, CL_FLOAT};
    const cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 4, 2};
    const size_t origin[] = {2, 1, 0}, region[] = {1, 1, 1};
    float pixels[32] = {[24] = 40};
    cl_mem from = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, pixels, NULL);
    cl_mem to = clCreateImage(context, CL_MEM_WRITE_ONLY, &format, &shape, NULL, NULL);
    cl_sampler how = clCreateSampler(context, 0, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, NULL);
    cl_kernel kernel = clCreateKernel(program, "paints", NULL);
    SET(kernel, 0, from);
    SET(kernel, 1, how);
    SET(kernel, 2, to);
    launch(kernel, 4);
    CHECK(!clEnqueueReadImage(queue, to, CL_TRUE, origin, region, 0, 0, pixels, 0, NULL, NULL));
    return (int)*pixels;
}

static int raced(cl_ulong runs, int much) {
    cl_kernel kernel = clCreateKernel(program, "races", NULL);
    cl_mem out = buffer(0);
    SET(kernel, 0, out);
    SET(kernel, 1, runs);
    SET(kernel, 2, much);
    return launch(kernel, 1), first_of(out);
}

static int runs;
static int reordered(void) { return raced(0, 0); }
static int unsteady(void) { return raced((size_t)&runs, 0); }
static int beyond(void) { return raced((size_t)&runs, 1); }

static int twice(const char *name) {
    cl_mem out = buffer(0);
    for (int i = 0; i < 2; i++) {
        cl_kernel kernel = clCreateKernel(program, name, NULL);
        SET(kernel, 0, out);
        launch(kernel, 1);
    }
    return first_of(out);
}

static int prints(void) { return twice("prints"); }
static int counts(void) { return twice("counts"); }

static int svm(void) {
    int *numbers = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0), first;
    cl_kernel kernel = shared(buffer(0), NULL, 5);
    CHECK(!clEnqueueSVMMemcpy(queue, CL_TRUE, numbers, zeros, SIZE, 0, NULL, NULL));
    CHECK(!clSetKernelArgSVMPointer(kernel, 1, numbers));
    launch(kernel, 1);
    CHECK(!clEnqueueSVMMemcpy(queue, CL_TRUE, &first, numbers, sizeof first, 0, NULL, NULL));
    return first;
}

/* Two launches wait for a write, which waits for the host. All else is gone by then. */
static int gated(void) {
    static const int numbers[] = {100, 7};
    cl_command_queue loose =
        clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    cl_event events[4] = {clCreateUserEvent(context, NULL)};
    cl_mem a = buffer(0), b = buffer(0);
    cl_command_type type;
    const size_t one = 1;
    CHECK(!clEnqueueWriteBuffer(loose, b, CL_FALSE, 0, sizeof numbers, numbers, 1, events,
                                events + 1));
    for (int i = 1; i <= 2; i++) {
        cl_kernel kernel = shared(a, b, 10 * i);
        CHECK(clEnqueueNDRangeKernel(loose, kernel, 0, NULL, &one, &one, 0, NULL, NULL));
        CHECK(!clEnqueueTask(loose, kernel, 1, events + i, events + i + 1));
        clReleaseKernel(kernel);
    }
    clReleaseMemObject(a);
    CHECK(!clSetUserEventStatus(*events, CL_COMPLETE) && !clWaitForEvents(1, events + 3));
    clGetEventInfo(events[3], CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    CHECK(type == CL_COMMAND_TASK || type == CL_COMMAND_NDRANGE_KERNEL);
    return first_of(b);
}

static void CL_CALLBACK launch_next(cl_event event, cl_int status, void *given) {
    void **b_and_done = given;
    launch(shared(buffer(0), b_and_done[0], 5), 1);
    clSetUserEventStatus(b_and_done[1], CL_COMPLETE);
}

static int callback(void) {
    void *b_and_done[] = {buffer(0), clCreateUserEvent(context, NULL)};
    cl_event marker;
    CHECK(!clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker) && !clFlush(queue));
    CHECK(!clSetEventCallback(marker, CL_COMPLETE, launch_next, b_and_done));
    CHECK(!clWaitForEvents(1, (cl_event *)&b_and_done[1]));
    return first_of(b_and_done[0]);
}

/* It goes on with a program from its own cache. */
static int cached(void) {
    static unsigned char binary[1 << 22], *start = binary;
    size_t size;
    CHECK(!clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    CHECK(size <= sizeof binary &&
          !clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, &start, NULL));
    clReleaseProgram(program);
    program = clCreateProgramWithBinary(context, 1, &device, &size, (void *)&start, NULL, NULL);
    CHECK(program && !clBuildProgram(program, 0, NULL, "", NULL, NULL));
    return same();
}

#ifndef _WIN32
static void *add_some(void *sum) {
    for (int i = 0; i < 5; i++) *(int *)sum += apart();
    return NULL;
}

static int threads(void) {
    pthread_t all[4];
    int sums[4] = {0};
    for (int i = 0; i < 4; i++) pthread_create(&all[i], NULL, add_some, &sums[i]);
    for (int i = 0; i < 4; i++) pthread_join(all[i], NULL);
    return sums[0] + sums[1] + sums[2] + sums[3];
}
#endif

#define STEP(name) {#name, name}
static const struct {
    const char *name;
    int (*take)(void);
} STEPS[] = {STEP(apart),     STEP(same),     STEP(parts),     STEP(same_part), STEP(host),
             STEP(same_host), STEP(rounded),  STEP(far),       STEP(image),     STEP(prints),
             STEP(counts),    STEP(svm),      STEP(reordered), STEP(unsteady),  STEP(beyond),
             STEP(gated),     STEP(callback), STEP(cached), STEP(cancelled), STEP(spoilt),
#ifndef _WIN32
             STEP(threads)
#endif
};

int main(int count, char **words) {
    static char source[1 << 14];
    const char *text = source;
    cl_platform_id platform;
    FILE *file = fopen(words[1], "rb");
    CHECK(file && fread(source, 1, sizeof source - 1, file) && !fclose(file));
    CHECK(!clGetPlatformIDs(1, &platform, NULL));
    CHECK(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    CHECK(!clBuildProgram(program, 0, NULL, words[2], NULL, NULL));
    for (int i = 3; i < count; i++)
        for (size_t n = 0; n < sizeof STEPS / sizeof *STEPS; n++)
            if (!strcmp(words[i], STEPS[n].name)) printf("%d\n", STEPS[n].take()), fflush(stdout);
    return clReleaseProgram(program);
}
