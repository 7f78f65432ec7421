// Vectors of channels. WIDTH, which divides every layer's filters or units, is set when compiling.
#pragma once
#include <algorithm>
#include <vector>

#if defined(__AVX512F__) && WIDTH % 32 == 0
constexpr int LANES = 16;
#elif defined(__AVX__)
constexpr int LANES = 8;
#else
constexpr int LANES = 4;
#endif

typedef float Vec __attribute__((vector_size(4 * LANES)));
typedef float Unaligned __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

typedef int Bits __attribute__((vector_size(4 * LANES)));

#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 36")
#define SIMD _Pragma("omp simd")

INLINE Vec load(const float* from) { return *reinterpret_cast<const Unaligned*>(from); }
INLINE void store(float* to, Vec x) { *reinterpret_cast<Unaligned*>(to) = x; }
