// Dual numbers. WIDTH is a layer's filters or units.
#pragma once
#include <cmath>

#include "vectors.hpp"

INLINE float inverse_root(float x) { return 1 / std::sqrt(x); }
template <class T>
INLINE T inverse_root(T x) {
  T y;
  SIMD for (int i = 0; i < LANES; i++) y[i] = std::sqrt(x[i]);
  return 1 / y;
}
#ifdef __AVX__
// The processor's estimate and a step of Newton's method take less time than a division.
typedef float Eight __attribute__((vector_size(32)));
INLINE Eight inverse_root(Eight x) {
  Eight y = __builtin_ia32_rsqrtps256(x);
  return y * (1.5f - x * y * (.5f * y));
}
#endif

INLINE float exponential(float x) { return std::exp(x); }
// A power of two, times the Taylor series of what is left.
INLINE Vec exponential(Vec x) {
  x = x < -80 ? -80 : x > 80 ? 80 : x;
  Bits twos = __builtin_convertvector(x * float(M_LOG2E) + 127.5f, Bits);
  Vec u = x - __builtin_convertvector(twos - 127, Vec) * float(M_LN2), square = u * u;
  Vec high = u * (1.f / 120) + 1.f / 24 + square * (1.f / 720);
  Vec sum = u + 1 + square * (u * (1.f / 6) + .5f) + square * square * high;
  return sum * Vec(twos << 23);
}

// The exponent, plus the series of 2 artanh for a mantissa between 0.75 and 1.5.
INLINE Vec logarithm(Vec x) {
  Bits twos = (Bits(x) - Bits(Vec{} + .75f)) >> 23;
  Vec mantissa = Vec(Bits(x) - (twos << 23)), u = (mantissa - 1) / (mantissa + 1), sum{};
  UNROLL for (int n = 9; n > 0; n -= 2) sum = sum * (u * u) + 2.f / n;
  return __builtin_convertvector(twos, Vec) * float(M_LN2) + sum * u;
}

// A value and, if P is 2, its derivative along one direction of the weights.
template <class T, int P>
struct Dual {
  T part[P];

  template <class F>
  static INLINE Dual each(F f) {
    Dual y;
    UNROLL for (int p = 0; p < P; p++) y.part[p] = f(p);
    return y;
  }
  INLINE T value() const { return part[0]; }
  INLINE T last() const { return part[P - 1]; }
  // The chain rule, for a function whose result and derivative at this value are given.
  INLINE Dual through(T result, T slope) const {
    return each([&](int p) { return p ? slope * part[p] : result; });
  }
  INLINE Dual operator+(Dual b) const {
    return each([&](int p) { return part[p] + b.part[p]; });
  }
  INLINE Dual operator-(Dual b) const {
    return each([&](int p) { return part[p] - b.part[p]; });
  }
  INLINE Dual operator*(Dual b) const {
    return each(
        [&](int p) { return p ? part[p] * b.value() + value() * b.part[p] : value() * b.value(); });
  }
  INLINE void operator+=(Dual b) { *this = *this + b; }
  template <class Constant>
  INLINE Dual times(Constant c) const {
    return each([&](int p) { return part[p] * c; });
  }
  INLINE Dual plus(float c) const {
    return each([&](int p) { return p ? part[p] : value() + c; });
  }
  INLINE Dual exp() const {
    T e = exponential(value());
    return through(e, e);
  }
  INLINE Dual log() const { return through(logarithm(value()), 1 / value()); }
  INLINE Dual inverse() const {
    T r = 1 / value();
    return through(r, -r * r);
  }
  // `where` has a condition for each lane.
  template <class Mask>
  INLINE Dual only(Mask where, Dual otherwise = {}) const {
    return each([&](int p) { return where ? part[p] : otherwise.part[p]; });
  }
  // 1 / sqrt(x + floor). Rounding may have left a variance just below zero.
  INLINE Dual inverse_root(float floor) const {
    T r = ::inverse_root((value() > 0 ? value() : T{}) + floor);
    return through(r, -.5f * r * r * r);
  }
};

// The sum over any lanes.
template <class T, int P>
INLINE Dual<float, P> total(Dual<T, P> x) {
  typedef float Four __attribute__((vector_size(16)));
  if constexpr (sizeof(T) == sizeof(float))
    return x;
  else
    return Dual<float, P>::each([&](int p) {
      Four sum = -Four{};
      const T& all = x.part[p];
      UNROLL for (int i = 0; i < LANES; i += 4)
        sum += Four{all[i], all[i + 1], all[i + 2], all[i + 3]};
      return (sum[0] + sum[2]) + (sum[1] + sum[3]);
    });
}
