/* What an application asks about a program, some step of which was answered or put off. */
#include "builds.h"
#include "hooks.h"
#include "parts/programs.h"
#include "settings.h"
#include "upgrade.h"

static kiln_span binary_to_give(program *of, slot *own) {
    const substitute *in_place = &own->substitute;
    if (in_place->has_no_binary) return kiln_view(&in_place->reference);
    if (in_place->program) return binary_of(in_place->program, own);
    if (own->state == THE_DRIVER_S) return binary_of(of->handle, own);
    const int may_compile = !settings.is_strict && settings.task != PRETENDING;
    cl_program object = own->state == COMPILED && may_compile ? drivers_input(of) : NULL;
    return object ? binary_of(object, own) : kiln_span_of_text("");
}

static cl_int give_binaries(program *of, cl_program_info query, size_t room, void *value,
                            size_t *size) {
    const size_t total = of->slot_count * sizeof(size_t);
    if (value && room < total) return CL_INVALID_VALUE;
    for (cl_uint i = 0; value && i < of->slot_count; i++) {
        const kiln_span binary = binary_to_give(of, &of->slots[i]);
        if (query == CL_PROGRAM_BINARY_SIZES) ((size_t *)value)[i] = binary.size;
        else if (((void **)value)[i]) memcpy(((void **)value)[i], binary.data, binary.size);
    }
    if (size) *size = total;
    return CL_SUCCESS;
}

static cl_int give_devices(const program *of, size_t room, void *value, size_t *size) {
    kiln_buffer devices = {0};
    for (cl_uint i = 0; i < of->slot_count; i++) kiln_add(&devices, BYTES_OF(of->slots[i].device));
    cl_int error = give(kiln_view(&devices), room, value, size);
    kiln_free(&devices);
    return error;
}

static cl_int give_program_info(program *of, cl_program_info query, size_t room, void *value,
                                size_t *size) {
    cl_program asked = of->handle;
    switch (query) {
    case CL_PROGRAM_BINARY_SIZES:
    case CL_PROGRAM_BINARIES: return give_binaries(of, query, room, value, size);
    case CL_PROGRAM_NUM_DEVICES: return give(BYTES_OF(of->slot_count), room, value, size);
    case CL_PROGRAM_DEVICES: return give_devices(of, room, value, size);
    case CL_PROGRAM_SOURCE:
        if (is_placeholder(of)) return give(with_end(""), room, value, size);
        break;
    case CL_PROGRAM_IL:
        return give(of->origin == FROM_IL ? kiln_view(&of->source) : kiln_span_of("", 0), room,
                    value, size);
    case CL_PROGRAM_NUM_KERNELS:
    case CL_PROGRAM_KERNEL_NAMES:
    case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
    case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT:
        if (!(asked = executable_of(of))) return CL_INVALID_PROGRAM_EXECUTABLE;
    }
    return clGetProgramInfo(asked, query, room, value, size);
}

static cl_int CL_API_CALL on_program_info(cl_program handle, cl_program_info query, size_t room,
                                          void *value, size_t *size) {
    program *known = hold(handle);
    if (known) lock(&known->mutex);
    const int is_ours = known && (!is_the_driver_s(known) ||
                                  (query == CL_PROGRAM_IL && additions_of(known->slots->device)));
    cl_int error = is_ours ? give_program_info(known, query, room, value, size) : CL_SUCCESS;
    if (known && query == CL_PROGRAM_BINARIES && settings.task == RECORDING)
        for (slot *own = known->slots; own < known->slots + known->slot_count; own++)
            if (own->substitute.versions.label.size)
                note_binary(binary_to_give(known, own), &own->substitute.versions);
    if (known) unlock(&known->mutex);
    let_go(known);
    return is_ours ? error : clGetProgramInfo(handle, query, room, value, size);
}

static cl_program_binary_type binary_type(const program *of, const slot *own) {
    if (own->substitute.program) return CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
    if (own->state != COMPILED) return CL_PROGRAM_BINARY_TYPE_NONE;
    return of->is_library ? CL_PROGRAM_BINARY_TYPE_LIBRARY : CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT;
}

static cl_int give_build_info(const program *of, const slot *own, cl_program_build_info query,
                              size_t room, void *value, size_t *size) {
    const cl_program_binary_type type = binary_type(of, own);
    const cl_build_status status = own->state == UNBUILT      ? CL_BUILD_NONE
                                   : own->state == HAS_FAILED ? CL_BUILD_ERROR
                                                              : CL_BUILD_SUCCESS;
    switch (query) {
    case CL_PROGRAM_BUILD_STATUS: return give(BYTES_OF(status), room, value, size);
    case CL_PROGRAM_BINARY_TYPE: return give(BYTES_OF(type), room, value, size);
    case CL_PROGRAM_BUILD_OPTIONS:
        return give(with_end(kiln_text(&own->options)), room, value, size);
    case CL_PROGRAM_BUILD_LOG: return give(with_end(kiln_text(&own->log)), room, value, size);
    }
    cl_program asked = own->state == BUILT ? own->substitute.program : of->handle;
    return clGetProgramBuildInfo(asked, own->device, query, room, value, size);
}

/* To a driver a stub is an error that asks for clkiln. Here the real cause is known. */
static int failed_on_a_stub(const program *of, const slot *own) {
    kiln_buffer log = {0};
    if (own->log.size) kiln_print_build_log(of->handle, own->device, &log);
    const int has_failed = find_text(kiln_view(&log), "clkiln stub ") != NULL;
    kiln_free(&log);
    return has_failed;
}

static cl_int CL_API_CALL on_build_info(cl_program handle, cl_device_id device,
                                        cl_program_build_info query, size_t room, void *value,
                                        size_t *size) {
    program *known = hold(handle);
    if (!known) return clGetProgramBuildInfo(handle, device, query, room, value, size);
    lock(&known->mutex);
    const slot *own = slot_of(known, device);
    const int is_ours = own && (own->state != THE_DRIVER_S ||
                                (query == CL_PROGRAM_BUILD_LOG && failed_on_a_stub(known, own)));
    cl_int error = is_ours ? give_build_info(known, own, query, room, value, size) : CL_SUCCESS;
    if (!own && is_placeholder(known)) error = CL_INVALID_DEVICE;
    unlock(&known->mutex);
    let_go(known);
    return is_ours || error ? error
                            : clGetProgramBuildInfo(handle, device, query, room, value, size);
}

void hook_queries(void) {
    HOOK(clGetProgramInfo, on_program_info);
    HOOK(clGetProgramBuildInfo, on_build_info);
}
