/* CLKILN_CHECK: takes a snapshot ahead of each launch, and checks the launch once that is complete.
 *
 * The application's queue gets only those copies. All else runs on a queue of the check's own, in
 * one of the application's calls, and never waits for what the application has yet to do.
 */
#include "hooks.h"
#include "kernels.h"
#include "shipped.h"
#include "verdicts.h"

#ifdef _WIN32
#define pause_briefly() Sleep(1)
#else
#include <unistd.h>
#define pause_briefly() usleep(50)
#endif

enum { PATIENCE_SECONDS = 5, MOST_WAITING = 4096, MOST_WAITING_BYTES = 1 << 30 };

static call_table behind_checks;
static mutex waiting_mutex, judging_mutex;
/* The first lock guards these. */
static launch_check *waiting_checks;
static size_t waiting_count, waiting_bytes, running_callbacks;
static kiln_buffer unset_events; /* the user events for which a snapshot may be waiting */

static void free_check(launch_check *freed) {
    free_saved(&freed->launch);
    if (freed->drivers) clReleaseProgram(freed->drivers);
    if (freed->shadow) THROUGH(behind_checks, clReleaseProgram)(freed->shadow);
    kiln_free(&freed->kernel);
    free(freed);
}

/* CL_COMPLETE, an error, or more while any is still to come. */
static cl_int state_of_snapshots(const saved_launch *launch) {
    cl_int status = CL_COMPLETE;
    for (size_t i = 0; !status && i < ITEM_COUNT(cl_event, launch->copied); i++)
        if (clGetEventInfo(ITEMS(cl_event, launch->copied)[i], CL_EVENT_COMMAND_EXECUTION_STATUS,
                           sizeof status, &status, NULL))
            return CL_INVALID_EVENT;
    return status;
}

/* A snapshot may be behind a user event or another queue, so no wait is endless, or comes twice. */
static int is_ready(launch_check *check, int may_wait) {
    const double deadline = seconds_now() + (may_wait && !check->was_waited_for) * PATIENCE_SECONDS;
    check->was_waited_for |= may_wait;
    while (state_of_snapshots(&check->launch) > 0) {
        if (seconds_now() >= deadline) return 0;
        pause_briefly();
    }
    return 1;
}

/* Only the thread that judges takes one off the list, and others add to its end. */
static void judge_those_ready(void) {
    lock(&waiting_mutex);
    const int may_judge =
        waiting_checks && !running_callbacks; /* which must not wait for a driver */
    unlock(&waiting_mutex);
    if (!may_judge) return;
    lock(&judging_mutex);
    lock(&waiting_mutex);
    int may_wait = !unset_events.size;
    for (launch_check **at = &waiting_checks, *check; (check = *at);) {
        unlock(&waiting_mutex);
        const int is_due = is_ready(check, may_wait);
        kiln_buffer detail = {0};
        if (is_due) {
            const int has_copies = state_of_snapshots(&check->launch) == CL_COMPLETE;
            const verdict found =
                has_copies ? judge_launch(check, &behind_checks, &detail) : NO_COPY;
            end_launch(check->tally, found, kiln_text(&detail));
        }
        kiln_free(&detail);
        lock(&waiting_mutex);
        if (!is_due) {
            may_wait = 0, at = &check->next;
            continue;
        }
        *at = check->next;
        waiting_count--, waiting_bytes -= check->launch.total;
        unlock(&waiting_mutex);
        free_check(check);
        lock(&waiting_mutex);
    }
    unlock(&waiting_mutex);
    unlock(&judging_mutex);
}

static void add_waiting(launch_check *check) {
    lock(&waiting_mutex);
    launch_check **at = &waiting_checks;
    while (*at) at = &(*at)->next;
    *at = check;
    waiting_count++, waiting_bytes += check->launch.total;
    unlock(&waiting_mutex);
}

static int has_room_to_wait(void) {
    lock(&waiting_mutex);
    const int has_room = waiting_count < MOST_WAITING && waiting_bytes < MOST_WAITING_BYTES;
    unlock(&waiting_mutex);
    return has_room;
}

/* Adds what follows the kernel's name in its program's table. */
static verdict take_programs(launch_check *check, const substitute *own, kiln_buffer *row) {
    if (!own->shadow) return own->unchecked ?: NOT_SERVED;
    clRetainProgram(check->drivers = own->program);
    retain_program(check->shadow = own->shadow);
    check->effects = own->guessed_effects;
    kiln_span table = kiln_view(&own->kernels);
    for (strings kernels = take_strings(&table); kernels.count && !row->size;) {
        kiln_span rest = next_string(&kernels);
        if (is_text(kiln_take_string(&rest), kiln_text(&check->kernel))) kiln_add(row, rest);
    }
    return EQUAL;
}

/* Finds the kernel's tally and its two programs. */
static verdict identify_kernel(launch_check *check, cl_kernel kernel, kiln_buffer *row) {
    if (!add_kernel_name(&check->kernel, kernel)) return NO_COPY;
    program *owner = hold_owner(kernel, NULL);
    if (owner) lock(&owner->mutex);
    const slot *own = owner ? slot_of(owner, check->launch.device) : NULL;
    const verdict found = own ? take_programs(check, &own->substitute, row) : NOT_SERVED;
    const char *name = own ? program_referred_to(kiln_view(&own->substitute.reference)) : "";
    check->tally = tally_of(name, kiln_text(&check->kernel));
    if (owner) unlock(&owner->mutex);
    let_go(owner);
    return found;
}

static verdict keep_described(launch_check *check, cl_command_queue queue, cl_kernel kernel,
                              launch_range range, kiln_span row) {
    if (!kiln_skip(&row, 12)) return DIFFERENT; /* the table lacks it */
    const strings arguments = take_strings(&row);
    kiln_take_string(&row); /* its attributes */
    if (!row.bad && row.size >= sizeof(uint32_t)) check->effects = kiln_take_u32(&row);
    const strings pointees = take_strings(&row);
    if (check->effects & PRINTS) return IT_PRINTS;
    if (check->effects & VARIABLES) return HAS_VARIABLES;
    if (check->effects & ENQUEUES) return IT_ENQUEUES;
    if (!has_room_to_wait()) return TOO_MANY_WAIT;
    return save_launch(&check->launch, queue, kernel, range, arguments, pointees);
}

static cl_int launch_and_check(cl_command_queue queue, cl_kernel kernel, launch_range range,
                               int is_task, cl_uint count, const cl_event *events,
                               cl_event *event) {
    launch_check *check = calloc(1, sizeof *check);
    if (!check) return CL_OUT_OF_HOST_MEMORY;
    saved_launch *launch = &check->launch;
    kiln_buffer row = {0};
    clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof launch->device, &launch->device, NULL);
    verdict obstacle = !count != !events ? NO_COPY : identify_kernel(check, kernel, &row);
    obstacle = obstacle ?: keep_described(check, queue, kernel, range, kiln_view(&row));
    obstacle = obstacle ?: enqueue_snapshots(launch, queue, count, events);
    if (launch->copied.size) { /* each of which waits for the application's events */
        count = ITEM_COUNT(cl_event, launch->copied);
        events = ITEMS(cl_event, launch->copied);
    }
    /* The driver's build has no versions, and is not to count as a launch that took none. */
    const call_table *calls = check->drivers ? &below : &behind_checks;
    const cl_int error =
        is_task ? THROUGH(*calls, clEnqueueTask)(queue, kernel, count, events, event)
                : THROUGH(*calls, clEnqueueNDRangeKernel)(queue, kernel, range.dimensions,
                                                          range.offset, range.global, range.local,
                                                          count, events, event);
    const int is_counted = !error && check->tally;
    if (is_counted) check->number = begin_launch(check->tally);
    if (is_counted && obstacle) end_launch(check->tally, obstacle, "the bundle's program lacks it");
    if (is_counted && !obstacle) clFlush(queue), add_waiting(check);
    else free_check(check);
    kiln_free(&row);
    judge_those_ready();
    return error;
}

static cl_int CL_API_CALL check_range(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                      const size_t *offset, const size_t *global,
                                      const size_t *local, cl_uint count, const cl_event *events,
                                      cl_event *event) {
    return launch_and_check(queue, kernel, (launch_range){dimensions, offset, global, local}, 0,
                            count, events, event);
}

static cl_int CL_API_CALL check_task(cl_command_queue queue, cl_kernel kernel, cl_uint count,
                                     const cl_event *events, cl_event *event) {
    static const size_t one = 1;
    return launch_and_check(queue, kernel, (launch_range){1, NULL, &one, &one}, 1, count, events,
                            event);
}

static cl_event CL_API_CALL watch_user_event(cl_context context, cl_int *error) {
    cl_event made = THROUGH(behind_checks, clCreateUserEvent)(context, error);
    lock(&waiting_mutex);
    if (made) kiln_add(&unset_events, BYTES_OF(made));
    unlock(&waiting_mutex);
    return made;
}

/* What it frees is left to a later call: the caller may hold a lock that a callback wants. */
static cl_int CL_API_CALL watch_status(cl_event event, cl_int status) {
    lock(&waiting_mutex);
    cl_event *all = ITEMS(cl_event, unset_events);
    for (size_t left = ITEM_COUNT(cl_event, unset_events); left; left--) {
        if (all[left - 1] != event) continue;
        unset_events.size -= sizeof event;
        all[left - 1] = all[ITEM_COUNT(cl_event, unset_events)];
    }
    unlock(&waiting_mutex);
    return THROUGH(behind_checks, clSetUserEventStatus)(event, status);
}

typedef struct {
    void(CL_CALLBACK *function)(cl_event, cl_int, void *);
    void *data;
} watched_callback;

static void count_callbacks(int change) {
    lock(&waiting_mutex);
    running_callbacks += change;
    unlock(&waiting_mutex);
}

static void CL_CALLBACK run_callback(cl_event event, cl_int status, void *watched) {
    const watched_callback own = *(watched_callback *)watched;
    free(watched);
    count_callbacks(1);
    own.function(event, status, own.data);
    count_callbacks(-1);
}

static cl_int CL_API_CALL watch_callback(cl_event event, cl_int when,
                                         void(CL_CALLBACK *function)(cl_event, cl_int, void *),
                                         void *data) {
    watched_callback *own = malloc(sizeof *own);
    if (!own) return CL_OUT_OF_HOST_MEMORY;
    *own = (watched_callback){function, data};
    const cl_int error = THROUGH(behind_checks, clSetEventCallback)(
        event, when, function ? run_callback : NULL, own);
    if (error) free(own);
    return error;
}

/* Where an application waits, it is time for the launches that had to be left. */
static cl_int then_judge(cl_int error, int has_waited) {
    if (has_waited) judge_those_ready();
    return error;
}

static cl_int CL_API_CALL finish_and_judge(cl_command_queue queue) {
    return then_judge(THROUGH(behind_checks, clFinish)(queue), 1);
}

static cl_int CL_API_CALL wait_and_judge(cl_uint count, const cl_event *events) {
    return then_judge(THROUGH(behind_checks, clWaitForEvents)(count, events), 1);
}

static cl_int CL_API_CALL read_and_judge(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                         size_t offset, size_t size, void *into, cl_uint count,
                                         const cl_event *events, cl_event *event) {
    return then_judge(THROUGH(behind_checks, clEnqueueReadBuffer)(queue, buffer, blocks, offset,
                                                                  size, into, count, events, event),
                      blocks);
}

static cl_int CL_API_CALL release_and_judge(cl_command_queue queue) {
    return then_judge(THROUGH(behind_checks, clReleaseCommandQueue)(queue), 1);
}

/* It comes by address. As in forward.c, the types of the other parameters do not matter. */
#define COMMAND_OF_LAUNCH "clCommandNDRangeKernelKHR"

static cl_int CL_API_CALL count_command(void *commands, void *queue, void *properties,
                                        cl_kernel kernel, intptr_t e, intptr_t f, intptr_t g,
                                        intptr_t h, intptr_t i, intptr_t j, intptr_t k,
                                        intptr_t l) {
    launch_check *check = calloc(1, sizeof *check);
    kiln_buffer row = {0};
    program *owner = hold_owner(kernel, NULL);
    if (check && owner) check->launch.device = owner->slots->device;
    let_go(owner);
    __typeof__(count_command) *add = function_for_kernel(kernel, COMMAND_OF_LAUNCH);
    const cl_int error =
        add ? add(commands, queue, properties, kernel, e, f, g, h, i, j, k, l) : CL_INVALID_KERNEL;
    if (check && !error) identify_kernel(check, kernel, &row);
    if (check && check->tally)
        begin_launch(check->tally), end_launch(check->tally, IN_COMMAND_BUFFER, "");
    if (check) free_check(check);
    kiln_free(&row);
    return error;
}

static void *CL_API_CALL address_that_counts(cl_platform_id platform, const char *name) {
    void *address =
        THROUGH(behind_checks, clGetExtensionFunctionAddressForPlatform)(platform, name);
    return address && !strcmp(name, COMMAND_OF_LAUNCH) ? (void *)count_command : address;
}

void hook_checks(void) {
    keep_arguments(&(kernel_watcher){0});
    behind_checks = front;
    HOOK(clEnqueueNDRangeKernel, check_range);
    HOOK(clEnqueueTask, check_task);
    HOOK(clCreateUserEvent, watch_user_event);
    HOOK(clSetUserEventStatus, watch_status);
    HOOK(clSetEventCallback, watch_callback);
    HOOK(clFinish, finish_and_judge);
    HOOK(clWaitForEvents, wait_and_judge);
    HOOK(clEnqueueReadBuffer, read_and_judge);
    HOOK(clReleaseCommandQueue, release_and_judge);
    HOOK(clGetExtensionFunctionAddressForPlatform, address_that_counts);
}
