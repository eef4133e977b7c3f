/* Long calls of the library, which run without the interpreter's lock. */
#include "native.h"

#include <time.h>

/* Taking the lock to look for Ctrl-C may mean waiting for other threads, so short calls do not. */
static const double seconds_between_looks = 0.05;

static double now(void)
{
    struct timespec time = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void unlocked_call_begin(unlocked_call *call, PyObject *progress)
{
    call->progress = progress == Py_None ? NULL : progress;
    call->last_look = now();
    call->thread = PyEval_SaveThread();
}

bool unlocked_call_report(unlocked_call *call, double done, bool whole)
{
    if (!call->progress && now() - call->last_look < seconds_between_looks)
        return true;
    PyEval_RestoreThread(call->thread);
    bool go_on = !PyErr_Occurred() && PyErr_CheckSignals() == 0;
    if (go_on && call->progress) {
        OWNED answer = PyObject_CallFunction(
            call->progress, "N", whole ? PyLong_FromDouble(done) : PyFloat_FromDouble(done));
        /* Only False stops it, NumPy's too; a count of 0 that a callback passes on does not. */
        go_on = answer && (answer == Py_None || PyLong_CheckExact(answer) ||
                           PyFloat_Check(answer) || PyObject_IsTrue(answer) > 0);
    }
    call->last_look = now();
    call->thread = PyEval_SaveThread();
    return go_on;
}

bool unlocked_call_end(unlocked_call *call, kd_error *error, bool records_dropped)
{
    PyEval_RestoreThread(call->thread);
    if (records_dropped && !PyErr_Occurred())
        PyErr_SetString(PyExc_MemoryError,
                        "the monitors' records fill the memory; raise \"every\"");
    if (error && kd_error_get_kind(error) != KD_ERROR_CANCELLED && !PyErr_Occurred())
        return raise_error(error);
    kd_error_free(error);
    return !PyErr_Occurred();
}
