#include "progress.h"

#include <stdio.h>
#include <unistd.h>

enum { WIDTH = 20, REDRAW_MICROSECONDS = 100000 };

void progress_start(progress_bar *bar, int64_t first, int64_t last)
{
    const int64_t now = g_get_monotonic_time();
    *bar = (progress_bar){first, last, now, now, isatty(STDERR_FILENO), false};
}

double progress_seconds(const progress_bar *bar)
{
    return (double)(g_get_monotonic_time() - bar->started) / G_USEC_PER_SEC;
}

void progress_draw(progress_bar *bar, int64_t turns_done, const char *place)
{
    const int64_t now = g_get_monotonic_time();
    if (!bar->on_terminal || turns_done == bar->first || now - bar->drawn < REDRAW_MICROSECONDS)
        return;
    const double share = (double)turns_done / (double)bar->last;
    const double rate = (double)(turns_done - bar->first) / progress_seconds(bar);
    const long long left = (long long)((double)(bar->last - turns_done) / rate + 0.5);
    char filled[WIDTH + 1] = "";
    for (int i = 0; i < WIDTH; i++)
        filled[i] = i < share * WIDTH ? '#' : '.';
    g_autofree char *turn = g_strdup_printf("turn %lld  %.3g turns/s", (long long)turns_done, rate);
    (void)fprintf(stderr, "\r[%s] %3.0f%%  %s  %lld:%02lld:%02lld left\033[K", filled, 100 * share,
                  place ? place : turn, left / 3600, left / 60 % 60, left % 60);
    bar->drawn = now;
    bar->visible = true;
}

void progress_erase(progress_bar *bar)
{
    if (bar->visible)
        (void)fputs("\r\033[K", stderr);
    bar->visible = false;
}
