/* Stands between an application and OpenCL: as a layer, preloaded, or in its library's place.
 *
 * In all these files, a call such as clBuildProgram goes on to what lies below: see calls.h.
 */
#define _GNU_SOURCE
#define CL_NO_EXTENSION_PROTOTYPES
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <CL/cl_layer.h>

enum { CALL_COUNT = sizeof(cl_icd_dispatch) / sizeof(void *) };

static union {
    cl_icd_dispatch named;
    void *all[CALL_COUNT];
} below, front;

#define CALLS_GO_BELOW
#include "calls.h"

#define CLKILN_API static __attribute__((unused))
#define CLKILN_IMPLEMENTATION
#define CLKILN_SODIUM
#define CLKILN_ZSTD
#include <clkiln.h>

#include "host.h"
#include "libraries.h"
#include "settings.h"

#include "digest.h"
#include "units.h"
#include "values.h"
#include "matching.h"
#include "bundle.h"
#include "server.h"

#include "programs.h"
#include "kernels.h"
#include "builds.h"
#include "queries.h"
#include "identity.h"

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

EXPORT const int clkiln_interposer = 1; /* tells a copy of this library from a real loader */

static cl_int CL_API_CALL no_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    if (count) *count = 0;
    return CL_PLATFORM_NOT_FOUND_KHR;
}

/* The conditional has the compiler check the hook's type. */
#define HOOK(name, hook) \
    if (name) front.all[(void **)&name - below.all] = (void *)(1 ? hook : name)

static void install_hooks(void) {
    front = below;
    read_settings();
    note("start", "", "");
    if (!settings.bundle.size && !settings.server.size) return;
    HOOK(clCreateProgramWithSource, on_create_with_source);
    HOOK(clCreateProgramWithBinary, on_create_with_binary);
    HOOK(clRetainProgram, on_retain_program);
    HOOK(clReleaseProgram, on_release_program);
    HOOK(clBuildProgram, on_build);
    HOOK(clCompileProgram, on_compile);
    HOOK(clLinkProgram, on_link);
    HOOK(clGetProgramInfo, on_program_info);
    HOOK(clGetProgramBuildInfo, on_build_info);
    HOOK(clCreateKernel, on_create_kernel);
    HOOK(clCreateKernelsInProgram, on_create_kernels);
    HOOK(clCloneKernel, on_clone_kernel);
    HOOK(clRetainKernel, on_retain_kernel);
    HOOK(clReleaseKernel, on_release_kernel);
    HOOK(clGetKernelInfo, on_kernel_info);
    HOOK(clGetKernelArgInfo, on_argument_info);
    if (!settings.identity.size || kiln_map(kiln_text(&settings.identity), &identity)) return;
    HOOK(clGetDeviceInfo, on_device_info);
    HOOK(clGetPlatformInfo, on_platform_info);
    HOOK(clGetDeviceIDs, on_device_ids);
    HOOK(clCreateContextFromType, on_context_from_type);
}

/* Whichever way is taken first decides what lies below. */
static once_flag started = ONCE_FLAG;
static int is_ready, is_a_layer;

static void start_above_loader(void) {
    kiln_buffer path = kiln_empty_buffer();
    void *loader = kiln_add_variable(&path, "CLKILN_OPENCL_LIBRARY")
                       ? open_library(kiln_text(&path))
                       : open_system_loader();
    kiln_free(&path);
#define FIND(index, name, if_missing) below.all[index] = find_symbol(loader, #name);
    FOR_EACH_CALL(FIND)
    if (!clGetPlatformIDs) {
        fprintf(stderr,
                "clkiln: there is no OpenCL library to go on to; set CLKILN_OPENCL_LIBRARY\n");
        clGetPlatformIDs = no_platforms;
    }
    install_hooks();
}

void *const *front_table(void) {
    if (!__atomic_load_n(&is_ready, __ATOMIC_ACQUIRE)) {
        once(&started, start_above_loader);
        __atomic_store_n(&is_ready, 1, __ATOMIC_RELEASE);
    }
    return front.all;
}

static const cl_icd_dispatch *offered_table;
static cl_uint offered_count;

static void start_as_layer(void) {
    memcpy(below.all, offered_table,
           (offered_count < CALL_COUNT ? offered_count : CALL_COUNT) * sizeof(void *));
    is_a_layer = 1;
    install_hooks();
}

EXPORT cl_int CL_API_CALL clGetLayerInfo(cl_layer_info query, size_t room, void *value,
                                         size_t *size) {
    static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (query == CL_LAYER_API_VERSION) return give(BYTES_OF(version), room, value, size);
    return query == CL_LAYER_NAME ? give(with_end("clkiln"), room, value, size) : CL_INVALID_VALUE;
}

/* Under a loader that it already stands above, it is a layer that does nothing. */
EXPORT cl_int CL_API_CALL clInitLayer(cl_uint count, const cl_icd_dispatch *table,
                                      cl_uint *own_count, const cl_icd_dispatch **own_table) {
    if (!table || !own_count || !own_table) return CL_INVALID_VALUE;
    offered_table = table, offered_count = count;
    once(&started, start_as_layer);
    int takes_part = is_a_layer;
    is_a_layer = 0;
    *own_table = takes_part ? &front.named : table;
    *own_count = count < CALL_COUNT ? count : CALL_COUNT;
    return CL_SUCCESS;
}
