/* Device code of the core's own. It opens every generated source, and kernels.cu. */
#pragma once

#include <kickdrift/glue/device.cuh>

#include "laps.cuh"

/* A warp that walks alone through a long lattice would wait for memory at every stage, so its lanes
 * read the next kilobyte of the constants and of the table into the cache. */
struct kd_reader_ahead {
    enum { sector = 32, piece = sector * KD_WARP };
    uint32_t pending[2] = {}, seen = 0;

    /* Returns the offset at which to call it again. */
    KD_FUNCTION uint32_t read(const char *row, uint32_t offset, const kd_table_entry *entry)
    {
        const int ahead = piece + threadIdx.x % KD_WARP * sector;
        seen |= pending[0] | pending[1];
        pending[0] = *(const uint32_t *)(row + offset + ahead);
        pending[1] = *(const uint32_t *)((const char *)entry + ahead - piece);
        return offset + piece;
    }

    /* `never` is false, which the compiler cannot know, so it keeps the reads. */
    KD_FUNCTION void finish(bool never) const
    {
        if (never && (seen | pending[0] | pending[1]) == 1)
            __trap();
    }
};

/* An entry of the table, which stays one word until it is needed, so that nothing waits for it. */
struct kd_next_entry {
    uint64_t word;

    KD_FUNCTION void load(const kd_table_entry *entry)
    {
        word = *(const uint64_t *)entry;
    }

    KD_FUNCTION kd_table_entry open()
    {
        asm volatile("" : "+l"(word));
        return {(uint32_t)word, (short)(word >> 32), (unsigned char)(word >> 48),
                (unsigned char)(word >> 56)};
    }

    KD_FUNCTION void drop_phrase()
    {
        word &= ~(0xffUL << 48);
    }
};

/* A batch as it was before a phrase. */
template <class Batch>
struct kd_before {
    decltype(Batch::value) value;

    template <class Array>
    static KD_FUNCTION void copy(Array &to, const Array &from)
    {
        const int columns = sizeof to / sizeof *to - 1;
        KD_UNROLL
        for (int k = 0; k < columns * Batch::size; k++)
            to[k / Batch::size][k % Batch::size] = from[k / Batch::size][k % Batch::size];
    }

    KD_FUNCTION kd_before(const Batch &batch)
    {
        copy(value, batch.value);
    }

    KD_FUNCTION void restore(Batch &batch) const
    {
        copy(batch.value, value);
        batch.knows_motion = false;
    }
};
