/* Stands below the interposer, and appends each launch's time to the file `launches`.
 *
 * A line has the kernel's name, its program's number in the order of first launches, and the
 * nanoseconds. That order is all that a program from source has in common with one from a bundle.
 */
#define _GNU_SOURCE
#define CL_NO_EXTENSION_PROTOTYPES
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static union {
    cl_icd_dispatch named;
    void *all[sizeof(cl_icd_dispatch) / sizeof(void *)];
} below, front;

#define CALLS_GO_BELOW
#include "calls.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int turn; /* a file whose lock lets one process at a time have kernels on the device */
static int is_busy;
static FILE *launches;
static cl_program *programs;
static size_t program_count;

static void need(int holds, const char *what) {
    if (!holds) fprintf(stderr, "timer: %s failed\n", what), abort();
}

#define CHECK(call) need((call) == CL_SUCCESS, #call)

/* From NVIDIA's compiler it is PTX, to read beside ours. */
static void save_binary(cl_program program, size_t number) {
    char name[32];
    size_t size;
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    char *binary = malloc(size);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    snprintf(name, sizeof name, "program-%zu.bin", number);
    FILE *file = fopen(name, "wb");
    need(file && fwrite(binary, size, 1, file) && !fclose(file), name);
    free(binary);
}

static size_t number_of(cl_program program) {
    for (size_t number = 0; number < program_count; number++)
        if (programs[number] == program) return number;
    CHECK(clRetainProgram(program)); /* so that no later one has its address */
    programs = realloc(programs, (program_count + 1) * sizeof *programs);
    programs[program_count] = program;
    if (getenv("TIMER_SAVES_BINARIES")) save_binary(program, program_count);
    return program_count++;
}

static void note(cl_kernel kernel, cl_event event) {
    char name[1024];
    cl_program program;
    cl_ulong start, end;
    CHECK(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
    CHECK(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL));
    CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    fprintf(launches, "%s %zu %lu\n", name, number_of(program), (unsigned long)(end - start));
    fflush(launches);
}

/* Only in a pause, since a kernel that follows another process's finds every cache cold. */
static void *give_up_turns(void *unused) {
    for (;; usleep(20000)) {
        pthread_mutex_lock(&mutex);
        if (!is_busy) flock(turn, LOCK_UN);
        is_busy = 0;
        pthread_mutex_unlock(&mutex);
    }
}

static cl_int on_launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                        const size_t *offset, const size_t *global, const size_t *local,
                        cl_uint count, const cl_event *after, cl_event *given) {
    cl_event event;
    pthread_mutex_lock(&mutex);
    need(!flock(turn, LOCK_EX), "flock");
    cl_int error = clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count,
                                          after, &event);
    if (!error) CHECK(clWaitForEvents(1, &event));
    is_busy = 1;
    if (!error) note(kernel, event);
    pthread_mutex_unlock(&mutex);
    if (!error && given) *given = event;
    if (!error && !given) clReleaseEvent(event);
    return error;
}

static cl_command_queue on_queue(cl_context context, cl_device_id device,
                                 cl_command_queue_properties flags, cl_int *error) {
    return clCreateCommandQueue(context, device, flags | CL_QUEUE_PROFILING_ENABLE, error);
}

static cl_command_queue on_queue_with_properties(cl_context context, cl_device_id device,
                                                 const cl_queue_properties *asked, cl_int *error) {
    cl_command_queue_properties flags = 0;
    for (; asked && *asked; asked += 2)
        if (*asked == CL_QUEUE_PROPERTIES) flags = asked[1];
    return on_queue(context, device, flags, error);
}

/* hashcat starts by allocating all the memory that it is told of, which leaves none for others. */
static cl_int on_device_info(cl_device_id device, cl_device_info what, size_t size, void *value,
                             size_t *given) {
    cl_int error = clGetDeviceInfo(device, what, size, value, given);
    cl_ulong *bytes = value, most = 3ull << 30;
    if (!error && bytes && what == CL_DEVICE_GLOBAL_MEM_SIZE && *bytes > most) *bytes = most;
    return error;
}

#define HOOK(name, hook) front.all[(void **)&name - below.all] = (void *)(1 ? hook : name)

static void start(void) {
    void *loader = dlopen(getenv("TIMER_LOADER"), RTLD_NOW);
    turn = open(getenv("TIMER_TURN"), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    launches = fopen("launches", "ae");
    pthread_t thread;
    need(loader && turn >= 0 && launches && !pthread_create(&thread, NULL, give_up_turns, NULL),
         "starting");
#define FIND(index, name, if_missing) below.all[index] = dlsym(loader, #name);
    FOR_EACH_CALL(FIND)
    front = below;
    HOOK(clEnqueueNDRangeKernel, on_launch);
    HOOK(clGetDeviceInfo, on_device_info);
    HOOK(clCreateCommandQueue, on_queue);
    HOOK(clCreateCommandQueueWithProperties, on_queue_with_properties);
}

void *const *front_table(void) {
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start);
    return front.all;
}
