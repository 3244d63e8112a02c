#include "autograd/node.h"
#include "device/failure.h"
#include "keel/arithmetic.h"
#include "kernels/reduce.h"
#include "ndarray/layout.h"
#include "ndarray/submission.h"

namespace keel {

using namespace detail;

namespace {

// One call of a reduction. Until `finish`, results keep the reduced axes, with an extent of 1.
class Reduction {
 public:
  Reduction(const char* name, const NDArray& input, const Axes& axes)
      : scope_(name), name_(name), input_(input), reduced_(input.rank(), !axes.list) {
    for (const int given : axes.list.value_or(std::vector<int>())) {
      const int axis = checked_axis(given, input);
      if (reduced_[axis]) throw_invalid_argument(cat("axis ", axis, " of ", input, " is named twice"));
      reduced_[axis] = true;
    }
    for (int axis = 0; axis < input.rank(); ++axis) count_ *= reduced_[axis] ? input.shape()[axis] : 1;
  }

  [[nodiscard]] double count() const { return static_cast<double>(count_); }

  [[nodiscard]] NDArray run(Fold fold, DType dtype, double divisor = 1) const {
    const bool searches = fold == Fold::argmax || fold == Fold::argmin;
    if (count_ == 0 && fold != Fold::sum && fold != Fold::prod) {
      throw_invalid_argument(cat(input_, " has no elements along the reduced axes"));
    }
    Shape shape = input_.shape();
    for (int axis = 0; axis < input_.rank(); ++axis) shape[axis] = reduced_[axis] ? 1 : shape[axis];
    const Context where = common_context({&input_});
    NDArray result = ArrayAccess::allocate(shape, strides_like(shape, input_), where, dtype);

    WalkBuilder kept;
    WalkBuilder folded;
    for (int axis = 0; axis < input_.rank(); ++axis) {
      const Index stride = input_.strides()[axis];
      reduced_[axis] ? folded.add(input_.shape()[axis], {stride})
                     : kept.add(shape[axis], {result.strides()[axis], stride});
    }
    kept.sort();
    if (!searches) folded.sort();
    Submission op(name_, where);
    ReducePlan plan{.kept = kept.finish<1>(1),
                    .folded = folded.finish<1>(),
                    .input = {op.read(input_), input_.dtype()},
                    .fold = fold,
                    .arithmetic = arithmetic_for(searches ? input_.dtype() : dtype),
                    .divisor = divisor};
    void* output = op.write(result);
    plan.places = searches ? static_cast<Index*>(output) : nullptr;
    plan.values = {searches ? nullptr : output, dtype};
    op.set_work(std::max(input_.size(), result.size()));
    op.submit([where, plan] {
      if (plan.kept.size() > 0) reduce(where, plan);
    });
    return result;
  }

  template <class Spread>
  void set_gradient(NDArray& result, const Spread& spread) const {
    record(result, {&input_}, [spread, shape = input_.shape()](const NDArray& gradient, auto&) {
      return std::vector{spread(gradient).broadcast_to(shape)};
    });
  }

  [[nodiscard]] NDArray finish(NDArray result, bool keepdims) const {
    if (keepdims) return result;
    Shape shape;
    for (int axis = 0; axis < input_.rank(); ++axis) {
      if (!reduced_[axis]) shape.push_back(input_.shape()[axis]);
    }
    return result.reshape(shape);
  }

 private:
  OpScope scope_;
  const char* name_;
  const NDArray& input_;
  std::vector<bool> reduced_;
  Index count_ = 1;
};

DType total_type(const NDArray& array) { return is_floating(array.dtype()) ? array.dtype() : DType::int64; }

// Equal extremes share the gradient evenly.
NDArray extreme(const char* name, Fold fold, const NDArray& array, const Axes& axes, bool keepdims) {
  const Reduction call(name, array, axes);
  NDArray result = call.run(fold, array.dtype());
  if (tracks({&array})) {
    call.set_gradient(result, [input = Saved(array), output = Saved(result), axes](const NDArray& gradient) {
      const NDArray hits = logical_or(equal(input.get(), output.get()), isnan(input.get()));
      return where(hits, gradient / sum(hits, axes, true).astype(arithmetic_for(gradient.dtype())), 0);
    });
  }
  return call.finish(std::move(result), keepdims);
}

}  // namespace

NDArray sum(const NDArray& array, const Axes& axes, bool keepdims) {
  const Reduction call("sum", array, axes);
  NDArray result = call.run(Fold::sum, total_type(array));
  if (tracks({&array})) call.set_gradient(result, [](const NDArray& gradient) { return gradient; });
  return call.finish(std::move(result), keepdims);
}

NDArray mean(const NDArray& array, const Axes& axes, bool keepdims) {
  const Reduction call("mean", array, axes);
  NDArray result = call.run(Fold::sum, is_floating(array.dtype()) ? array.dtype() : DType::float64, call.count());
  if (tracks({&array}))
    call.set_gradient(result, [count = call.count()](const NDArray& gradient) { return gradient / count; });
  return call.finish(std::move(result), keepdims);
}

NDArray prod(const NDArray& array, const Axes& axes, bool keepdims) {
  const Reduction call("prod", array, axes);
  NDArray result = call.run(Fold::prod, total_type(array));
  if (tracks({&array})) {
    // The product of the others, without dividing by a zero.
    call.set_gradient(result, [input = Saved(array), axes](const NDArray& gradient) {
      const NDArray is_zero = equal(input.get(), 0);
      const NDArray factors = where(is_zero, 1, input.get().astype(arithmetic_for(gradient.dtype())));
      return where(equal(sum(is_zero, axes, true), is_zero), gradient * prod(factors, axes, true) / factors, 0);
    });
  }
  return call.finish(std::move(result), keepdims);
}

NDArray max(const NDArray& array, const Axes& axes, bool keepdims) {
  return extreme("max", Fold::max, array, axes, keepdims);
}

NDArray min(const NDArray& array, const Axes& axes, bool keepdims) {
  return extreme("min", Fold::min, array, axes, keepdims);
}

NDArray any(const NDArray& array, const Axes& axes, bool keepdims) {
  const OpScope scope("any");
  const NDArray truths = array.astype(DType::boolean);
  const Reduction call("any", truths, axes);
  return call.finish(call.run(Fold::sum, DType::boolean), keepdims);
}

NDArray all(const NDArray& array, const Axes& axes, bool keepdims) {
  const OpScope scope("all");
  const NDArray truths = array.astype(DType::boolean);
  const Reduction call("all", truths, axes);
  return call.finish(call.run(Fold::prod, DType::boolean), keepdims);
}

NDArray argmax(const NDArray& array, const Axes& axes, bool keepdims) {
  const Reduction call("argmax", array, axes);
  return call.finish(call.run(Fold::argmax, DType::int64), keepdims);
}

NDArray argmin(const NDArray& array, const Axes& axes, bool keepdims) {
  const Reduction call("argmin", array, axes);
  return call.finish(call.run(Fold::argmin, DType::int64), keepdims);
}

}  // namespace keel
