// Batch normalisation of a [rows, channels] matrix, with an optional residual and ReLU in the same passes.
#pragma once

#include <cmath>

#include "keel/context.h"
#include "kernels/columns.h"

namespace keel::detail {

/// The matrices have `dtype` and start on 16 bytes. The vectors have its Wide type.
struct NormPlan {
  DType dtype;
  Index rows;
  Index channels;
  bool training;
  bool relu;
  const void* input;
  void* moments;  ///< Written forward and read backward: rows of mean, 1 / deviation, scale and bias.
  /// Likewise, if a residual is added before the ReLU: a byte for each pack, with a bit for each element that passed.
  std::uint8_t* mask;

  // Forward.
  const void *weight, *bias, *residual;
  void *running_mean, *running_variance;
  double momentum, epsilon;
  void* output;

  // Backward.
  const void* output_gradient;
  const void* gradient_addend;  ///< May be given with `mask`.
  void *input_gradient, *weight_gradient, *bias_gradient;
  void* residual_gradient;  ///< Given with `mask`.
};

Index mask_bytes(const NormPlan& plan);

/// These run on a worker of `where`. The matrix is not empty.
void batch_norm_forward(Context where, const NormPlan& plan);
void batch_norm_backward(Context where, const NormPlan& plan);

template <class T, int V>
struct NormPass {
  using A = Wide<T>;
  using Values = Pack<A, V>;
  using Sums = ColumnSums<A, V>;
  static constexpr int kWidth = V;

  struct Affine {
    Values mean, scale, bias;
    [[nodiscard]] KEEL_HD A of(A x, int lane) const { return (x - mean.at[lane]) * scale.at[lane] + bias.at[lane]; }
  };

  NormPlan plan;

  [[nodiscard]] KEEL_HD Affine affine(Index column) const {
    const A* moments = static_cast<const A*>(plan.moments) + column;
    return {read_pack<V>(moments), read_pack<V>(moments + 2 * plan.channels),
            read_pack<V>(moments + 3 * plan.channels)};
  }
  [[nodiscard]] KEEL_HD std::uint8_t& mask_at(Index offset) const {
    return plan.mask[static_cast<std::size_t>(offset) / V];
  }
  /// No comparison with NaN holds, so that stands for no ReLU, and the loops need no branch.
  KEEL_HD static A floor_if(bool relu) { return relu ? 0 : NAN; }
  KEEL_HD static Pack<T, V> at(const void* matrix, Index offset) {
    return read_pack<V>(static_cast<const T*>(matrix) + offset);
  }
  KEEL_HD static Pack<T, V> at_if_given(const void* matrix, Index offset) {
    return matrix != nullptr ? at(matrix, offset) : Pack<T, V>{};
  }
};

/// Sums distances from the first row, since sums of the raw values and their squares would cancel.
template <class T, int V>
struct SumMoments : NormPass<T, V> {
  using Base = NormPass<T, V>;
  static constexpr bool kSums = true;

  [[nodiscard]] KEEL_HD auto constants(Index column) const { return convert<Wide<T>>(fetch(column)); }
  [[nodiscard]] KEEL_HD Pack<T, V> fetch(Index offset) const { return Base::at(this->plan.input, offset); }
  KEEL_HD void use(const typename Base::Values& origin, const Pack<T, V>& x, Index, typename Base::Sums& sums) const {
    KEEL_LANES
    for (int lane = 0; lane < V; ++lane) {
      const auto distance = convert<Wide<T>>(x.at[lane]) - origin.at[lane];
      sums.first.at[lane] += distance;
      sums.second.at[lane] += distance * distance;
    }
  }
};

template <class T>
struct FinishMoments {
  using A = Wide<T>;
  NormPlan plan;

  KEEL_HD void operator()(Index column, double sum, double squares) const {
    A& running_mean = static_cast<A*>(plan.running_mean)[column];
    A& running_variance = static_cast<A*>(plan.running_variance)[column];
    double mean = running_mean;
    double variance = running_variance;
    if (plan.training) {
      const auto count = static_cast<double>(plan.rows);
      mean = convert<double>(static_cast<const T*>(plan.input)[column]) + sum / count;
      variance = (squares - sum * sum / count) / count;
      if (variance < 0) variance = 0;
      running_mean = static_cast<A>(running_mean + plan.momentum * (mean - running_mean));
      running_variance =
          static_cast<A>(running_variance + plan.momentum * (variance * count / (count - 1) - running_variance));
    }
    const double inverse = 1 / std::sqrt(variance + plan.epsilon);
    A* moments = static_cast<A*>(plan.moments) + column;
    moments[0] = static_cast<A>(mean);
    moments[plan.channels] = static_cast<A>(inverse);
    moments[2 * plan.channels] = static_cast<A>(inverse * static_cast<const A*>(plan.weight)[column]);
    moments[3 * plan.channels] = static_cast<const A*>(plan.bias)[column];
  }
};

template <class T, int V>
struct Normalise : NormPass<T, V> {
  using Base = NormPass<T, V>;
  using Base::plan;
  static constexpr bool kSums = false;
  struct Fetched {
    Pack<T, V> x, residual;
  };

  [[nodiscard]] KEEL_HD auto constants(Index column) const { return this->affine(column); }
  [[nodiscard]] KEEL_HD Fetched fetch(Index offset) const {
    return {Base::at(plan.input, offset), Base::at_if_given(plan.residual, offset)};
  }
  KEEL_HD void use(const typename Base::Affine& affine, const Fetched& in, Index offset, typename Base::Sums&) const {
    typename Base::Values out;
    const auto floor = Base::floor_if(plan.relu);
    KEEL_LANES
    for (int lane = 0; lane < V; ++lane) {
      const auto y = affine.of(convert<Wide<T>>(in.x.at[lane]), lane) + convert<Wide<T>>(in.residual.at[lane]);
      out.at[lane] = y < floor ? 0 : y;
    }
    write_pack(static_cast<T*>(plan.output) + offset, out);
    if (plan.mask == nullptr) return;
    unsigned passed = 0;
    KEEL_UNROLL
    for (int lane = 0; lane < V; ++lane) passed |= out.at[lane] <= 0 ? 0 : 1U << lane;
    Base::mask_at(offset) = static_cast<std::uint8_t>(passed);
  }
};

/// Without a residual, the ReLU's input is computed again, so it needs no mask.
template <class T, int V>
struct SumGradients : NormPass<T, V> {
  using Base = NormPass<T, V>;
  using Base::plan;
  static constexpr bool kSums = true;
  struct Fetched {
    Pack<T, V> x, gradient, addend;
    unsigned passed;
  };

  [[nodiscard]] KEEL_HD auto constants(Index column) const { return this->affine(column); }
  [[nodiscard]] KEEL_HD Fetched fetch(Index offset) const {
    return {Base::at(plan.input, offset), Base::at(plan.output_gradient, offset),
            Base::at_if_given(plan.gradient_addend, offset), plan.mask != nullptr ? Base::mask_at(offset) : ~0U};
  }
  KEEL_HD void use(const typename Base::Affine& affine, const Fetched& in, Index offset,
                   typename Base::Sums& sums) const {
    auto gradient = convert<Wide<T>>(in.gradient);
    const auto floor = Base::floor_if(plan.relu && plan.mask == nullptr);
    KEEL_LANES
    for (int lane = 0; lane < V; ++lane) {
      const auto x = convert<Wide<T>>(in.x.at[lane]);
      const auto total = gradient.at[lane] + convert<Wide<T>>(in.addend.at[lane]);
      const auto unmasked = (in.passed & 1U << lane) != 0 ? total : 0;
      gradient.at[lane] = affine.of(x, lane) <= floor ? 0 : unmasked;
      sums.first.at[lane] += gradient.at[lane];
      sums.second.at[lane] += gradient.at[lane] * (x - affine.mean.at[lane]);
    }
    if (plan.mask != nullptr) write_pack(static_cast<T*>(plan.residual_gradient) + offset, gradient);
  }
};

template <class T>
struct FinishGradients {
  using A = Wide<T>;
  NormPlan plan;

  KEEL_HD void operator()(Index column, double sum, double weighted) const {
    static_cast<A*>(plan.bias_gradient)[column] = static_cast<A>(sum);
    static_cast<A*>(plan.weight_gradient)[column] =
        static_cast<A>(weighted * static_cast<const A*>(plan.moments)[plan.channels + column]);
  }
};

template <class T, int V>
struct InputGradient : NormPass<T, V> {
  using Base = NormPass<T, V>;
  using Base::plan;
  using A = Wide<T>;
  static constexpr bool kSums = false;
  struct Constants {
    typename Base::Affine affine;
    typename Base::Values offset, slope;  // What the gradient loses by way of the batch's mean and variance.
  };
  struct Fetched {
    Pack<T, V> x, gradient;
  };

  [[nodiscard]] KEEL_HD Constants constants(Index column) const {
    Constants all{this->affine(column), read_pack<V>(static_cast<const A*>(plan.bias_gradient) + column),
                  read_pack<V>(static_cast<const A*>(plan.weight_gradient) + column)};
    const auto inverse = read_pack<V>(static_cast<const A*>(plan.moments) + plan.channels + column);
    const A share = 1 / static_cast<A>(plan.rows);
    KEEL_LANES
    for (int lane = 0; lane < V; ++lane) {
      all.offset.at[lane] = plan.training ? all.offset.at[lane] * share : 0;
      all.slope.at[lane] = plan.training ? all.slope.at[lane] * share * inverse.at[lane] : 0;
    }
    return all;
  }
  [[nodiscard]] KEEL_HD Fetched fetch(Index offset) const {
    const void* gradient = plan.mask != nullptr ? plan.residual_gradient : plan.output_gradient;
    return {Base::at(plan.input, offset), Base::at(gradient, offset)};
  }
  KEEL_HD void use(const Constants& all, const Fetched& in, Index offset, typename Base::Sums&) const {
    auto out = convert<A>(in.gradient);
    const A floor = Base::floor_if(plan.relu && plan.mask == nullptr);
    KEEL_LANES
    for (int lane = 0; lane < V; ++lane) {
      const A x = convert<A>(in.x.at[lane]);
      out.at[lane] = all.affine.of(x, lane) <= floor ? 0 : out.at[lane];
      out.at[lane] -= all.offset.at[lane] + (x - all.affine.mean.at[lane]) * all.slope.at[lane];
      out.at[lane] *= all.affine.scale.at[lane];
    }
    write_pack(static_cast<T*>(plan.input_gradient) + offset, out);
  }
};

}  // namespace keel::detail
