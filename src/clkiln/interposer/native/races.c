#include "races.h"

#include "replays.h"

enum { LONG_ROUND = 200 * 1000 * 1000 }; /* nanoseconds; such times repeat well */

typedef struct {
    cl_context context;
    cl_command_queue queue;
    const kept_kernel *general;
    const launch_argument *arguments;
    kept_memory *memories; /* by argument, where it is the first to name one that is copied */
} course;

static cl_mem memory_at(const course *on, cl_uint place) {
    const kiln_buffer *bytes = &on->general->arguments[place].bytes;
    cl_mem found = NULL;
    if (on->arguments[place].kind > 8 && bytes->size) memcpy(&found, bytes->data, sizeof found);
    return found;
}

static const kept_memory *copy_of(const course *on, cl_mem original) {
    for (cl_uint i = 0; original && i < on->general->count; i++)
        if (on->memories[i].original == original) return &on->memories[i];
    return NULL;
}

static cl_mem blank_like(const course *on, const kept_memory *of) {
    cl_image_desc shape = of->shape;
    if (!shape.image_type || shape.image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER) {
        shape.buffer = clCreateBuffer(on->context, CL_MEM_READ_WRITE, of->size, NULL, NULL);
        if (!shape.image_type || !shape.buffer) return shape.buffer;
    }
    cl_mem image = clCreateImage(on->context, of->flags, &of->format, &shape, NULL, NULL);
    if (shape.buffer) clReleaseMemObject(shape.buffer);
    return image;
}

/* Two objects that overlap would come apart as copies, and the kernel might then go astray. */
static int make_copies(course *on) {
    for (cl_uint i = 0; i < on->general->count; i++) {
        cl_mem original = memory_at(on, i);
        if (!original || on->arguments[i].kind == IS_INPUT || copy_of(on, original)) continue;
        for (cl_uint other = 0; other < on->general->count; other++)
            if (memory_at(on, other) != original &&
                regions_overlap(&on->arguments[i].region, &on->arguments[other].region))
                return 0;
        kept_memory *made = &on->memories[i];
        made->original = original;
        if (describe_memory(made) || !(made->snapshot = blank_like(on, made))) return 0;
    }
    return 1;
}

static cl_int fill_copies(const course *on) {
    cl_int error = CL_SUCCESS;
    for (const kept_memory *one = on->memories; one < on->memories + on->general->count; one++) {
        size_t origin[3] = {0}, region[3];
        if (error || !one->original) continue;
        region_of(&one->shape, region);
        error = one->shape.image_type
                    ? clEnqueueCopyImage(on->queue, one->original, one->snapshot, origin, origin,
                                         region, 0, NULL, NULL)
                    : clEnqueueCopyBuffer(on->queue, one->original, one->snapshot, 0, 0, one->size,
                                          0, NULL, NULL);
    }
    return error ?: clFinish(on->queue);
}

/* Another thread may be launching the kernel itself. */
static cl_kernel twin_on_copies(const course *on, cl_kernel kernel) {
    kiln_buffer name = {0};
    cl_program owner = NULL;
    clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof owner, &owner, NULL);
    cl_kernel twin = add_kernel_name(&name, kernel) ? clCreateKernel(owner, kiln_text(&name), NULL)
                                                    : NULL;
    kiln_free(&name);
    for (cl_uint i = 0; twin && i < on->general->count; i++) {
        const kept_argument *given = &on->general->arguments[i];
        const kept_memory *copied = copy_of(on, memory_at(on, i));
        const void *value = given->form == AS_BYTES ? given->bytes.data : NULL;
        if (clSetKernelArg(twin, i, given->size, copied ? &copied->snapshot : value))
            clReleaseKernel(twin), twin = NULL;
    }
    return twin;
}

static uint64_t time_of(const course *on, cl_kernel twin, const launch *as) {
    cl_event done;
    cl_ulong start = 0, end = 0;
    if (fill_copies(on) || clEnqueueNDRangeKernel(on->queue, twin, as->dimensions, as->offset,
                                                  as->global, as->local, 0, NULL, &done))
        return 0;
    if (!clWaitForEvents(1, &done) &&
        !clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL))
        clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    clReleaseEvent(done);
    return end > start ? end - start : 0;
}

static void run_rounds(const course *on, const launch *runners, const cl_kernel *twins, size_t count,
                       int rounds, uint64_t *times) {
    if (!twins[0] || !time_of(on, twins[0], runners)) return; /* which also wakes the device */
    for (uint64_t spent = 0; rounds-- && spent < LONG_ROUND;)
        for (size_t i = 0; i < count; i++) {
            const uint64_t time = twins[i] ? time_of(on, twins[i], &runners[i]) : 0;
            if (time && (!times[i] || time < times[i])) times[i] = time;
            spent += time;
        }
}

static cl_command_queue queue_after(course *on, const launch *asked) {
    cl_device_id device;
    if (clGetCommandQueueInfo(asked->queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL) ||
        clGetCommandQueueInfo(asked->queue, CL_QUEUE_CONTEXT, sizeof on->context, &on->context,
                              NULL) ||
        (asked->wait_count && clWaitForEvents(asked->wait_count, asked->waits)) ||
        clFinish(asked->queue))
        return NULL;
    return clCreateCommandQueue(on->context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
}

void race(const kept_kernel *general, const launch_argument *arguments, const launch *runners,
          size_t count, int rounds, uint64_t *times) {
    course on = {NULL, NULL, general, arguments, calloc(general->count + 1, sizeof *on.memories)};
    cl_kernel *twins = calloc(count, sizeof *twins);
    if (twins && on.memories && (on.queue = queue_after(&on, runners)) && make_copies(&on)) {
        for (size_t i = 0; i < count; i++)
            if (runners[i].kernel) twins[i] = twin_on_copies(&on, runners[i].kernel);
        run_rounds(&on, runners, twins, count, rounds, times);
    }
    if (on.queue) clFinish(on.queue), clReleaseCommandQueue(on.queue);
    for (size_t i = 0; twins && i < count; i++)
        if (twins[i]) clReleaseKernel(twins[i]);
    for (cl_uint i = 0; on.memories && i < general->count; i++)
        if (on.memories[i].snapshot) clReleaseMemObject(on.memories[i].snapshot);
    free(on.memories);
    free(twins);
}
