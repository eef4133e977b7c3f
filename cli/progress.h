/* A progress bar on standard error, drawn only if that is a terminal. */
#pragma once

#include "cli.h"

typedef struct {
    int64_t first, last;    /* turns */
    int64_t started, drawn; /* microseconds */
    bool on_terminal, visible;
} progress_bar;

void progress_start(progress_bar *bar, int64_t first, int64_t last);
/* `place` stands for the turn and the rate, unless it is NULL. */
void progress_draw(progress_bar *bar, int64_t turns_done, const char *place);
void progress_erase(progress_bar *bar);
double progress_seconds(const progress_bar *bar);
