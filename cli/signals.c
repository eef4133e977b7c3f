#include "signals.h"

#include <signal.h>
#include <stddef.h>

static volatile sig_atomic_t asked;

static void note_signal(int number)
{
    asked = number;
}

static void catch_signal(int number, bool even_if_ignored)
{
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    struct sigaction before;
    if (even_if_ignored || (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN))
        (void)sigaction(number, &action, NULL);
}

void catch_batch_signals(void)
{
    catch_signal(SIGTERM, true);
    catch_signal(SIGUSR1, true);
}

void catch_signals(bool hears_interrupt)
{
    catch_signal(SIGHUP, false);
    catch_signal(SIGINT, hears_interrupt);
    catch_signal(SIGUSR2, false);
    catch_signal(SIGALRM, false);
    catch_signal(SIGXCPU, false);
    catch_batch_signals();
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGPIPE, SIG_IGN);
}

bool is_stop_asked(void)
{
    return asked != 0;
}

void ask_to_stop(void)
{
    if (!asked)
        asked = -1;
}

const char *get_stop_cause(void)
{
    static const char *const names[] = {
        [SIGHUP] = "SIGHUP",   [SIGINT] = "SIGINT",   [SIGTERM] = "SIGTERM", [SIGUSR1] = "SIGUSR1",
        [SIGUSR2] = "SIGUSR2", [SIGALRM] = "SIGALRM", [SIGXCPU] = "SIGXCPU"};
    return asked > 0 ? names[asked] : "to another rank";
}
