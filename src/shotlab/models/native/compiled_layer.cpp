// A 3×3 convolution, any pooling, batch norm, a leaky ReLU and any shortcut, with their gradients.
// Maps are (images, side, side, channels). Each function takes the images from `first` to `end`.
#include <new>

#include "winograd.hpp"

struct Layer {
  // z is the convolution's result, after any pooling. `winners` says which of four pixels each is.
  float *x, *z, *winners, *y, *dy, *dx;
  // (3, 3, inputs, outputs) on the way forward, and (3, 3, outputs, inputs) on the way back.
  float* kernel;
  // A row of channels each. The norm is z * scale + shift, and its statistics add
  // z * tilt + offset to the gradient of z.
  float *scale, *shift, *mean, *tilt, *offset;
  // x has `pitch` channels, a whole number of vectors, of which the first `inputs` count.
  int side, inputs, pitch, outputs, pooled, shortcut;
  float slope;

  int across() const { return (side + 3) / 4; }
  long area() const { return (side >> pooled) * (side >> pooled); }
  Tiles<> of_input(float* maps) const { return {maps, side, pitch, across()}; }
  template <int CELLS>
  Tiles<CELLS> of_output() const {
    return {z, side >> pooled, outputs, across()};
  }
  // The gradient of the norm's result, at one vector of `channel`s.
  INLINE Vec normed_gradient(long at, int channel) const {
    Vec normed = load(z + at) * load(scale + channel) + load(shift + channel), g = load(dy + at);
    return normed > 0 ? g : g * slope;
  }
};

constexpr int GROUP = 48;  // Of tiles, so that each matrix of the kernel serves many while cached.

// For each point, a matrix of (GROUP, channels). The gaps keep rows out of each other's cache sets.
struct Points {
  long row, step;
  float* data;

  template <int USE>
  static Points of(int channels) {
    long row = channels + (channels % 128 ? 0 : 16), step = GROUP * row + 16;
    return {row, step, room<USE>(POINTS * step)};
  }
  Every tile(int t) const { return {data + t * row, step}; }
  float* point(int p) const { return data + p * step; }
};

// For each point, a matrix of (depth, columns), one panel after another.
struct Panels {
  int depth, columns;
  long step = depth * columns + 16;
  float* data;

  template <int USE>
  static Panels of(int depth, int columns) {
    Panels panels{depth, columns};
    return panels.data = room<USE>(POINTS * panels.step), panels;
  }
  float* panel(int p, int column) const { return data + p * step + column * depth; }
  // From a kernel of (3, 3, depth, columns) or, if BACK, to its gradient.
  template <bool BACK>
  void exchange(float* kernel) const {
    for (int column = 0; column < columns; column += PANEL)
      for (int k = 0; k < depth; k++) {
        Every cells(kernel + k * columns + column, depth * columns);
        Every points(panel(0, column) + k * PANEL, step);
        transform<OF_KERNEL, BACK>(PANEL, BACK ? points : cells, BACK ? cells : points);
      }
  }
};

// to = from · u, at point p.
static void multiply(int count, Points from, Panels u, Points to, int p) {
  auto a = [at = from.point(p), row = from.row](int t, int k) { return at[t * row + k]; };
  for (int column = 0; column < u.columns; column += PANEL)
    multiply_panel(count, u.depth, a, u.panel(p, column), PANEL, to.point(p) + column, to.row, 0);
}

// du = vᵀ · dm at point p, or that added to du.
static void correlate(int count, Points v, Points dm, Panels du, int p, bool add) {
  auto a = [at = v.point(p), row = v.row](int k, int t) { return at[t * row + k]; };
  for (int column = 0; column < du.columns; column += PANEL)
    multiply_panel(du.depth, count, a, dm.point(p) + column, dm.row, du.panel(p, column), PANEL,
                   add);
}

static void spread_input(const Layer& l, int tile, int count, Points v) {
  std::vector<float> zeros(l.pitch);
  for (int t = 0; t < count; t++) {
    float* cells[POINTS];
    l.of_input(l.x).find<6>(tile + t, zeros.data(), cells);
    transform<OF_INPUT>(l.pitch, [&](int i) { return cells[i]; }, v.tile(t));
  }
}

// Where pixel `which` of a pooled cell lies in its tile.
constexpr int unpooled(int cell, int which) {
  return cell / 2 * 8 + cell % 2 * 2 + which / 2 * 4 + which % 2;
}

// From the points of one tile to z. Adds z and its square to `sums`.
template <int CELLS>
void gather_output(const Layer& l, int tile, Every points, float* sums) {
  float* cells[CELLS * CELLS];
  l.of_output<CELLS>().template find<CELLS>(tile, nullptr, cells);
  for (int lane = 0; lane < l.outputs; lane += LANES) {
    Vec pixels[16], sum = load(sums + lane), squares = load(sums + l.outputs + lane);
    transform_vectors<TO_OUTPUT>([&](int i) { return load(points(i) + lane); },
                                 [&](int i, Vec x) { pixels[i] = x; });
    UNROLL for (int i = 0; i < CELLS * CELLS; i++) {
      if (!cells[i]) continue;
      Vec z = pixels[CELLS == 4 ? i : unpooled(i, 0)], winner{};
      if constexpr (CELLS == 2) {
        UNROLL for (int which = 1; which < 4; which++) {
          Vec other = pixels[unpooled(i, which)];
          winner = other > z ? Vec{} + float(which) : winner, z = other > z ? other : z;
        }
        store(l.winners + (cells[i] - l.z) + lane, winner);
      }
      store(cells[i] + lane, z), sum += z, squares += z * z;
    }
    store(sums + lane, sum), store(sums + l.outputs + lane, squares);
  }
}

// From dy to the gradient at the points of one tile.
template <int CELLS>
void spread_gradient(const Layer& l, int tile, Every points) {
  float* cells[CELLS * CELLS];
  l.of_output<CELLS>().template find<CELLS>(tile, nullptr, cells);
  for (int lane = 0; lane < l.outputs; lane += LANES) {
    Vec pixels[16];
    UNROLL for (int i = 0; i < CELLS * CELLS; i++) {
      Vec dz{}, winner{};
      if (cells[i]) {
        long at = cells[i] - l.z + lane;
        dz = l.normed_gradient(at, lane) * load(l.scale + lane) +
             (load(l.z + at) * load(l.tilt + lane) + load(l.offset + lane));
        if (CELLS == 2) winner = load(l.winners + at);
      }
      if constexpr (CELLS == 4)
        pixels[i] = dz;
      else
        UNROLL for (int which = 0; which < 4; which++)
          pixels[unpooled(i, which)] = winner == float(which) ? dz : Vec{};
    }
    transform_vectors<TO_OUTPUT, true>([&](int i) { return pixels[i]; },
                                       [&](int i, Vec x) { store(points(i) + lane, x); });
  }
}

// Adds to dx what the points of some tiles send back. Neighbours overlap.
static void gather_gradient(const Layer& l, int tile, int count, Points dv) {
  std::vector<float> unused(l.pitch);
  for (int t = 0; t < count; t++) {
    float* cells[POINTS];
    Every points = dv.tile(t);
    l.of_input(l.dx).find<6>(tile + t, unused.data(), cells);
    for (int lane = 0; lane < l.pitch; lane += LANES)
      transform_vectors<OF_INPUT, true>(
          [&](int i) { return load(points(i) + lane); },
          [&](int i, Vec x) { store(cells[i] + lane, load(cells[i] + lane) + x); });
  }
}

// Moves sums that are short enough for floats into their totals.
static void carry(std::vector<float>& sums, double* totals) {
  for (size_t i = 0; i < sums.size(); i++) totals[i] += sums[i], sums[i] = 0;
}

// These return 1 if memory runs out.
extern "C" {

// Writes z. `totals` gets each channel's sum, and then each one's sum of squares.
int convolve(const Layer& l, int first, int end, double* totals) try {
  auto u = Panels::of<0>(l.inputs, l.outputs);
  auto v = Points::of<1>(l.pitch), m = Points::of<2>(l.outputs);
  std::vector<float> sums(2 * l.outputs);
  u.exchange<false>(l.kernel);
  for (int each = l.across() * l.across(), tile = first * each; tile < end * each; tile += GROUP) {
    int count = std::min(GROUP, end * each - tile);
    spread_input(l, tile, count, v);
    for (int p = 0; p < POINTS; p++) multiply(count, v, u, m, p);
    for (int t = 0; t < count; t++)
      (l.pooled ? gather_output<2> : gather_output<4>)(l, tile + t, m.tile(t), sums.data());
    carry(sums, totals);
  }
  return 0;
} catch (const std::bad_alloc&) {
  return 1;
}

// Writes y.
int activate(const Layer& layer, int first, int end, void*) {
  const Layer l = layer;
  for (long pixel = first * l.area(); pixel < end * l.area(); pixel++)
    for (int lane = 0; lane < l.outputs; lane += LANES) {
      long at = pixel * l.outputs + lane;
      Vec normed = load(l.z + at) * load(l.scale + lane) + load(l.shift + lane);
      store(l.y + at, (normed > 0 ? normed : normed * l.slope) +
                          (l.shortcut ? load(l.x + at) : Vec{}));
    }
  return 0;
}

// `totals` gets each channel's sum of the norm's gradient, and then of that times z - mean.
int tally(const Layer& layer, int first, int end, double* totals) try {
  const Layer l = layer;
  std::vector<float> sums(2 * l.outputs);
  float *plain = sums.data(), *weighted = plain + l.outputs;
  for (long image = first; image < end; image++, carry(sums, totals))
    for (long pixel = image * l.area(); pixel < (image + 1) * l.area(); pixel++)
      for (int lane = 0; lane < l.outputs; lane += LANES) {
        long at = pixel * l.outputs + lane;
        Vec g = l.normed_gradient(at, lane), centred = load(l.z + at) - load(l.mean + lane);
        store(plain + lane, load(plain + lane) + g);
        store(weighted + lane, load(weighted + lane) + g * centred);
      }
  return 0;
} catch (const std::bad_alloc&) {
  return 1;
}

// Writes the kernel's gradient as (3, 3, inputs, outputs), and dx if that has an address.
int send_back(const Layer& l, int first, int end, float* gradient) try {
  auto turned = Panels::of<0>(l.outputs, l.inputs), du = Panels::of<3>(l.inputs, l.outputs);
  auto v = Points::of<1>(l.pitch), dm = Points::of<2>(l.outputs);
  long size = l.side * l.side * l.pitch, begun = first;
  if (l.dx) turned.exchange<false>(l.kernel);
  for (int each = l.across() * l.across(), tile = first * each; tile < end * each; tile += GROUP) {
    int count = std::min(GROUP, end * each - tile);
    spread_input(l, tile, count, v);
    for (int t = 0; t < count; t++)
      (l.pooled ? spread_gradient<2> : spread_gradient<4>)(l, tile + t, dm.tile(t));
    for (int p = 0; p < POINTS; p++) {
      correlate(count, v, dm, du, p, tile > first * each);
      if (l.dx) multiply(count, dm, turned, v, p);
    }
    if (!l.dx) continue;
    for (; begun * each < tile + count; begun++)
      l.shortcut ? std::copy_n(l.dy + begun * size, size, l.dx + begun * size)
                 : std::fill_n(l.dx + begun * size, size, 0.f);
    gather_gradient(l, tile, count, v);
  }
  du.exchange<true>(gradient);
  return 0;
} catch (const std::bad_alloc&) {
  return 1;
}

int lanes() { return LANES; }
}
