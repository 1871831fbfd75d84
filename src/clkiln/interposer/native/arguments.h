/* Keeps the arguments of the application's kernels. It hooks nothing until a feature asks. */
#pragma once
#include "host.h"

typedef enum {
    UNKNOWN,    /* not set, or the last call that set it failed */
    AS_BYTES,   /* clSetKernelArg with a value, which may be a cl_mem or a cl_sampler */
    AS_SIZE,    /* clSetKernelArg with NULL: local memory, or a null buffer */
    AS_POINTER, /* SVM, or an extension's kind of it; `bytes` is the pointer */
} argument_form;

typedef struct {
    argument_form form;
    size_t size;
    kiln_buffer bytes;
} kept_argument;

enum { MOST_WATCHERS = 3 };

/* OpenCL lets one thread at a time set or clone a kernel, and none launch it meanwhile. So this
 * needs no lock, as long as a launch only reads it. No cl_mem in it is retained. */
typedef struct kept_kernel {
    cl_kernel handle;
    void *notes[MOST_WATCHERS]; /* each watcher's own, at first NULL */
    int has_exec_info;          /* so it may reach memory that is no argument */
    cl_uint count;
    size_t references;
    struct kept_kernel *next;
    kept_argument arguments[];
} kept_kernel;

/* Any of these may be NULL. */
typedef struct {
    void (*made)(kept_kernel *kernel, const kept_kernel *cloned_from);
    void (*set)(kept_kernel *kernel, cl_uint index);
    void (*gone)(kept_kernel *kernel); /* before the driver's last release */
} kernel_watcher;

/* Call it while hooks are installed, after hook_kernels and hook_extensions. Returns the watcher's
 * place in `notes`. */
int keep_arguments(const kernel_watcher *watcher);
/* NULL if the kernel is not known. It lasts as long as the application holds the kernel. */
kept_kernel *kept(cl_kernel kernel);
int add_kernel_name(kiln_buffer *to, cl_kernel kernel);
/* The address of an extension's function, in the kernel's own driver. */
void *function_for_kernel(cl_kernel kernel, const char *name);

/* For a hook in front of other hooks: copy `front` to a table first, and go on through that. */
#define THROUGH(table, name) ((__typeof__(name))(table).all[(void **)&name - below.all])
