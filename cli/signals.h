/* A signal stops a run in order, and a failed write is an error, so that no draft is left. */
#pragma once

#include <stdbool.h>

/* A shell starts a job in the background deaf to SIGINT, which `hears_interrupt` overrules. */
void catch_signals(bool hears_interrupt);
/* Only those that batch systems send. */
void catch_batch_signals(void);
bool is_stop_asked(void);
void ask_to_stop(void);
/* Such as "SIGTERM". */
const char *get_stop_cause(void);
