/* kd_interpolate for whole vectors, compiled on its own for each precision. Loading each knot
 * whole and then sorting the halves is up to twice as fast as the two gathers that a compiler
 * makes. The names are those of the x86-64 vector function ABI, by which gcc calls them. */
#ifndef KICKDRIFT_GLUE_KNOTS_H
#define KICKDRIFT_GLUE_KNOTS_H

#include <kickdrift/kernel/math.h>

#include <immintrin.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define KD_FOR_AVX2 __attribute__((target("avx2,fma")))
#define KD_FOR_AVX512 __attribute__((target("avx512f,avx512dq,fma")))

kd_real KD_FOR_PRECISION(kd_knots)(const kd_knot *table, kd_real last, kd_real position)
{
    return kd_interpolate(table, last, position);
}

#define KD_LANE_BY_LANE(isa, vector, name)                                                         \
    __attribute__((target(isa))) vector name(const kd_knot *table, vector last, vector position)   \
    {                                                                                              \
        for (unsigned lane = 0; lane < sizeof position / sizeof(kd_real); lane++)                  \
            position[lane] = kd_interpolate(table, last[lane], position[lane]);                    \
        return position;                                                                           \
    }

#if KD_SINGLE
KD_LANE_BY_LANE("sse2", __m128, _ZGVbN4uvv_kd_knots_single)
KD_LANE_BY_LANE("avx", __m256, _ZGVcN8uvv_kd_knots_single)

/* The knots of the two indices in a word. */
KD_FOR_AVX2 KD_FUNCTION __m128 kd_two_knots(const kd_knot *table, uint64_t indices)
{
    const __m128 first = _mm_castsi128_ps(_mm_loadl_epi64((const void *)&table[(uint32_t)indices]));
    return _mm_loadh_pi(first, (const void *)&table[indices >> 32]);
}

KD_FOR_AVX2 KD_FUNCTION __m256 kd_four_knots(const kd_knot *table, int64_t low, int64_t high)
{
    return _mm256_set_m128(kd_two_knots(table, (uint64_t)high), kd_two_knots(table, (uint64_t)low));
}

KD_FOR_AVX2 KD_FUNCTION __m256 kd_eight_lanes(const kd_knot *table, __m256 position)
{
    const __m256i index = _mm256_cvttps_epi32(position);
    const __m256 a = kd_four_knots(table, index[0], index[2]);
    const __m256 b = kd_four_knots(table, index[1], index[3]);
    return _mm256_fmadd_ps(position - _mm256_cvtepi32_ps(index), _mm256_shuffle_ps(a, b, 0xdd),
                           _mm256_shuffle_ps(a, b, 0x88));
}

KD_FOR_AVX2 __m256 _ZGVdN8uvv_kd_knots_single(const kd_knot *table, __m256 last, __m256 position)
{
    const __m256 ahead = _mm256_cmp_ps(position, _mm256_setzero_ps(), _CMP_GE_OQ);
    return kd_eight_lanes(table, _mm256_blendv_ps(last, _mm256_min_ps(position, last), ahead));
}

KD_FOR_AVX512 __m512 _ZGVeN16uvv_kd_knots_single(const kd_knot *table, __m512 last, __m512 position)
{
    position = _mm512_mask_min_ps(
        last, _mm512_cmp_ps_mask(position, _mm512_setzero_ps(), _CMP_GE_OQ), position, last);
    const __m256 low = kd_eight_lanes(table, _mm512_castps512_ps256(position));
    const __m256 high = kd_eight_lanes(table, _mm512_extractf32x8_ps(position, 1));
    return _mm512_insertf32x8(_mm512_castps256_ps512(low), high, 1);
}
#else
KD_LANE_BY_LANE("sse2", __m128d, _ZGVbN2uvv_kd_knots_double)
KD_LANE_BY_LANE("avx", __m256d, _ZGVcN4uvv_kd_knots_double)

/* The knots of the indices at bit `shift` of two words; an index counts doubles. */
KD_FOR_AVX2 KD_FUNCTION __m256d kd_two_knots(const kd_knot *table, int64_t low, int64_t high,
                                             int shift)
{
    return _mm256_loadu2_m128d(&table->value + (uint32_t)((uint64_t)high >> shift),
                               &table->value + (uint32_t)((uint64_t)low >> shift));
}

KD_FOR_AVX2 __m256d _ZGVdN4uvv_kd_knots_double(const kd_knot *table, __m256d last, __m256d position)
{
    position = _mm256_blendv_pd(last, _mm256_min_pd(position, last),
                                _mm256_cmp_pd(position, _mm256_setzero_pd(), _CMP_GE_OQ));
    const __m128i index = _mm256_cvttpd_epi32(position), twice = _mm_add_epi32(index, index);
    const __m256d even = kd_two_knots(table, twice[0], twice[1], 0);
    const __m256d odd = kd_two_knots(table, twice[0], twice[1], 32);
    return _mm256_fmadd_pd(position - _mm256_cvtepi32_pd(index), _mm256_unpackhi_pd(even, odd),
                           _mm256_unpacklo_pd(even, odd));
}

KD_FOR_AVX512 KD_FUNCTION __m512d kd_four_knots(const kd_knot *table, __m256i words, int shift)
{
    return _mm512_insertf64x4(
        _mm512_castpd256_pd512(kd_two_knots(table, words[0], words[1], shift)),
        kd_two_knots(table, words[2], words[3], shift), 1);
}

KD_FOR_AVX512 __m512d _ZGVeN8uvv_kd_knots_double(const kd_knot *table, __m512d last,
                                                 __m512d position)
{
    position = _mm512_mask_min_pd(
        last, _mm512_cmp_pd_mask(position, _mm512_setzero_pd(), _CMP_GE_OQ), position, last);
    const __m256i index = _mm512_cvttpd_epi32(position), twice = _mm256_add_epi32(index, index);
    const __m512d even = kd_four_knots(table, twice, 0), odd = kd_four_knots(table, twice, 32);
    return _mm512_fmadd_pd(position - _mm512_cvtepi32_pd(index), _mm512_unpackhi_pd(even, odd),
                           _mm512_unpacklo_pd(even, odd));
}
#endif

#endif
