/* The dialect's types, and the operations that each compiler spells its own way. */
#ifndef KICKDRIFT_KERNEL_TYPES_H
#define KICKDRIFT_KERNEL_TYPES_H

#ifndef KD_SINGLE
#define KD_SINGLE 0
#endif

#ifdef KD_DEVICE
typedef int int32_t;
typedef unsigned uint32_t;
typedef long int64_t;
typedef unsigned long uint64_t;
#define KD_FUNCTION __device__ __forceinline__
#define KD_BUILTIN(name) name
#define KD_UNROLL _Pragma("unroll")
#else
#include <stdbool.h>
#include <stdint.h>
#define KD_FUNCTION static inline __attribute__((always_inline, unused))
#define KD_BUILTIN(name) __builtin_##name
#define KD_UNROLL _Pragma("GCC unroll 32")
#endif

/* The type of a particle's columns. Cast literals to it, or single precision runs in double. */
#if KD_SINGLE
typedef float kd_real;
#define KD_FOR_PRECISION(name) name##_single
#define KD_REAL_BUILTIN(name) KD_BUILTIN(name##f)
#else
typedef double kd_real;
#define KD_FOR_PRECISION(name) name##_double
#define KD_REAL_BUILTIN(name) KD_BUILTIN(name)
#endif

/* Which particle meets which element in which turn. */
typedef struct {
    uint64_t id;
    int64_t turn;
    uint32_t element;
} kd_event;

KD_FUNCTION uint64_t kd_double_to_bits(double value)
{
#ifdef KD_DEVICE
    return (uint64_t)__double_as_longlong(value);
#else
    uint64_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
#endif
}

KD_FUNCTION double kd_double_from_bits(uint64_t bits)
{
#ifdef KD_DEVICE
    return __longlong_as_double((long long)bits);
#else
    double value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
#endif
}

KD_FUNCTION uint32_t kd_float_to_bits(float value)
{
#ifdef KD_DEVICE
    return __float_as_uint(value);
#else
    uint32_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
#endif
}

KD_FUNCTION float kd_float_from_bits(uint32_t bits)
{
#ifdef KD_DEVICE
    return __uint_as_float(bits);
#else
    float value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
#endif
}

#endif
