/* Loads the specialised versions of a program's kernels. They are a program of their own. */
#pragma once
#include "parts/loading.h"

typedef struct {
    cl_program program;
    kiln_buffer table; /* of the versions, as docs/format.md has it */
    kiln_buffer label; /* S(the program's name, its target, its kernel table), for `watching.c` */
} versions;

extern int wants_versions; /* only once something will look at launches */

/* For a device of a load that has succeeded. If they do not load, there are none. */
versions load_versions(const kiln_load *general, const kiln_device *device);
versions copy_of_label(const versions *from);
void free_versions(versions *freed);

/* For a program that the driver has built as the application asked. This takes `given`. */
void give_versions(cl_program handle, cl_device_id device, versions given);

/* An application may run a program only by way of its binary. The second gives a program that is
 * made of that binary the same label, and returns whether there is one. */
void note_binary(kiln_span binary, const versions *of);
int label_by_binary(cl_program handle, cl_device_id device, kiln_span binary);

int bundle_has_versions(void);
/* Lets the loaders tell the library what they have loaded. */
void hook_loaders(void);
