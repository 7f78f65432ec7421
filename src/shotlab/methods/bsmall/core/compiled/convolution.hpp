// 3×3 convolutions and their gradients. Maps are (images, side, side, channels), and kernels
// (3, 3, inputs, outputs).
#pragma once
#include "numbers.hpp"

// c = a · b or, with `add`, c += a · b. `a(row, k)` is one number, and the rows of b and c are
// WIDTH long. ROWS by two vectors of sums stay in registers.
template <int ROWS = 6, class A>
INLINE void multiply(int rows, int depth, A a, const float* b, long b_step, float* c, long c_step,
                     bool add, int row = 0) {
  constexpr int COLUMNS = 2;
  for (; row + ROWS <= rows; row += ROWS)
    for (int column = 0; column < WIDTH; column += COLUMNS * LANES) {
      Vec sums[ROWS * COLUMNS];
      auto at = [&](int i) {
        return c + (row + i / COLUMNS) * c_step + column + i % COLUMNS * LANES;
      };
      UNROLL for (int i = 0; i < ROWS * COLUMNS; i++) sums[i] = add ? load(at(i)) : Vec{};
      for (int k = 0; k < depth; k++)
        UNROLL for (int i = 0; i < ROWS * COLUMNS; i++)
          sums[i] += a(row + i / COLUMNS, k) * load(b + k * b_step + column + i % COLUMNS * LANES);
      UNROLL for (int i = 0; i < ROWS * COLUMNS; i++) store(at(i), sums[i]);
    }
  if constexpr (ROWS > 1) multiply<ROWS - 1>(rows, depth, a, b, b_step, c, c_step, add, row);
}

// The first layer, which multiplies patches of RGB pixels directly. They have a border of zeros.
struct FirstLayer {
  static constexpr int PATCH = 27, WEIGHTS = PATCH * WIDTH;
  int images, side, line = 3 * (side + 2), cells[PATCH];

  FirstLayer(int images, int side) : images(images), side(side) {
    for (int k = 0; k < PATCH; k++) cells[k] = k / 9 * line + k % 9;
  }

  template <int P>
  void convolve(Array<P> x, Array<P> kernel, Array<P> y) const {
    for (int p = 0; p < P; p++)
      for (long row = 0; row < images * side; row++) {
        const float* pixels = x[0] + (row + row / side * 2) * line;
        auto patches = [&](int at, int k) { return pixels[3 * at + cells[k]]; };
        multiply(side, PATCH, patches, kernel[p], WIDTH, y[p] + row * side * WIDTH, WIDTH, false);
      }
  }

  // Adds to `gradient` the last part of the kernel's gradient.
  template <int P>
  void correlate(Array<P> x, Array<P> dy, float* gradient) const {
    for (long row = 0; row < images * side; row++) {
      const float* pixels = x[0] + (row + row / side * 2) * line;
      auto patches = [&](int k, int at) { return pixels[3 * at + cells[k]]; };
      multiply(PATCH, side, patches, dy[P - 1] + row * side * WIDTH, WIDTH, gradient, WIDTH, true);
    }
  }
};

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

// M · X · Mᵀ, or Mᵀ · X · M if BACK. `from` and `to` give the address of a cell's `count` numbers.
template <auto& M, bool BACK = false, class From, class To>
INLINE void transform(int count, From from, To to) {
  constexpr int SIDES[] = {std::size(M), std::size(M[0])}, OUT = SIDES[BACK], IN = SIDES[!BACK];
  auto mixed = [](int i, const Vec(&x)[IN]) __attribute__((always_inline)) {
    Vec sum = -Vec{};
    UNROLL for (int j = 0; j < IN; j++)
      if (float factor = BACK ? M[j][i] : M[i][j]) sum += factor * x[j];
    return sum;
  };
  for (int lane = 0; lane < count; lane += LANES) {
    Vec half[OUT][IN], column[IN];
    UNROLL for (int j = 0; j < IN; j++) {
      UNROLL for (int i = 0; i < IN; i++) column[i] = load(from(i * IN + j) + lane);
      UNROLL for (int i = 0; i < OUT; i++) half[i][j] = mixed(i, column);
    }
    UNROLL for (int i = 0; i < OUT * OUT; i++) store(to(i) + lane, mixed(i % OUT, half[i / OUT]));
  }
}

// The other layers. A tile of 4×4 outputs takes 36 matrix products in place of 144.
struct LaterLayer {
  static constexpr int MATRIX = WIDTH * WIDTH, WEIGHTS = 9 * MATRIX, POINTS = 36;
  static constexpr int TILE = POINTS * WIDTH, GROUP = 12;  // A group's tiles fit in the cache.
  int images, side, across = (side + 3) / 4, tiles = images * across * across;

  template <int P>
  void convolve(Array<P> x, Array<P> kernel, Array<P> y) const {
    Scratch scratch;
    auto u = scratch.array<P>(POINTS * MATRIX), v = scratch.array<P>(GROUP * TILE);
    float *m = scratch.array<1>(GROUP * TILE).data, unused[WIDTH];
    for (int p = 0; p < P; p++)
      transform<OF_KERNEL>(MATRIX, Every(kernel[p], MATRIX), Every(u[p], MATRIX));
    for (int first = 0; first < tiles; first += GROUP)
      for (int p = 0, count = std::min(GROUP, tiles - first); p < P; p++) {
        spread<OF_INPUT, false>(x[p], first, count, v[p]);
        for (int point = 0; point < POINTS; point++)
          for (int q = 0; q <= p; q++) {  // The product rule.
            auto inputs = [at = v[q] + point * WIDTH](int t, int k) { return at[t * TILE + k]; };
            multiply(count, WIDTH, inputs, u[p - q] + point * MATRIX, WIDTH, m + point * WIDTH,
                     TILE, q);
          }
        for (int t = 0; t < count; t++) {
          float* cells[16];
          find<4>(y[p], first + t, unused, cells);
          transform<TO_OUTPUT>(WIDTH, Every(m + t * TILE, WIDTH), [&](int i) { return cells[i]; });
        }
      }
  }

  // Writes to `gradient` the last part of the kernel's gradient.
  template <int P>
  void correlate(Array<P> x, Array<P> dy, float* gradient) const {
    Scratch scratch;
    float* du = scratch.array<1>(POINTS * MATRIX).zeroed().data;
    float *v = scratch.array<1>(GROUP * TILE).data, *dm = scratch.array<1>(GROUP * TILE).data;
    for (int first = 0; first < tiles; first += GROUP)
      for (int p = 0, count = std::min(GROUP, tiles - first); p < P; p++) {
        spread<OF_INPUT, false>(x[p], first, count, v);
        spread<TO_OUTPUT, true>(dy[P - 1 - p], first, count, dm);
        for (int point = 0; point < POINTS; point++) {
          auto inputs = [at = v + point * WIDTH](int k, int t) { return at[t * TILE + k]; };
          multiply(WIDTH, count, inputs, dm + point * WIDTH, TILE, du + point * MATRIX, WIDTH,
                   true);
        }
      }
    transform<OF_KERNEL, true>(MATRIX, Every(du, MATRIX), Every(gradient, MATRIX));
  }

  // The gradient of the input: a convolution with the kernel turned round.
  template <int P>
  void send_back(Array<P> dy, Array<P> kernel, Array<P> dx) const {
    Scratch scratch;
    auto turned = scratch.array<P>(WEIGHTS);
    for (int cell = 0; cell < 9; cell++)
      for (int i = 0; i < WIDTH; i++)
        for (int o = 0; o < WIDTH; o++)
          turned.set((8 - cell) * MATRIX + o * WIDTH + i,
                     kernel.one(cell * MATRIX + i * WIDTH + o));
    convolve(dy, turned, dx);
  }

 private:
  // The addresses of cells that lie `step` apart.
  struct Every {
    Every(float* start, int step) : start(start), step(step) {}
    INLINE float* operator()(int i) const { return start + i * step; }
    float* start;
    int step;
  };

  // The addresses of the N×N pixels that are centred on a tile.
  template <int N>
  INLINE void find(float* maps, int tile, float* outside, float** cells) const {
    long image = tile / (across * across);
    int top = tile / across % across * 4 - (N - 4) / 2, left = tile % across * 4 - (N - 4) / 2;
    UNROLL for (int i = 0; i < N * N; i++) {
      int y = top + i / N, x = left + i % N;
      bool inside = 0 <= y && y < side && 0 <= x && x < side;
      cells[i] = inside ? maps + ((image * side + y) * side + x) * WIDTH : outside;
    }
  }

  // From the pixels of some tiles to the 36 points of each.
  template <auto& M, bool BACK>
  void spread(float* maps, int first, int count, float* points) const {
    float zeros[WIDTH] = {}, *cells[POINTS];
    for (int t = 0; t < count; t++) {
      find<BACK ? 4 : 6>(maps, first + t, zeros, cells);
      transform<M, BACK>(WIDTH, [&](int i) { return cells[i]; }, Every(points + t * TILE, WIDTH));
    }
  }
};
