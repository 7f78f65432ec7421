// The regression network, 1-WIDTH-WIDTH-1, under the mean squared error.
#include "dense.hpp"
#include "meta.hpp"

// Zeroes x wherever `of` is not positive.
template <int P>
Array<P> rectified(Array<P> x, Array<P> of) {
  for (long i = 0; i < x.size; i += LANES) x.set(i, x.get(i).only(of.get(i).value() > 0));
  return x;
}

template <int P>
void pass(const Call&, Examples examples, Noise noise, Tape&, Weights<P> weights,
          Weights<1> gradients) {
  constexpr int SECOND = WIDTH, THIRD = WIDTH + WIDTH * WIDTH;
  const int count = examples.count;
  Scratch scratch;
  auto x = scratch.array<P>(count).zeroed();
  std::copy_n(examples.inputs, count, x[0]);
  Dense<float, P> first(scratch, x, weights, noise, count, WIDTH);
  Dense<Vec, P> second(scratch, rectified(first.y, first.y), weights.after(SECOND, WIDTH), noise,
                       count, WIDTH);
  Dense<Vec, P> third(scratch, rectified(second.y, second.y), weights.after(THIRD, 2 * WIDTH),
                      noise, count, 1);
  if (examples.outputs) std::copy_n(third.y[0], count, examples.outputs);
  if (!examples.targets) return;

  for (int i = 0; i < count; i++)
    third.y.set(i, third.y.one(i).plus(-examples.targets[i]).times(2.f / count));
  auto back = third.backward(scratch, third.y, gradients.after(THIRD, 2 * WIDTH));
  back = second.backward(scratch, rectified(back, second.y), gradients.after(SECOND, WIDTH));
  first.backward(scratch, rectified(back, first.y), gradients);
}
