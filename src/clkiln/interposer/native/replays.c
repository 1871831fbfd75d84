#include "replays.h"

#define ASK_MEMORY(memory, query, into) \
    clGetMemObjectInfo(memory, query, sizeof(into), &(into), NULL)
#define ASK_IMAGE(image, query, into) clGetImageInfo(image, query, sizeof(into), &(into), NULL)

enum { PAGE = 4096 };

void region_of(const cl_image_desc *shape, size_t region[3]) {
    const int is_row_of_rows = shape->image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    region[0] = shape->image_width;
    region[1] = (is_row_of_rows ? shape->image_array_size : shape->image_height) ?: 1;
    region[2] = (is_row_of_rows ? 1 : shape->image_array_size ?: shape->image_depth) ?: 1;
}

static verdict describe_image(kept_memory *made, cl_mem_object_type type) {
    cl_image_desc *shape = &made->shape;
    size_t pixel = 0, region[3];
    cl_uint levels = 0, samples = 0;
    shape->image_type = type;
    ASK_IMAGE(made->original, CL_IMAGE_NUM_MIP_LEVELS, levels);
    ASK_IMAGE(made->original, CL_IMAGE_NUM_SAMPLES, samples);
    if (levels > 1 || samples > 1) return ODD_ARGUMENT;
    if (ASK_IMAGE(made->original, CL_IMAGE_FORMAT, made->format) ||
        ASK_IMAGE(made->original, CL_IMAGE_ELEMENT_SIZE, pixel) ||
        ASK_IMAGE(made->original, CL_IMAGE_WIDTH, shape->image_width))
        return NO_COPY;
    if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY)
        ASK_IMAGE(made->original, CL_IMAGE_ARRAY_SIZE, shape->image_array_size);
    if (type == CL_MEM_OBJECT_IMAGE3D)
        ASK_IMAGE(made->original, CL_IMAGE_DEPTH, shape->image_depth);
    if (type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY ||
        type == CL_MEM_OBJECT_IMAGE3D)
        ASK_IMAGE(made->original, CL_IMAGE_HEIGHT, shape->image_height);
    region_of(shape, region);
    made->size = pixel * region[0] * region[1] * region[2];
    made->type = element_of_channel(made->format.image_channel_data_type);
    return EQUAL;
}

verdict describe_memory(kept_memory *made) {
    cl_mem_object_type type;
    cl_bool is_shared = 0;
    void *host = NULL;
    if (ASK_MEMORY(made->original, CL_MEM_TYPE, type) ||
        ASK_MEMORY(made->original, CL_MEM_FLAGS, made->flags) ||
        ASK_MEMORY(made->original, CL_MEM_SIZE, made->size))
        return NO_COPY;
    for (cl_mem parent = made->original; parent;) {
        made->root = parent;
        if (ASK_MEMORY(made->root, CL_MEM_ASSOCIATED_MEMOBJECT, parent)) break;
    }
    ASK_MEMORY(made->root, CL_MEM_USES_SVM_POINTER, is_shared);
    if (made->flags & CL_MEM_USE_HOST_PTR) ASK_MEMORY(made->original, CL_MEM_HOST_PTR, host);
    made->host_address = (uintptr_t)host;
    made->flags &=
        CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY | CL_MEM_KERNEL_READ_AND_WRITE;
    if (is_shared) return HAS_POINTERS;
    if (type != CL_MEM_OBJECT_BUFFER) return describe_image(made, type);
    return ASK_MEMORY(made->original, CL_MEM_OFFSET, made->offset) ? NO_COPY : EQUAL;
}

/* Only the parts of one buffer share their memory as copies too. */
static int would_come_apart(const kept_memory *a, const kept_memory *b) {
    if (a->root == b->root) return a->shape.image_type || b->shape.image_type;
    return a->host_address && b->host_address && a->host_address < b->host_address + b->size &&
           b->host_address < a->host_address + a->size;
}

static int overlap(const kept_memory *a, const kept_memory *b) {
    return a->root == b->root && a->offset < b->offset + b->size && b->offset < a->offset + a->size;
}

/* The driver knows only a type's name, and the bundle what is behind that. */
static element element_of_argument(cl_kernel kernel, cl_uint index, kiln_span pointee) {
    char type[64] = "";
    if (pointee.size) return element_named((const char *)pointee.data);
    clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_NAME, sizeof type - 1, type, NULL);
    return element_named(type);
}

static verdict keep_memory(saved_launch *into, element type, cl_uint index, cl_mem handle,
                           size_t *number) {
    kept_memory made = {handle, .argument = index, .type = type, .start = into->total};
    const verdict described = describe_memory(&made);
    if (described) return described;
    for (*number = 1; *number <= MEMORY_COUNT(into); ++*number) {
        kept_memory *known = &MEMORIES(into)[*number - 1];
        if (known->original != handle && would_come_apart(known, &made)) return OVERLAPS;
        if (overlap(known, &made) && memcmp(&known->type, &made.type, sizeof made.type) != 0)
            known->type = made.type = (element){0};
        if (known->original == handle) return EQUAL;
    }
    into->total += made.size;
    return kiln_add(&into->memories, BYTES_OF(made)) ? EQUAL : NO_COPY;
}

static verdict keep_one_argument(saved_launch *into, const kept_kernel *kernel, cl_uint index,
                                 kiln_span row, kiln_span pointee) {
    const kept_argument *given = &kernel->arguments[index];
    kiln_take_string(&row), kiln_take_string(&row); /* its name and its type's */
    const kiln_span kind = kiln_take_string(&row);
    if (given->form == AS_POINTER) return HAS_POINTERS;
    if (given->form == UNKNOWN) return NO_COPY;
    if (is_text(kind, "pipe") || is_text(kind, "queue")) return ODD_ARGUMENT;
    replayed_argument made = {given->size};
    verdict found = kiln_add(&made.bytes, kiln_view(&given->bytes)) ? EQUAL : NO_COPY;
    void *handle = NULL;
    if (made.bytes.size == sizeof handle && !is_text(kind, "value"))
        memcpy(&handle, made.bytes.data, sizeof handle);
    if (handle && is_text(kind, "sampler")) clRetainSampler(made.sampler = handle);
    else if (handle)
        found = keep_memory(into, element_of_argument(kernel->handle, index, pointee), index,
                            handle, &made.memory);
    return kiln_add(&into->arguments, BYTES_OF(made)) ? found : NO_COPY;
}

verdict save_launch(saved_launch *made, cl_command_queue queue, cl_kernel kernel,
                    launch_range range, strings described, strings pointees) {
    const size_t **parts[] = {&made->range.offset, &made->range.global, &made->range.local};
    const kept_kernel *known = kept(kernel);
    if (!known || known->count != described.count || range.dimensions > 3 ||
        clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof made->context, &made->context, NULL))
        return NO_COPY;
    if (known->has_exec_info) return HAS_POINTERS;
    made->range = range;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (*parts[i])
            *parts[i] = memcpy(made->sizes[i], *parts[i], range.dimensions * sizeof(size_t));
    verdict found = EQUAL;
    for (cl_uint i = 0; !found && i < known->count; i++)
        found = keep_one_argument(made, known, i, next_string(&described),
                                  pointees.count ? next_string(&pointees) : (kiln_span){0});
    return found;
}

/* To buffers of the library's, since the host may have no right to read the application's. */
verdict enqueue_snapshots(saved_launch *of, cl_command_queue queue, cl_uint count,
                          const cl_event *events) {
    for (size_t i = 0; i < MEMORY_COUNT(of); i++) {
        kept_memory *one = &MEMORIES(of)[i];
        size_t origin[3] = {0}, region[3];
        cl_event done;
        region_of(&one->shape, region);
        one->snapshot = clCreateBuffer(of->context, CL_MEM_READ_WRITE, one->size, NULL, NULL);
        if (!one->snapshot ||
            (one->shape.image_type
                 ? clEnqueueCopyImageToBuffer(queue, one->original, one->snapshot, origin, region,
                                              0, count, events, &done)
                 : clEnqueueCopyBuffer(queue, one->original, one->snapshot, 0, 0, one->size, count,
                                       events, &done)) ||
            !kiln_add(&of->copied, BYTES_OF(done)))
            return NO_COPY;
    }
    return EQUAL;
}

verdict read_snapshots(saved_launch *of, cl_command_queue queue, kiln_buffer *contents) {
    if (!kiln_grow(contents, of->total)) return NO_COPY;
    for (size_t i = 0; i < MEMORY_COUNT(of); i++) {
        kept_memory *one = &MEMORIES(of)[i];
        if (clEnqueueReadBuffer(queue, one->snapshot, CL_TRUE, 0, one->size,
                                contents->data + one->start, 0, NULL, NULL))
            return NO_COPY;
        clReleaseMemObject(one->snapshot);
        one->snapshot = NULL;
    }
    return EQUAL;
}

/* One run's memory. `owned` is an array of all that it has made. */
typedef struct {
    const saved_launch *of;
    const call_table *calls;
    kiln_span before;
    kiln_buffer owned;
} copying;

static cl_mem own_copy(copying *run, cl_mem made) {
    if (made && !kiln_add(&run->owned, BYTES_OF(made)))
        return THROUGH(*run->calls, clReleaseMemObject)(made), NULL;
    return made;
}

static void CL_CALLBACK free_host_memory(cl_mem unused, void *block) { free(block); }

/* It has the place in a page that the application's has, on which a version of the kernel may
 * depend. */
static cl_mem buffer_on_host(copying *run, cl_mem_flags flags, kiln_span bytes, uintptr_t like) {
    kiln_byte *block = malloc(bytes.size + PAGE);
    if (!block) return NULL;
    void *host = memcpy(block + (like - (uintptr_t)block) % PAGE, bytes.data, bytes.size);
    cl_mem made = THROUGH(*run->calls, clCreateBuffer)(
        run->of->context, flags | CL_MEM_USE_HOST_PTR, bytes.size, host, NULL);
    if (!made) free(block);
    else clSetMemObjectDestructorCallback(made, free_host_memory, block);
    return own_copy(run, made);
}

static cl_mem buffer_of(copying *run, cl_mem_flags flags, kiln_span bytes, uintptr_t host_address) {
    if (host_address) return buffer_on_host(run, flags, bytes, host_address);
    return own_copy(
        run, THROUGH(*run->calls, clCreateBuffer)(run->of->context, flags | CL_MEM_COPY_HOST_PTR,
                                                  bytes.size, (void *)bytes.data, NULL));
}

static kiln_span first_contents(const copying *run, const kept_memory *of) {
    return part_of(run->before, of->start, of->start + of->size);
}

static cl_mem copy_of_image(copying *run, const kept_memory *of) {
    cl_image_desc shape = of->shape;
    const kiln_span bytes = first_contents(run, of);
    const int is_over_buffer = shape.image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER;
    if (is_over_buffer && !(shape.buffer = buffer_of(run, CL_MEM_READ_WRITE, bytes, 0)))
        return NULL;
    return own_copy(run,
                    THROUGH(*run->calls, clCreateImage)(
                        run->of->context, of->flags | (is_over_buffer ? 0 : CL_MEM_COPY_HOST_PTR),
                        &of->format, &shape, is_over_buffer ? NULL : (void *)bytes.data, NULL));
}

/* Copies as much of a buffer as its parts among the arguments span, and makes those parts of it. */
static void copy_family(copying *run, const kept_memory *first, cl_mem *copies) {
    const kept_memory *const all = MEMORIES(run->of), *const last = all + MEMORY_COUNT(run->of);
    size_t start = SIZE_MAX, end = 0;
    cl_mem_flags flags = CL_MEM_READ_WRITE;
    kiln_buffer bytes = {0};
    for (const kept_memory *one = first; one < last; one++) {
        if (one->root != first->root) continue;
        if (one->original == one->root) flags = one->flags;
        if (one->offset < start) start = one->offset;
        if (one->offset + one->size > end) end = one->offset + one->size;
    }
    if (!kiln_grow(&bytes, end - start)) return;
    memset(bytes.data, 0, bytes.size);
    for (const kept_memory *one = first; one < last; one++)
        if (one->root == first->root)
            memcpy(bytes.data + one->offset - start, first_contents(run, one).data, one->size);
    const uintptr_t host = first->host_address ? first->host_address - first->offset + start : 0;
    cl_mem whole = buffer_of(run, flags, kiln_view(&bytes), host);
    for (const kept_memory *one = first; whole && one < last; one++) {
        const cl_buffer_region part = {one->offset - start, one->size};
        if (one->root != first->root) continue;
        copies[one - all] =
            one->original == one->root
                ? whole
                : own_copy(run, THROUGH(*run->calls, clCreateSubBuffer)(
                                    whole, one->flags, CL_BUFFER_CREATE_TYPE_REGION, &part, NULL));
    }
    kiln_free(&bytes);
}

static cl_int launch_on(const copying *run, cl_command_queue queue, cl_kernel kernel,
                        const cl_mem *copies) {
    const launch_range *range = &run->of->range;
    cl_int error = CL_SUCCESS, status = CL_COMPLETE;
    cl_event done;
    for (cl_uint i = 0; !error && i < ITEM_COUNT(replayed_argument, run->of->arguments); i++) {
        const replayed_argument *one = &ITEMS(replayed_argument, run->of->arguments)[i];
        const void *value = one->bytes.size ? one->bytes.data : NULL;
        error = THROUGH(*run->calls, clSetKernelArg)(
            kernel, i, one->size, one->memory ? &copies[one->memory - 1] : value);
    }
    if (!error)
        error = THROUGH(*run->calls, clEnqueueNDRangeKernel)(queue, kernel, range->dimensions,
                                                             range->offset, range->global,
                                                             range->local, 0, NULL, &done);
    if (error) return error;
    error = clFinish(queue);
    clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    THROUGH(*run->calls, clReleaseEvent)(done);
    return status < 0 ? status : error;
}

static int read_copy(const kept_memory *of, cl_command_queue queue, cl_mem copy, void *into) {
    size_t origin[3] = {0}, region[3];
    region_of(&of->shape, region);
    return !(
        of->shape.image_type
            ? clEnqueueReadImage(queue, copy, CL_TRUE, origin, region, 0, 0, into, 0, NULL, NULL)
            : clEnqueueReadBuffer(queue, copy, CL_TRUE, 0, of->size, into, 0, NULL, NULL));
}

cl_int run_on_copies(const saved_launch *of, const call_table *calls, cl_command_queue queue,
                     cl_kernel kernel, kiln_span before, kiln_buffer *after) {
    copying run = {of, calls, before};
    const kept_memory *all = MEMORIES(of);
    cl_mem *copies = calloc(MEMORY_COUNT(of) + 1, sizeof *copies);
    after->size = 0;
    cl_int error = !copies || !kiln_grow(after, of->total);
    for (size_t i = 0; !error && i < MEMORY_COUNT(of); i++) {
        if (all[i].shape.image_type) copies[i] = copy_of_image(&run, &all[i]);
        else if (!copies[i]) copy_family(&run, &all[i], copies);
        error = !copies[i];
    }
    if (!error) error = launch_on(&run, queue, kernel, copies);
    for (size_t i = 0; !error && i < MEMORY_COUNT(of); i++)
        error = !read_copy(&all[i], queue, copies[i], after->data + all[i].start);
    for (size_t left = ITEM_COUNT(cl_mem, run.owned); left; left--)
        THROUGH(*calls, clReleaseMemObject)(ITEMS(cl_mem, run.owned)[left - 1]);
    kiln_free(&run.owned);
    free(copies);
    return error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_HOST_MEMORY ? 1 : error;
}

void free_saved(saved_launch *freed) {
    for (size_t i = 0; i < ITEM_COUNT(replayed_argument, freed->arguments); i++) {
        replayed_argument *one = &ITEMS(replayed_argument, freed->arguments)[i];
        if (one->sampler) clReleaseSampler(one->sampler);
        kiln_free(&one->bytes);
    }
    for (size_t i = 0; i < MEMORY_COUNT(freed); i++)
        if (MEMORIES(freed)[i].snapshot) clReleaseMemObject(MEMORIES(freed)[i].snapshot);
    for (size_t i = 0; i < ITEM_COUNT(cl_event, freed->copied); i++)
        clReleaseEvent(ITEMS(cl_event, freed->copied)[i]);
    kiln_free(&freed->arguments);
    kiln_free(&freed->memories);
    kiln_free(&freed->copied);
}
