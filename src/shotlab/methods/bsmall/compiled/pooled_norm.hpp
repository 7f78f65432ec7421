// Batch norm, max pooling, ReLU and dropout, of maps that come a tile at a time.
#pragma once
#include "layer.hpp"
#include "tiles.hpp"

constexpr float NORM_FLOOR = 1e-5;

// The LAST block pools with a stride of 1, and its output has no border.
template <int P, bool LAST>
class PooledNorm {
  using Number = Dual<Vec, P>;
  static constexpr int STRIDE = LAST ? 1 : 2, VECTORS = WIDTH / LANES;
  Context<P> context;
  Array<P> z, weights;
  Grid grid, pooled{grid.images, (grid.side - 2) / STRIDE + 1, WIDTH};
  Grid outputs = LAST ? pooled : Grid::bordered(grid.images, pooled.side, WIDTH);
  // Of each window, `corners` has the one that won, and `chosen` its z.
  Array<P> chosen = context.array(pooled.size());
  float* corners = context.array(pooled.size())[0];
  Number means[VECTORS] = {}, scales[VECTORS] = {};
  // The gradient of z is z · slope + offset, and for a corner that won, dy · gain as well.
  Number slopes[VECTORS], offsets[VECTORS], gains[VECTORS];

 public:
  Maps<P> y{context.array(outputs.size()), outputs};

  // `weights` has the scales, then the shifts.
  PooledNorm(Context<P> context, Array<P> z, Grid grid, Array<P> weights)
      : context(context), z(z), weights(weights), grid(grid) {}

  // Adds a tile to batch norm's sums, and pools the windows that end in it. Only the corner that
  // wins will be normalised. Under a negative scale that is the least.
  APART void take(int t) {
    const Grid::Tile tile = grid.tile(t);
    const Array<P> cells = z + long(t) * TILE, chosen = this->chosen;
    float *corners = this->corners, *signs = weights[0];
    trim(tile, cells.last());
    UNROLL for (int v = 0; v < VECTORS; v++) {
      Number sum{}, squares{};
      UNROLL for (int i = v * LANES; i < TILE; i += WIDTH)
        sum += cells.get(i), squares += cells.get(i) * cells.get(i);
      if (tile.image < context.known) means[v] += sum, scales[v] += squares;
    }
    auto cell = [cells, across = grid.across](int i, int j, int c) {
      return cells.get(((i >> 2) * across + (j >> 2)) * TILE + ((i & 3) * 4 + (j & 3)) * WIDTH + c);
    };
    windows<3>(tile, [&](int i, int j, long window, long) {
      UNROLL for (int c = 0; c < WIDTH; c += LANES) {
        Number best = cell(i, j, c);
        Vec winner{};
        UNROLL for (int k = 1; k < 4; k++) {
          Number other = cell(i + k / 2, j + k % 2, c);
          auto wins = (other.value() - best.value()) * load(signs + c) > 0;
          best = other.only(wins, best), winner = wins ? Vec{} + float(k) : winner;
        }
        store(chosen.last() + window + c, best.last());
        if (P == 1) store(corners + window + c, winner);
      }
    });
  }

  // After the last tile, turns the sums into each channel's mean and 1 / deviation, and writes y.
  APART void finish() {
    const float share = 1.f / (context.known * grid.side * grid.side), gain = context.noise.gain;
    Number factors[VECTORS], shifts[VECTORS];
    for (int v = 0; v < VECTORS; v++) {
      means[v] = means[v].times(share);
      scales[v] = (scales[v].times(share) - means[v] * means[v]).inverse_root(NORM_FLOOR);
      factors[v] = scales[v] * weights.get(v * LANES).times(gain);
      shifts[v] = weights.get(WIDTH + v * LANES).times(gain) - means[v] * factors[v];
    }
    const float* normal = gain != 1 ? context.noise.take(pooled.size()) : nullptr;
    const Array<P> y = this->y, chosen = this->chosen;
    for (int image = 0; image < grid.images; image++) {
      std::fill_n(y.last() + image * outputs.area(), outputs.area(), 0.f);
      each_output(image, [&](long window, long out, int v) {
        Number result = chosen.get(window) * factors[v] + shifts[v];
        if (normal) result = result.only(load(normal + window) > context.noise.drop_below);
        store(y.last() + out, (P == 1 ? result.value() : load(y[0] + out)) > 0 ? result.last() : 0);
      });
    }
  }

  // Takes dy back through the ReLU, and writes the gradient of the weights.
  APART void backward(const Array<P> dy, float* gradient) {
    Number of_shifts[VECTORS] = {}, of_scales[VECTORS] = {};
    const Array<P> y = this->y, chosen = this->chosen;
    for (int image = 0; image < grid.images; image++)
      each_output(image, [&](long window, long out, int v) {
        Number passed = dy.get(out).only(load(y[0] + out) > 0);
        dy.set(out, passed), of_shifts[v] += passed;
        of_scales[v] += passed * (chosen.get(window) - means[v]);
      });
    const float share = 1.f / (grid.images * grid.side * grid.side), gain = context.noise.gain;
    for (int v = 0, c = 0; v < VECTORS; v++, c += LANES) {
      Number of_scale = of_scales[v] * scales[v];
      store(gradient + c, gain * of_scale.last());
      store(gradient + WIDTH + c, gain * of_shifts[v].last());
      gains[v] = weights.get(c).times(gain) * scales[v];
      slopes[v] = gains[v].times(-share) * of_scale * scales[v];
      offsets[v] = gains[v].times(-share) * of_shifts[v] - slopes[v] * means[v];
    }
  }

  // After that, writes the gradient of one tile of z.
  APART void send_back(int t, const Array<P> dy, const Array<P> dz) const {
    const Grid::Tile tile = grid.tile(t);
    auto of_norm = [this, cells = z + long(t) * TILE](int i) {
      return cells.get(i) * slopes[i / LANES % VECTORS] + offsets[i / LANES % VECTORS];
    };
    if (LAST || hangs_over(tile))  // Otherwise each cell is in exactly one window.
      for (int i = 0; i < TILE; i += LANES) dz.set(i, of_norm(i));
    windows<4>(tile, [&, corners = corners](int i, int j, long window, long out) {
      UNROLL for (int c = 0; c < WIDTH; c += LANES) {
        Number passed = dy.get(out + c) * gains[c / LANES];
        Vec winner = load(corners + window + c);
        UNROLL for (int k = 0; k < 4; k++) {
          int row = i + k / 2, column = j + k % 2, at = (row * 4 + column) * WIDTH + c;
          if (std::max<unsigned>(row, column) < 4)
            dz.set(at, (LAST ? dz.get(at) : of_norm(at)) + passed.only(winner == float(k)));
        }
      }
    });
    for (int p = 0; p < P; p++) trim(tile, dz[p]);
  }

 private:
  INLINE bool hangs_over(Grid::Tile tile) const {
    return std::max(tile.top, tile.left) + 4 > grid.side;
  }

  // Zeroes the cells of a tile that lie outside the map.
  INLINE void trim(Grid::Tile tile, float* cells) const {
    for (int i = 0; hangs_over(tile) && i < 16; i++)
      if (std::max(tile.top + i / 4, tile.left + i % 4) >= grid.side)
        std::fill_n(cells + i * WIDTH, WIDTH, 0.f);
  }

  // Calls `visit(i, j, window, output)` for the windows that reach into a tile and whose top left
  // is its cell (i, j), before END. Cell -1 is in the tile before.
  template <int END, class Visit>
  INLINE void windows(Grid::Tile tile, Visit visit) const {
    UNROLL for (int i = STRIDE - 2; i < END; i += STRIDE)
      UNROLL for (int j = STRIDE - 2; j < END; j += STRIDE) {
        int row = (tile.top + i) / STRIDE, column = (tile.left + j) / STRIDE;
        if (std::max<unsigned>(row, column) < unsigned(pooled.side))
          visit(i, j, pooled.at(tile.image, row, column), outputs.at(tile.image, row, column));
      }
  }

  // Calls `visit(window, output, vector)` for each of an image's pooled vectors.
  template <class Visit>
  INLINE void each_output(int image, Visit visit) const {
    for (int row = 0; row < pooled.side; row++) {
      long window = pooled.at(image, row, 0), out = outputs.at(image, row, 0);
      for (long i = 0, end = pooled.side * WIDTH; i < end; i += WIDTH)
        UNROLL for (int v = 0; v < VECTORS; v++)
          visit(window + i + v * LANES, out + i + v * LANES, v);
    }
  }
};
