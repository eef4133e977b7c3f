#include "taylor.h"

#include <math.h>

enum { TIME = 4, ENERGY, AXES };

static bool append_terms(json_t *list, const json_t *terms, int depth, double factor, bool is_row,
                         taylor_axes axes)
{
    if (depth == 0)
        return json_is_number(terms) &&
               json_array_append_new(list, json_real(0 + factor * json_number_value(terms))) == 0;
    bool whole = json_array_size(terms) == AXES;
    for (size_t i = 0; whole && i < AXES; i++) {
        const double scale = i == TIME ? axes.time : (i == ENERGY ? 1 / fabs(axes.time) : 1);
        const size_t theirs = axes.swapped && i >= TIME ? TIME + ENERGY - i : i;
        whole = append_terms(list, json_array_get(terms, theirs), depth - 1,
                             is_row ? factor / scale : factor * scale, false, axes);
    }
    return whole;
}

bool put_taylor_terms(json_t *made, int order, const json_t *terms, taylor_axes axes)
{
    const char *key = order == 0 ? "offset" : (order == 1 ? "matrix" : "second_order");
    g_autoptr(json_t) list = json_array();
    return !terms || (append_terms(list, terms, order + 1, 1, true, axes) &&
                      json_object_set(made, key, list) == 0);
}
