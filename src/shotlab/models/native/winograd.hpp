// The parts of a 3×3 convolution by Winograd's method: matrix products, and transforms of tiles.
#pragma once
#include "vectors.hpp"

constexpr int PANEL = 2 * LANES, POINTS = 36;

// c = a · b or, with `add`, c += a · b. `a(row, k)` is one number, and the rows of b and c are
// PANEL long. ROWS by two vectors of sums stay in registers.
template <int ROWS = 6, class A>
INLINE void multiply_panel(int rows, int depth, A a, const float* b, long b_step, float* c,
                           long c_step, bool add, int row = 0) {
  for (; row + ROWS <= rows; row += ROWS) {
    Vec sums[2 * ROWS];
    auto at = [&](int i) { return c + (row + i / 2) * c_step + i % 2 * LANES; };
    UNROLL for (int i = 0; i < 2 * ROWS; i++) sums[i] = add ? load(at(i)) : Vec{};
    _Pragma("GCC unroll 4") for (int k = 0; k < depth; k++)
      UNROLL for (int i = 0; i < 2 * ROWS; i++)
        sums[i] += a(row + i / 2, k) * load(b + k * b_step + i % 2 * LANES);
    UNROLL for (int i = 0; i < 2 * ROWS; i++) store(at(i), sums[i]);
  }
  if constexpr (ROWS > 1) multiply_panel<ROWS - 1>(rows, depth, a, b, b_step, c, c_step, add, row);
}

// The matrices Bᵀ, G and Aᵀ of Winograd's F(4×4, 3×3), from Lavin and Gray (2016).
constexpr float OF_INPUT[6][6] = {{4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
                                  {0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}};
constexpr float OF_KERNEL[6][3] = {{1 / 4., 0, 0},
                                   {-1 / 6., -1 / 6., -1 / 6.},
                                   {-1 / 6., 1 / 6., -1 / 6.},
                                   {1 / 24., 1 / 12., 1 / 6.},
                                   {1 / 24., -1 / 12., 1 / 6.},
                                   {0, 0, 1}};
constexpr float TO_OUTPUT[4][6] = {
    {1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}};

template <auto& A, auto& B>
constexpr bool same = false;
template <auto& A>
constexpr bool same<A, A> = true;

// M · x, or Mᵀ · x if BACK. The points come in pairs of opposite sign, so two rows or two columns
// of Bᵀ and of Aᵀ share their even and their odd terms.
template <auto& M, bool BACK, int IN, int OUT>
INLINE void mix(const Vec (&x)[IN], Vec (&y)[OUT]) {
  auto pair = [&](int i, Vec even, Vec odd) { y[i] = even + odd, y[i + 1] = even - odd; };
  constexpr bool OF_PIXELS = same<M, OF_INPUT>, OF_POINTS = same<M, TO_OUTPUT>;
  if constexpr (OF_PIXELS && !BACK) {
    y[0] = 4 * x[0] + (x[4] - 5 * x[2]), y[5] = 4 * x[1] + (x[5] - 5 * x[3]);
    pair(1, x[4] - 4 * x[2], x[3] - 4 * x[1]), pair(3, x[4] - x[2], 2 * (x[3] - x[1]));
  } else if constexpr (OF_PIXELS || (OF_POINTS && !BACK)) {
    Vec even = x[1] + x[2], odd = x[1] - x[2], far_even = x[3] + x[4], far_odd = x[3] - x[4];
    if constexpr (OF_PIXELS) {
      y[0] = 4 * x[0], y[1] = 4 * (x[5] - odd) - 2 * far_odd, y[4] = x[0] + even + far_even, y[5] = x[5];
      y[2] = -(4 * even + far_even + 5 * x[0]), y[3] = odd + 2 * far_odd - 5 * x[5];
    } else {
      y[0] = x[0] + even + far_even, y[1] = odd + 2 * far_odd;
      y[2] = even + 4 * far_even, y[3] = odd + 8 * far_odd + x[5];
    }
  } else if constexpr (OF_POINTS) {
    y[0] = x[0], y[5] = x[3];
    pair(1, x[0] + x[2], x[1] + x[3]), pair(3, x[0] + 4 * x[2], 2 * (x[1] + 4 * x[3]));
  } else {
    UNROLL for (int i = 0; i < OUT; i++) {
      y[i] = -Vec{};
      UNROLL for (int j = 0; j < IN; j++)
        if (float factor = BACK ? M[j][i] : M[i][j]) y[i] += factor * x[j];
    }
  }
}

// M · X · Mᵀ, or Mᵀ · X · M if BACK. `get(cell)` reads X, and `put(cell, vector)` takes the result.
template <auto& M, bool BACK = false, class Get, class Put>
INLINE void transform_vectors(Get get, Put put) {
  constexpr int SIDES[] = {std::size(M), std::size(M[0])}, OUT = SIDES[BACK], IN = SIDES[!BACK];
  Vec half[OUT][IN], column[IN], mixed[OUT];
  UNROLL for (int j = 0; j < IN; j++) {
    UNROLL for (int i = 0; i < IN; i++) column[i] = get(i * IN + j);
    mix<M, BACK>(column, mixed);
    UNROLL for (int i = 0; i < OUT; i++) half[i][j] = mixed[i];
  }
  UNROLL for (int i = 0; i < OUT; i++) {
    mix<M, BACK>(half[i], mixed);
    UNROLL for (int j = 0; j < OUT; j++) put(i * OUT + j, mixed[j]);
  }
}

// The same, where `from` and `to` give the address of a cell's `count` numbers.
template <auto& M, bool BACK = false, class From, class To>
INLINE void transform(int count, From from, To to) {
  for (int lane = 0; lane < count; lane += LANES)
    transform_vectors<M, BACK>([&](int i) { return load(from(i) + lane); },
                               [&](int i, Vec x) { store(to(i) + lane, x); });
}

// Room that a thread keeps between calls.
template <int USE>
float* room(long size) {
  struct alignas(64) Line {
    float numbers[16];
  };
  static thread_local std::vector<Line> lines;
  lines.resize(std::max<size_t>(lines.size(), size / 16 + 1));
  return lines.data()->numbers;
}

// The addresses of cells that lie `step` apart.
struct Every {
  Every(float* start, long step) : start(start), step(step) {}
  INLINE float* operator()(int i) const { return start + i * step; }
  float* start;
  long step;
};

// Maps of (images, side, side, channels), cut into tiles of CELLS by CELLS pixels.
template <int CELLS = 4>
struct Tiles {
  float* maps;
  int side, channels, across;

  // The addresses of the N×N pixels that are centred on a tile.
  template <int N>
  INLINE void find(int tile, float* outside, float** cells) const {
    long image = tile / (across * across);
    int top = tile / across % across * CELLS - (N - CELLS) / 2;
    int left = tile % across * CELLS - (N - CELLS) / 2;
    UNROLL for (int i = 0; i < N * N; i++) {
      int y = top + i / N, x = left + i % N;
      bool inside = 0 <= y && y < side && 0 <= x && x < side;
      cells[i] = inside ? maps + ((image * side + y) * side + x) * channels : outside;
    }
  }
};
