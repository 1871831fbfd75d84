#include "arguments.h"

#include "drivers.h"

enum { KERNEL_BUCKETS = 4093 };

static kept_kernel *kernel_buckets[KERNEL_BUCKETS];
static mutex kept_mutex;
static kernel_watcher watchers[MOST_WATCHERS];
static int watcher_count;
static call_table behind_arguments;

#define TELL_WATCHERS(event, ...) \
    for (int nth = 0; nth < watcher_count; nth++) \
        if (watchers[nth].event) watchers[nth].event(__VA_ARGS__)

/* Needs the lock. */
static kept_kernel **place_of_kernel(cl_kernel kernel) {
    kept_kernel **at = &kernel_buckets[(uintptr_t)kernel % KERNEL_BUCKETS];
    while (*at && (*at)->handle != kernel) at = &(*at)->next;
    return at;
}

kept_kernel *kept(cl_kernel kernel) {
    lock(&kept_mutex);
    kept_kernel *found = *place_of_kernel(kernel);
    unlock(&kept_mutex);
    return found;
}

int add_kernel_name(kiln_buffer *to, cl_kernel kernel) {
    size_t size = 0;
    return !clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size) &&
           kiln_grow(to, size) &&
           !clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, to->data, NULL);
}

static void store_argument(kept_argument *to, argument_form form, size_t size, const void *value) {
    to->size = size;
    to->bytes.size = to->bytes.bad = 0;
    to->form = !value || kiln_add(&to->bytes, kiln_span_of(value, size)) ? form : UNKNOWN;
}

static cl_kernel start_keeping(cl_kernel kernel, const kept_kernel *original) {
    cl_uint count = 0;
    if (!kernel || clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL))
        return kernel;
    kept_kernel *made = calloc(1, sizeof *made + count * sizeof(kept_argument));
    if (!made) return kernel;
    *made = (kept_kernel){kernel, {0}, original && original->has_exec_info, count, 1};
    for (cl_uint i = 0; original && i < count; i++) {
        const kept_argument *from = &original->arguments[i];
        store_argument(&made->arguments[i], from->form, from->size,
                       from->bytes.size ? from->bytes.data : NULL);
    }
    TELL_WATCHERS(made, made, original);
    lock(&kept_mutex);
    *place_of_kernel(kernel) = made;
    unlock(&kept_mutex);
    return kernel;
}

static cl_kernel CL_API_CALL keep_created(cl_program from, const char *name, cl_int *error) {
    return start_keeping(THROUGH(behind_arguments, clCreateKernel)(from, name, error), NULL);
}

static cl_int CL_API_CALL keep_all_created(cl_program from, cl_uint room, cl_kernel *kernels,
                                           cl_uint *count) {
    cl_uint made = 0;
    cl_int error = THROUGH(behind_arguments, clCreateKernelsInProgram)(from, room, kernels, &made);
    for (cl_uint i = 0; !error && kernels && i < made; i++) start_keeping(kernels[i], NULL);
    if (!error && count) *count = made;
    return error;
}

static cl_kernel CL_API_CALL keep_cloned(cl_kernel original, cl_int *error) {
    cl_kernel clone = THROUGH(behind_arguments, clCloneKernel)(original, error);
    const kept_kernel *known = kept(original);
    return known ? start_keeping(clone, known) : clone;
}

static cl_int CL_API_CALL keep_retained(cl_kernel kernel) {
    lock(&kept_mutex);
    kept_kernel *known = *place_of_kernel(kernel);
    if (known) known->references++;
    unlock(&kept_mutex);
    return THROUGH(behind_arguments, clRetainKernel)(kernel);
}

/* It is forgotten before the driver frees it, which may give its address to another at once. */
static cl_int CL_API_CALL keep_released(cl_kernel kernel) {
    lock(&kept_mutex);
    kept_kernel **at = place_of_kernel(kernel), *known = *at;
    const int is_gone = known && !--known->references;
    if (is_gone) *at = known->next;
    unlock(&kept_mutex);
    if (is_gone) {
        TELL_WATCHERS(gone, known);
        for (cl_uint i = 0; i < known->count; i++) kiln_free(&known->arguments[i].bytes);
        free(known);
    }
    return THROUGH(behind_arguments, clReleaseKernel)(kernel);
}

static cl_int keep_argument(cl_int error, cl_kernel kernel, cl_uint index, argument_form form,
                            size_t size, const void *value) {
    kept_kernel *known = kept(kernel);
    if (!known || index >= known->count) return error;
    if (error) store_argument(&known->arguments[index], UNKNOWN, 0, NULL);
    else store_argument(&known->arguments[index], form, size, value);
    TELL_WATCHERS(set, known, index);
    return error;
}

static cl_int CL_API_CALL keep_set(cl_kernel kernel, cl_uint index, size_t size,
                                   const void *value) {
    cl_int error = THROUGH(behind_arguments, clSetKernelArg)(kernel, index, size, value);
    return keep_argument(error, kernel, index, value ? AS_BYTES : AS_SIZE, size, value);
}

static cl_int CL_API_CALL keep_svm_pointer(cl_kernel kernel, cl_uint index, const void *pointer) {
    cl_int error = THROUGH(behind_arguments, clSetKernelArgSVMPointer)(kernel, index, pointer);
    return keep_argument(error, kernel, index, AS_POINTER, sizeof pointer, &pointer);
}

static cl_int keep_exec_info(cl_int error, cl_kernel kernel) {
    kept_kernel *known = kept(kernel);
    if (known) known->has_exec_info = 1;
    return error;
}

static cl_int CL_API_CALL keep_core_exec_info(cl_kernel kernel, cl_kernel_exec_info name,
                                              size_t size, const void *value) {
    return keep_exec_info(THROUGH(behind_arguments, clSetKernelExecInfo)(kernel, name, size, value),
                          kernel);
}

/* The functions of extensions come by address, past any layer. */
void *function_for_kernel(cl_kernel kernel, const char *name) {
    cl_context context = NULL;
    kiln_buffer devices = {0};
    size_t size = 0;
    const int has_devices =
        !clGetKernelInfo(kernel, CL_KERNEL_CONTEXT, sizeof context, &context, NULL) &&
        !clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, NULL, &size) && size &&
        kiln_grow(&devices, size) &&
        !clGetContextInfo(context, CL_CONTEXT_DEVICES, size, devices.data, NULL);
    cl_platform_id platform = has_devices ? asking(*ITEMS(cl_device_id, devices)).platform : NULL;
    kiln_free(&devices);
    return platform ? clGetExtensionFunctionAddressForPlatform(platform, name) : NULL;
}

#define FOR_EACH_POINTER_SETTER(X) \
    X(clSetKernelArgMemPointerINTEL) \
    X(clSetKernelArgSVMPointerARM) \
    X(clSetKernelArgDevicePointerEXT)

#define POINTER_SETTER(name) \
    static cl_int CL_API_CALL keep_##name(cl_kernel kernel, cl_uint index, const void *pointer) { \
        __typeof__(keep_##name) *set = function_for_kernel(kernel, #name); \
        cl_int error = set ? set(kernel, index, pointer) : CL_INVALID_KERNEL; \
        return keep_argument(error, kernel, index, AS_POINTER, sizeof pointer, &pointer); \
    }
FOR_EACH_POINTER_SETTER(POINTER_SETTER)

static cl_int CL_API_CALL keep_arm_exec_info(cl_kernel kernel, cl_uint name, size_t size,
                                             const void *value) {
    __typeof__(keep_arm_exec_info) *set = function_for_kernel(kernel, "clSetKernelExecInfoARM");
    return keep_exec_info(set ? set(kernel, name, size, value) : CL_INVALID_KERNEL, kernel);
}

static void *keeping(void *address, const char *name) {
#define CHOOSE_SETTER(function) \
    if (address && !strcmp(name, #function)) return (void *)keep_##function;
    FOR_EACH_POINTER_SETTER(CHOOSE_SETTER)
    if (address && !strcmp(name, "clSetKernelExecInfoARM")) return (void *)keep_arm_exec_info;
    return address;
}

static void *CL_API_CALL keep_address_for_platform(cl_platform_id platform, const char *name) {
    return keeping(
        THROUGH(behind_arguments, clGetExtensionFunctionAddressForPlatform)(platform, name), name);
}

static void *CL_API_CALL keep_address(const char *name) {
    return keeping(THROUGH(behind_arguments, clGetExtensionFunctionAddress)(name), name);
}

int keep_arguments(const kernel_watcher *watcher) {
    watchers[watcher_count] = *watcher;
    if (watcher_count) return watcher_count++;
    behind_arguments = front;
    HOOK(clCreateKernel, keep_created);
    HOOK(clCreateKernelsInProgram, keep_all_created);
    HOOK(clCloneKernel, keep_cloned);
    HOOK(clRetainKernel, keep_retained);
    HOOK(clReleaseKernel, keep_released);
    HOOK(clSetKernelArg, keep_set);
    HOOK(clSetKernelArgSVMPointer, keep_svm_pointer);
    HOOK(clSetKernelExecInfo, keep_core_exec_info);
    if (clGetExtensionFunctionAddressForPlatform) {
        HOOK(clGetExtensionFunctionAddressForPlatform, keep_address_for_platform);
        HOOK(clGetExtensionFunctionAddress, keep_address);
    }
    return watcher_count++;
}
