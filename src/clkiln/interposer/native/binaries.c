/* Programs that come from binaries. */
#include "hooks.h"
#include "programs.h"
#include "settings.h"
#include "shadows.h"
#include "shipped.h"

static int have_one_binary(cl_uint count, const size_t *sizes, const unsigned char **binaries) {
    const kiln_span first = kiln_span_of(*binaries, *sizes);
    while (count && kiln_same(kiln_span_of(binaries[count - 1], sizes[count - 1]), first)) count--;
    return !count;
}

/* Beside references, a device whose build was a miss has a binary of the driver's own. */
static int load_binary(kiln_span binary, cl_context context, const cl_device_id *devices,
                       cl_uint count, kiln_buffer *substitutes) {
    if (is_reference(binary)) return load_reference(binary, context, devices, count, substitutes);
    substitute own = {
        clCreateProgramWithBinary(context, 1, devices, &binary.size, &binary.data, NULL, NULL)};
    if (own.program && !clBuildProgram(own.program, 1, devices, "", NULL, NULL) &&
        kiln_add(substitutes, BYTES_OF(own)))
        return 1;
    return free_substitute(&own), 0;
}

static cl_program from_references(cl_context context, cl_uint count, const cl_device_id *devices,
                                  const size_t *sizes, const unsigned char **binaries,
                                  cl_int *statuses) {
    answer loaded = {ANSWERED};
    const cl_uint together = have_one_binary(count, sizes, binaries) ? count : 1;
    for (cl_uint i = 0; i < count; i += together) {
        const int ok = load_binary(kiln_span_of(binaries[i], sizes[i]), context, devices + i,
                                   together, &loaded.substitutes);
        for (cl_uint n = 0; statuses && n < together; n++)
            statuses[i + n] = ok ? CL_SUCCESS : CL_INVALID_BINARY;
        if (!ok) loaded.outcome = REFUSED;
    }
    loaded = reference_with_shadow(context, devices, count, loaded);
    for (cl_uint i = 0; statuses && settings.checks && loaded.outcome == REFUSED && i < count; i++)
        statuses[i] = CL_INVALID_BINARY;
    program *made =
        loaded.outcome == ANSWERED ? placeholder(context, FROM_REFERENCE, devices, count) : NULL;
    for (cl_uint i = 0; made && i < count; i++) {
        made->slots[i].substitute = ITEMS(substitute, loaded.substitutes)[i];
        ITEMS(substitute, loaded.substitutes)[i] = (substitute){0};
    }
    free_answer(&loaded);
    return made ? made->handle : NULL;
}

static cl_program CL_API_CALL on_create_with_binary(cl_context context, cl_uint count,
                                                    const cl_device_id *devices,
                                                    const size_t *sizes,
                                                    const unsigned char **binaries,
                                                    cl_int *statuses, cl_int *error) {
    TIMED("create");
    int is_valid = context && devices && sizes && binaries, has_reference = 0;
    for (cl_uint i = 0; is_valid && i < count; i++) {
        is_valid = devices[i] && sizes[i] && binaries[i];
        has_reference |= is_valid && is_reference(kiln_span_of(binaries[i], sizes[i]));
    }
    if (!is_valid || !has_reference) {
        cl_program own =
            clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, error);
        if (!(own && is_valid && label_by_binary(own, *devices, kiln_span_of(*binaries, *sizes))))
            note("binary", "", "");
        return own;
    }
    cl_program made = from_references(context, count, devices, sizes, binaries, statuses);
    if (error) *error = made ? CL_SUCCESS : CL_INVALID_BINARY;
    return made;
}

void hook_binaries(void) { HOOK(clCreateProgramWithBinary, on_create_with_binary); }
