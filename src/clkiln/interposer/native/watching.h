/* What `record --launches`, `tune` and `exec` learn of launches, by way of the log.
 *
 * _CLKILN_LAUNCHES is `watch`, or the number of rounds in which all versions race.
 */
#pragma once
#include "races.h"

typedef struct watched watched; /* one for all the kernels of one name in one program */

/* Returns whether launches are to be watched or raced. */
int start_watching(int has_versions);
extern int race_rounds;

/* NULL if nobody asks. Otherwise this also gives the kind of each argument. */
watched *watch(kiln_span label, kiln_span kernel, cl_uint count, kiln_buffer *kinds);
void observe(watched *kernel, const launch *asked, const launch_argument *arguments);
int is_to_be_raced(watched *kernel, const launch *asked, const launch_argument *arguments);
/* Takes what `race` does. */
void note_race(watched *kernel, const kept_kernel *general, const launch_argument *arguments,
               const launch *runners, size_t count);
void count_launch(int is_specialised);
