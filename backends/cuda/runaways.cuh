/* Takes the particles that have run away out of a batch. */
#pragma once

#include <kickdrift/glue/device.cuh>

#include "arguments.h"
#include "core/plan/publish.h"

/* The bits of the host's NAN. */
template <class Real>
KD_FUNCTION Real kd_spoilt()
{
    if constexpr (sizeof(Real) == sizeof(double))
        return __longlong_as_double(0x7ff8000000000000L);
    else
        return __int_as_float(0x7fc00000);
}

template <bool Marks, class Real, int Columns, int Size, unsigned Written, bool Losses>
KD_FUNCTION void kd_lose_runaways(kd_batch<Real, Columns, Size, Written, Losses> &batch,
                                  const kd_bounds &bounds, int64_t turn, uint32_t element)
{
    unsigned slots = 0;
    KD_UNROLL
    for (int slot = 0; slot < Size; slot++) {
        bool beyond = false;
        KD_UNROLL
        for (int c = 0; c < Columns; c++) {
            const Real size = fabs(batch.value[c][slot]);
            if constexpr (sizeof(Real) == sizeof(double))
                beyond |= kd_is_beyond(size, bounds.wide[c]);
            else
                beyond |= size >= bounds.narrow[c] && isfinite(size);
        }
        slots |= (unsigned)beyond << slot;
    }
    slots &= batch.alive;
    if (__builtin_expect(slots == 0, 1))
        return;
    kd_add_word(batch.chunk.lost_total + (KD_STATUS_RUNAWAYS - KD_STATUS_LOST), __popc(slots));
    if constexpr (Marks) {
        batch.lose(slots, kd_lost_state(turn, element));
    } else {
        /* To memory too, since this pass may store no columns, or not these. */
        asm volatile("" : "+r"(batch.first));
        KD_UNROLL
        for (int slot = 0; slot < Size; slot++) {
            KD_UNROLL
            for (int c = 0; c < Columns; c++)
                if (slots >> slot & bounds.spoilt >> c & 1)
                    batch.chunk.columns[c][batch.index(slot)] = batch.value[c][slot] =
                        kd_spoilt<Real>();
        }
    }
}
