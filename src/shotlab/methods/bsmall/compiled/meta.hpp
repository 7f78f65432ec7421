// Algorithm 1 for one task: the inner steps, and the meta-gradient back through them.
//
// Run on dual numbers, the code for a gradient gives the Hessian times a direction. So each layer
// has one forward and one backward function, and little for the second order.
#pragma once
#include "layer.hpp"

// As `Call` in learner.py. `weights` has `thetas` of θ, the `others` and, if `noisy`, log σ.
// An example has so many `inputs`, and `way` outputs. Each pass reads `normal` from its `starts`.
struct Call {
  float *weights, *alive, *support, *support_targets, *query, *query_targets, *normal;
  long long* starts;
  float *outputs, *gradients, *kl;
  int thetas, others, noisy, supports, queries, known, inputs, side, way, steps, order;
  float lr, kl_weight, drop_below, gain;
};

// Batch norm takes its statistics from the first `known` examples.
struct Examples {
  float *inputs, *targets, *outputs;
  int count, known;
};

// The network's own file has this. It writes any outputs and, if there are targets, adds the last
// part of the mean loss's gradients. On dual numbers it has the tape that the same step left.
template <int P>
void pass(const Call& call, Examples examples, Noise noise, Tape& tape, Weights<P> weights,
          Weights<1> gradients);

// Sets the KL's derivatives in θ and log σ, and returns it if it is `wanted`. See `kl_of_weight`.
template <int P>
INLINE Vec kl(Dual<Vec, P> theta, Dual<Vec, P> log_sigma, Dual<Vec, P>& of_theta,
              Dual<Vec, P>& of_log_sigma, bool wanted) {
  constexpr float K1 = 0.63576, K2 = 1.87320, K3 = 1.48695;
  auto square = (theta * theta).plus(1e-16f);
  auto signal = square.log() - log_sigma.times(2.f);  // Minus log α.
  Vec raw = signal.value();
  signal.part[0] = raw < -10 ? -10 : raw > 10 ? 10 : raw;
  auto step = signal.times(-K3).plus(K2).exp().plus(1.f).inverse(), soft = signal.exp().plus(1.f);
  auto slope = ((step - step * step).times(2 * K1 * K3) - soft.inverse())
                   .plus(1.f)
                   .only(raw == signal.value());
  of_theta = slope * theta * square.inverse(), of_log_sigma = slope.times(-1.f);
  return wanted ? K1 * step.value() + soft.log().value() / 2 : Vec{};
}

class Task {
  static inline thread_local std::deque<Tape> tapes;
  const Call& call;
  long task, sigmas = call.thetas + call.others, size = sigmas + call.noisy * call.thetas;

  template <int P>
  Weights<P> split(Array<P> all) const {
    return {all, all + call.thetas, call.noisy ? all + sigmas : Array<P>{}};
  }

  // Writes the last part of the gradient of Eq. 4's loss, and returns the queries' KL. `plain`
  // keeps the gradient in θ and σ², which the pass on dual numbers needs again.
  template <int P>
  float gradient(Array<P> at, Examples examples, int step, Array<1> plain, Array<1> result) const {
    Scratch scratch;
    auto used = scratch.array<P>(size);
    for (int p = 0; p < P; p++)
      std::copy_n(at[p] + call.thetas, call.others, used[p] + call.thetas);
    for (long i = 0; i < call.thetas; i += LANES) {
      used.set(i, at.get(i).times(load(call.alive + i)));
      if (call.noisy)
        used.set(sigmas + i, at.get(sigmas + i).times(2.f).exp().times(load(call.alive + i)));
    }
    Noise noise{call.normal + call.starts[task * (call.steps + 1) + step], call.drop_below,
                call.gain};
    bool kept = call.order == 2 && step < call.steps;
    Tape& tape = tapes[kept ? step + 1 : 0];
    tape.rewind(), tape.kept = kept;
    pass(call, examples, noise, tape, split(used), split(result.zeroed()));
    if (P == 1) std::copy_n(result[0], size, plain[0]);
    Vec sum{};
    for (long i = 0; i < call.thetas; i += LANES) {
      Dual<Vec, P> of_theta{}, of_log_sigma{};
      if (call.noisy) {
        sum += kl(at.get(i), at.get(sigmas + i), of_theta, of_log_sigma, step == call.steps);
        auto of_variance =
            Dual<Vec, P>::each([&](int p) { return load((p ? result : plain)[0] + sigmas + i); });
        of_log_sigma =
            of_log_sigma.times(call.kl_weight) + of_variance * used.get(sigmas + i).times(2.f);
        store(result[0] + sigmas + i, of_log_sigma.part[P - 1]);
      }
      store(result[0] + i,
            load(result[0] + i) * load(call.alive + i) + call.kl_weight * of_theta.part[P - 1]);
    }
    return total(Dual<Vec, 1>{sum}).value();
  }

  void descend(const float* from, const float* slope, float* to) const {
    SIMD for (long i = 0; i < size; i++) to[i] = from[i] - call.lr * slope[i];
  }

 public:
  Task(const Call& call, long task) : call(call), task(task) {}

  // An `order` of 0 asks for the queries' outputs alone.
  void run() const {
    Scratch scratch;
    tapes.resize(std::max<size_t>(tapes.size(), call.steps + 1));
    long shown = task * call.supports, asked = task * call.queries;
    Examples support{call.support + shown * call.inputs, call.support_targets + shown, nullptr,
                     call.supports, call.supports};
    Examples query{call.query + asked * call.inputs,
                   call.order ? call.query_targets + asked : nullptr,
                   call.outputs + asked * call.way, call.queries, call.known};
    // The weights before each inner step, and after the last.
    float* path = scratch.array<1>((call.steps + 1) * size)[0];
    float* plain = scratch.array<1>((call.steps + 1) * size)[0];
    auto of_step = [&](float* all, int step) { return Array<1>{{all + step * size}, size}; };
    Array<1> slope = scratch.array<1>(size), result = of_step(call.gradients, task);

    std::copy_n(call.weights, size, path);
    for (int step = 0; step < call.steps; step++) {
      gradient(of_step(path, step), support, step, of_step(plain, step), slope);
      descend(path + step * size, slope[0], path + (step + 1) * size);  // Eq. 1
    }
    call.kl[task] =
        gradient(of_step(path, call.steps), query, call.steps, of_step(plain, call.steps), result);

    auto along = scratch.array<2>(size);
    for (int step = call.steps - 1; call.order == 2 && step >= 0; step--) {
      std::copy_n(path + step * size, size, along[0]), std::copy_n(result[0], size, along[1]);
      gradient(along, support, step, of_step(plain, step), slope);
      descend(result[0], slope[0], result[0]);  // A step's Jacobian is I − γ H.
    }
  }
};

// Runs the tasks from `first` to before `end`. Returns 1 if memory ran out, and otherwise 0.
extern "C" int run(const Call* call, int first, int end) {
  try {
    for (int task = first; task < end; task++) Task(*call, task).run();
    return 0;
  } catch (const std::bad_alloc&) {
    return 1;
  }
}
