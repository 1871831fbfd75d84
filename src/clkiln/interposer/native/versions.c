#include "versions.h"

#include "arguments.h"
#include "digest.h"
#include "parts/load.h"
#include "programs.h"
#include "settings.h"
#include "shipped.h"

int wants_versions;

static kiln_span table_of_versions(const kiln_image *image) {
    kiln_span rest = kiln_after_conditions(image);
    kiln_take_u32(&rest); /* the size of a sub-group, the late values and the premises */
    take_strings(&rest);
    kiln_take_string(&rest);
    return kiln_take_string(&rest);
}

static const kiln_byte *image_record(const clkiln_bundle *bundle, size_t index) {
    return bundle->images + index * bundle->image_size;
}

/* They stand last among a program's images. */
static int program_has_versions(const clkiln_bundle *bundle, const kiln_byte *program) {
    const size_t count = kiln_u32(program + KILN_IMAGE_COUNT);
    const size_t last = kiln_u32(program + KILN_FIRST_IMAGE) + count - 1;
    return count && kiln_u32(image_record(bundle, last) + KILN_FLAGS) & KILN_HOLDS_VERSIONS;
}

static int is_for_target(void *target, kiln_device *device, kiln_buffer *why) {
    return kiln_same(device->image.target, *(kiln_span *)target);
}

versions load_versions(const kiln_load *general, const kiln_device *device) {
    versions found = {0};
    kiln_span target = device->image.target;
    if (!wants_versions) return found;
    kiln_add_string(&found.label, kiln_string_at(general->bundle, general->program + KILN_NAME));
    kiln_add_string(&found.label, target);
    kiln_add_string(&found.label, general->kernel_table);
    if (!program_has_versions(general->bundle, general->program)) return found;
    kiln_load load = {general->context, general->bundle, general->options, .wants_versions = 1};
    load.options.devices = &device->id;
    load.options.device_count = 1;
    load.program = general->program;
    load.known_values = kiln_view(&device->values);
    load.accepts = is_for_target;
    load.accepts_data = &target;
    if ((found.program = kiln_make_program(&load)))
        kiln_add(&found.table, table_of_versions(&load.devices->image));
    else if (load.status.error != CLKILN_NO_IMAGE)
        note("no-versions", kiln_text(&load.program_label), kiln_text(&load.status.text));
    kiln_free(&load.status.text);
    kiln_end(&load);
    return found;
}

versions copy_of_label(const versions *from) {
    versions copy = {0};
    kiln_add(&copy.label, kiln_view(&from->label));
    return copy;
}

void free_versions(versions *freed) {
    if (freed->program) clReleaseProgram(freed->program);
    kiln_free(&freed->table);
    kiln_free(&freed->label);
    *freed = (versions){0};
}

void give_versions(cl_program handle, cl_device_id device, versions given) {
    program *known = given.label.size ? hold(handle) : NULL;
    if (!known && given.label.size && track(handle, DRIVER_S_LIBRARY, NULL, 0))
        known = hold(handle);
    if (known) lock(&known->mutex);
    slot *own = known ? slot_of(known, device) : NULL;
    free_versions(own ? &own->substitute.versions : &given);
    if (own) own->substitute.versions = given;
    if (known) unlock(&known->mutex);
    let_go(known);
}

typedef struct {
    digest of_binary;
    versions labelled;
} given_binary;

static mutex given_mutex;
static kiln_buffer given_binaries;

void note_binary(kiln_span binary, const versions *of) {
    if (!binary.size) return;
    const given_binary added = {digest_of(binary), copy_of_label(of)};
    lock(&given_mutex);
    kiln_add(&given_binaries, BYTES_OF(added));
    unlock(&given_mutex);
}

int label_by_binary(cl_program handle, cl_device_id device, kiln_span binary) {
    if (settings.task != RECORDING) return 0;
    const digest wanted = digest_of(binary);
    versions found = {0};
    lock(&given_mutex);
    const given_binary *all = ITEMS(given_binary, given_binaries);
    for (size_t left = ITEM_COUNT(given_binary, given_binaries); left-- && !found.label.size;)
        if (digest_is(&all[left].of_binary, BYTES_OF(wanted)))
            found = copy_of_label(&all[left].labelled);
    unlock(&given_mutex);
    give_versions(handle, device, found);
    return found.label.size != 0;
}

static clkiln_bundle *bundle_of_versions;
static clkiln_options options_for_loaders;
static call_table behind_loaders;

/* The hooks are chosen before the first build, which is when `shipped.c` opens the bundle. */
int bundle_has_versions(void) {
    clkiln_bundle *bundle = clkiln_open_file(kiln_text(&settings.bundle), NULL);
    int has_any = 0;
    for (uint32_t i = 0; bundle && !has_any && i < bundle->program_count; i++)
        has_any = program_has_versions(bundle, kiln_program_at(bundle, i));
    clkiln_close(bundle);
    return has_any;
}

/* The loader's bundle need not be the library's: a digest tells that the image is the same. */
static void CL_API_CALL on_loaded(cl_program handle, cl_device_id id, const char *name,
                                  const char *variant, const kiln_byte *digest,
                                  const kiln_byte *values, size_t values_size) {
    const clkiln_bundle *bundle = bundle_of_versions;
    kiln_load load = {NULL, bundle, options_for_loaders};
    kiln_device device = {id};
    clGetProgramInfo(handle, CL_PROGRAM_CONTEXT, sizeof load.context, &load.context, NULL);
    load.program = kiln_find_program(bundle, name, variant, &load.status);
    int is_found = 0;
    if (load.program && kiln_read_blob(bundle, load.program + KILN_KERNELS, "the kernel table",
                                       &load.kernel_table, &load.status))
        for (size_t i = 0; !is_found && i < kiln_u32(load.program + KILN_IMAGE_COUNT); i++)
            is_found = kiln_read_image_record(bundle, kiln_u32(load.program + KILN_FIRST_IMAGE) + i,
                                              &device.image, &load.status) &&
                       !memcmp(device.image.record + KILN_DIGEST, digest, KILN_HASH_SIZE);
    if (is_found && (!values_size || kiln_add(&device.values, kiln_span_of(values, values_size))))
        give_versions(handle, id, load_versions(&load, &device));
    kiln_free(&device.values);
    kiln_free(&load.status.text);
}

static void *CL_API_CALL offer_to_loaders(cl_platform_id platform, const char *name) {
    if (name && !strcmp(name, KILN_LOADED)) return (void *)(1 ? on_loaded : (kiln_listener *)0);
    return THROUGH(behind_loaders, clGetExtensionFunctionAddressForPlatform)(platform, name);
}

/* With other options, the general kernels may be others. */
static cl_int CL_API_CALL on_build_again(cl_program handle, cl_uint count,
                                         const cl_device_id *devices, const char *options,
                                         void(CL_CALLBACK *done)(cl_program, void *), void *data) {
    program *known = hold(handle);
    if (known && known->origin == DRIVER_S_LIBRARY) {
        lock(&known->mutex);
        for (cl_uint i = 0; i < known->slot_count; i++)
            free_versions(&known->slots[i].substitute.versions);
        unlock(&known->mutex);
    }
    let_go(known);
    return THROUGH(behind_loaders, clBuildProgram)(handle, count, devices, options, done, data);
}

void hook_loaders(void) {
    if (!(bundle_of_versions = clkiln_open_file(kiln_text(&settings.bundle), NULL))) return;
    kiln_status status = kiln_success();
    read_keys(&options_for_loaders, &status);
    kiln_free(&status.text);
    if (status.error) return; /* or a signature would go unchecked */
    behind_loaders = front;
    HOOK(clGetExtensionFunctionAddressForPlatform, offer_to_loaders);
    HOOK(clBuildProgram, on_build_again);
}
