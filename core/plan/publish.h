/* Turns a deposit's accumulator into its buffer. Compiled for the CPU and for the GPU. */
#pragma once

#include <kickdrift/glue/accumulator.h>

/* The status words of a run: the particles lost, those that ran away, then three for each deposit.
 */
enum { KD_STATUS_LOST, KD_STATUS_RUNAWAYS, KD_STATUS_DEPOSITS };
enum { KD_MOST_OUTSIDE, KD_OUT_OF_RANGE, KD_MOST_NOT_FINITE, KD_DEPOSIT_STATUS_WORDS };

/* An item is a count, one of the three words after the counts, or a sum. */
KD_FUNCTION int32_t kd_publish_items(int32_t cells, int terms)
{
    return cells * (1 + terms) + KD_DEPOSIT_STATUS_WORDS;
}

KD_FUNCTION uint64_t kd_take_word(uint64_t *word, bool clear)
{
    const uint64_t value = *(volatile uint64_t *)word;
    if (clear)
        *word = 0;
    return value;
}

KD_FUNCTION void kd_raise_word(uint64_t *word, uint64_t value)
{
#ifdef KD_DEVICE
    atomicMax((unsigned long long *)word, value); /* which does not wait for memory */
#else
    *word = value > *word ? value : *word;
#endif
}

/* Carrying first makes the digits, and so the two doubles, a function of the sum alone. */
KD_FUNCTION void kd_publish_sum(uint64_t *words, bool clear, double *high, double *low)
{
    const int64_t radix = 1 << KD_DIGIT_BITS;
    double weight = kd_power_of_two(-100), sum = 0, rest = 0;
    int64_t carry = 0, taken[KD_SUM_WORDS];
    KD_UNROLL
    for (int w = 0; w < KD_SUM_WORDS; w++)
        taken[w] = (int64_t)kd_take_word(words + w, clear);
    KD_UNROLL
    for (int w = 0; w <= KD_SUM_WORDS; w++) {
        const int64_t total = carry + (w < KD_SUM_WORDS ? taken[w] : 0);
        carry = w < KD_SUM_WORDS ? (total + radix / 2) >> KD_DIGIT_BITS : 0;
        /* A digit that is not 0 outweighs all below it, so this is an exact two-term sum. */
        const double digit = (double)(total - carry * radix) * weight, next = digit + sum;
        rest += sum - (next - digit);
        sum = next;
        weight *= (double)radix;
    }
    *high = sum + rest;
    *low = rest - (*high - sum);
}

/* `status` is the deposit's own, or NULL to leave it alone. A term out of range is a fault only
 * if the deposit has `looked` for runaways. */
KD_FUNCTION void kd_publish_item(int32_t item, uint64_t *accumulator, int32_t cells, int terms,
                                 bool clear, double *buffer, uint64_t *status, bool looked)
{
    const int32_t sum = item - cells - KD_DEPOSIT_STATUS_WORDS;
    if (item < cells) {
        buffer[item] = (double)(int64_t)kd_take_word(accumulator + item, clear);
    } else if (sum < 0) {
        const uint64_t count = kd_take_word(accumulator + item, clear);
        if (status && count > 0 && (looked || item - cells != KD_OUT_OF_RANGE))
            kd_raise_word(status + item - cells, count);
    } else {
        const int32_t cell = sum / terms, term = sum % terms;
        double *high = buffer + (int64_t)(1 + 2 * term) * cells + cell;
        kd_publish_sum(accumulator + kd_sum_offset(cells, terms, cell, term), clear, high,
                       high + cells);
    }
}
