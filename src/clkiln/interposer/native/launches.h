/* Gives each launch to the first version of its kernel whose facts hold, or to the kernel. */
#pragma once
#include "regions.h"

/* What a version's table says of an argument. 1 to 8 is an integer of so many bytes. */
enum { IS_OTHER = 0, IS_BUFFER = 'b', IS_INPUT = 'r', IS_IMAGE = 'i' };

typedef struct {
    int kind, is_known;
    uint64_t bits; /* of an integer, or of a buffer's address as far as alignment goes */
    region region;
    cl_uint overlaps; /* with so many other arguments */
} launch_argument;

typedef struct {
    cl_command_queue queue;
    cl_kernel kernel;
    cl_uint dimensions;
    const size_t *offset, *global, *local;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event *event;
    int is_task;
    size_t own_offset[3], own_global[3]; /* where a version has others than the application */
} launch;

int has_offset(const launch *asked);
uint64_t launch_size(const launch *asked); /* in work-items */

void hook_launches(void);
