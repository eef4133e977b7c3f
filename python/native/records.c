#include "native.h"

bool record_list_add(record_list *list, int64_t turn, double time, const double *values)
{
    if (list->length + list->width > list->room) {
        const size_t room = 2 * list->room + 4 * list->width;
        double *grown = realloc(list->values, room * sizeof *grown);
        if (!grown)
            return false;
        list->values = grown;
        list->room = room;
    }
    double *record = list->values + list->length;
    record[0] = (double)turn;
    record[1] = time;
    memcpy(record + 2, values, (list->width - 2) * sizeof *values);
    list->length += list->width;
    return true;
}
