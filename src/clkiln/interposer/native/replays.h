/* A launch that is kept with its memory as it was, to be run again on copies of that. */
#pragma once
#include "arguments.h"
#include "comparison.h"
#include "findings.h"

/* A buffer or an image, for all the arguments that name it. */
typedef struct {
    cl_mem original, root; /* only to tell them apart; the second is a sub-buffer's parent */
    cl_uint argument;      /* the first */
    cl_mem_flags flags;
    size_t offset, size;
    uintptr_t host_address; /* under CL_MEM_USE_HOST_PTR */
    cl_image_format format;
    cl_image_desc shape; /* zeros for a buffer */
    element type;
    cl_mem snapshot;
    size_t start; /* in a run's contents */
} kept_memory;

typedef struct {
    size_t size;
    kiln_buffer bytes;
    size_t memory; /* counts from 1, if it is one */
    cl_sampler sampler;
} replayed_argument;

typedef struct {
    cl_uint dimensions;
    const size_t *offset, *global, *local;
} launch_range;

typedef struct {
    cl_context context;
    cl_device_id device;
    launch_range range;
    size_t sizes[3][3];
    kiln_buffer arguments, memories; /* arrays */
    kiln_buffer copied;              /* an event for each snapshot */
    size_t total;                    /* bytes of the memories */
} saved_launch;

#define MEMORIES(of) ITEMS(kept_memory, (of)->memories)
#define MEMORY_COUNT(of) ITEM_COUNT(kept_memory, (of)->memories)

void region_of(const cl_image_desc *shape, size_t region[3]);
/* Of `original`. */
verdict describe_memory(kept_memory *made);

/* These return EQUAL, or why the launch cannot be checked. The lists are the kernel table's. */
verdict save_launch(saved_launch *made, cl_command_queue queue, cl_kernel kernel,
                    launch_range range, strings described, strings pointees);
/* It never waits, so it is safe behind a user event. */
verdict enqueue_snapshots(saved_launch *of, cl_command_queue queue, cl_uint count,
                          const cl_event *events);
/* Once they are complete. All memories follow one another in `contents`. */
verdict read_snapshots(saved_launch *of, cl_command_queue queue, kiln_buffer *contents);
/* Runs a kernel on new memory that starts as `before`. Returns CL_SUCCESS, the launch's error, or 1
 * if the copies failed. `calls` is the table that the kernel was made through. */
cl_int run_on_copies(const saved_launch *of, const call_table *calls, cl_command_queue queue,
                     cl_kernel kernel, kiln_span before, kiln_buffer *after);
void free_saved(saved_launch *freed);
