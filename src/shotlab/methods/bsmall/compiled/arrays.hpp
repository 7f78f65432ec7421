// Arrays of dual numbers, and the memory that holds them.
#pragma once
#include <deque>

#include "numbers.hpp"

// Each part of the numbers is an array of floats.
template <int P>
struct Array {
  float* part[P] = {};
  long size = 0;

  explicit operator bool() const { return part[0]; }
  INLINE float* operator[](int p) const { return part[p]; }
  INLINE float* last() const { return part[P - 1]; }
  INLINE Array operator+(long i) const {
    Array moved = *this;
    UNROLL for (int p = 0; p < P; p++) moved.part[p] += i;
    return moved;
  }
  INLINE Dual<Vec, P> get(long i) const {
    return Dual<Vec, P>::each([&](int p) { return load(part[p] + i); });
  }
  INLINE Dual<float, P> one(long i) const {
    return Dual<float, P>::each([&](int p) { return part[p][i]; });
  }
  INLINE void set(long i, Dual<Vec, P> x) const {
    UNROLL for (int p = 0; p < P; p++) store(part[p] + i, x.part[p]);
  }
  INLINE void set(long i, Dual<float, P> x) const {
    UNROLL for (int p = 0; p < P; p++) part[p][i] = x.part[p];
  }
  Array zeroed() const {
    for (float* floats : part) std::fill_n(floats, size, 0.f);
    return *this;
  }
};

// Buffers that are kept between calls, and given out in turn.
struct Buffers {
  struct alignas(64) Line {
    float numbers[16];
  };
  std::deque<std::vector<Line>> buffers;
  size_t used = 0;

  float* next(long size) {
    if (used == buffers.size()) buffers.emplace_back();
    size_t shift = used * 7 % 64;  // Buffers that start alike would compete for the cache's sets.
    auto& buffer = buffers[used++];
    buffer.resize(std::max<size_t>(buffer.size(), shift + size / 16 + 1));
    return buffer[shift].numbers;
  }
};

// A thread's room for work. What a Scratch has given out is free when it ends.
class Scratch {
  static inline thread_local Buffers buffers;
  size_t before = buffers.used;

 public:
  ~Scratch() { buffers.used = before; }
  template <int P>
  Array<P> array(long size) {
    Array<P> made{{}, size};
    for (float*& part : made.part) part = buffers.next(size);
    return made;
  }
};

// The values that a pass computed. A pass on dual numbers asks for the same arrays in the same
// order, finds their values here, and so computes only the last part of each.
class Tape {
  Buffers buffers;

 public:
  bool kept = false;  // Whether such a pass will follow.

  void rewind() { buffers.used = 0; }
  template <int P>
  Array<P> array(Scratch& scratch, long size) {
    Array<P> made{{buffers.next(size)}, size};
    if (P == 2) made.part[P - 1] = scratch.array<1>(size)[0];
    return made;
  }
};
