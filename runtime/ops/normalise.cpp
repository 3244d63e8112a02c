// batch_norm.
#include "autograd/node.h"
#include "device/failure.h"
#include "kernels/batch_norm.h"
#include "ndarray/submission.h"
#include "ops/images.h"

namespace keel {

using namespace detail;

namespace {

NormPlan checked_plan(const NDArray& input, const NormArrays& arrays, const NormOptions& options) {
  if (input.rank() < 2 || !is_floating(input.dtype()) || input.size() == 0) {
    throw_invalid_argument(cat("it needs a floating input [batch, channels, ...] that is not empty, not ", input));
  }
  const Index channels = input.shape()[1];
  const DType wide = arithmetic_for(input.dtype());
  for (const NDArray* vector : {&arrays.weight, &arrays.bias, &arrays.running_mean, &arrays.running_var}) {
    if (vector->shape() != Shape{channels} || vector->dtype() != wide) {
      throw_invalid_argument(cat(input, " needs vectors of ", wide, "[", channels, "], not ", *vector));
    }
    common_context({&input, vector});
  }
  if (!arrays.running_mean.is_contiguous() || !arrays.running_var.is_contiguous()) {
    throw_invalid_argument("the running mean and variance must be contiguous");
  }
  const NDArray& residual = options.residual;
  if (residual.defined() && (residual.shape() != input.shape() || residual.dtype() != input.dtype())) {
    throw_invalid_argument(cat("the residual, ", residual, ", differs from the input, ", input));
  }
  if (!(options.epsilon >= 0 && options.momentum >= 0 && options.momentum <= 1)) {
    throw_invalid_argument(
        cat("it needs epsilon >= 0 and momentum in [0, 1], not ", options.epsilon, " and ", options.momentum));
  }
  const Index rows = static_cast<Index>(input.size()) / channels;
  if (options.training && rows == 1)
    throw_invalid_argument(cat(input, " has one value a channel, too few to train on"));
  return {.dtype = input.dtype(),
          .rows = rows,
          .channels = channels,
          .training = options.training,
          .relu = options.relu,
          .momentum = options.momentum,
          .epsilon = options.epsilon};
}

// For the input, the weight, the bias and the residual. `mask` is given if the ReLU came after a residual.
std::vector<NDArray> norm_gradients(NormPlan plan, const NDArray& input, const NDArray& moments, const NDArray& mask,
                                    const NDArray& gradient, const Request& request) {
  const Context where = moments.context();
  const auto matrix = [&](bool needed) {
    return needed ? empty_channels_last(input.shape(), where, plan.dtype) : NDArray();
  };
  const auto vector = [&] { return NDArray::empty({plan.channels}, where, moments.dtype()); };
  std::vector<NDArray> parts = {matrix(request.wanted[0]), vector(), vector(), matrix(mask.defined())};
  Submission op("backward", where);
  plan.input = op.read(input);
  plan.moments = op.read(moments);
  plan.mask = static_cast<std::uint8_t*>(op.read_if_given(mask));
  if (request.addend.defined()) plan.gradient_addend = op.read(channels_last(request.addend, plan.dtype));
  plan.output_gradient = op.read(channels_last(gradient, plan.dtype));
  plan.input_gradient = op.write_if_given(parts[0]);
  plan.weight_gradient = op.write(parts[1]);
  plan.bias_gradient = op.write(parts[2]);
  plan.residual_gradient = op.write_if_given(parts[3]);
  op.submit([where, plan] { batch_norm_backward(where, plan); });
  if (!mask.defined()) parts[3] = gradient;
  return parts;
}

}  // namespace

NDArray batch_norm(const NDArray& input, const NormArrays& arrays, const NormOptions& options) {
  const OpScope scope("batch_norm");
  const NDArray& residual = options.residual;
  const Context where = common_context({&input, &residual});
  NormPlan plan = checked_plan(input, arrays, options);
  const NDArray matrix = channels_last(input, plan.dtype);
  const NDArray moments = NDArray::empty({4, plan.channels}, where, arrays.weight.dtype());
  NDArray result = empty_channels_last(input.shape(), where, plan.dtype);
  const bool is_tracked = tracks({&input, &arrays.weight, &arrays.bias, &residual});
  const NDArray mask = is_tracked && options.relu && residual.defined()
                           ? NDArray::empty({mask_bytes(plan)}, where, DType::uint8)
                           : NDArray();

  const auto packed = [&](const NDArray& vector) { return vector.is_contiguous() ? vector : vector.to(where); };
  Submission op("batch_norm", where);
  plan.input = op.read(matrix);
  plan.weight = op.read(packed(arrays.weight));
  plan.bias = op.read(packed(arrays.bias));
  plan.residual = residual.defined() ? op.read(channels_last(residual, plan.dtype)) : nullptr;
  plan.running_mean = options.training ? op.update_if_sound(arrays.running_mean) : op.read(arrays.running_mean);
  plan.running_variance = options.training ? op.update_if_sound(arrays.running_var) : op.read(arrays.running_var);
  plan.moments = op.write(moments);
  plan.output = op.write(result);
  plan.mask = static_cast<std::uint8_t*>(op.write_if_given(mask));
  op.submit([where, plan] { batch_norm_forward(where, plan); });

  if (!is_tracked) return result;
  record(result, {&input, &arrays.weight, &arrays.bias, &residual},
         [plan, moments, mask, matrix = Saved(matrix)](const NDArray& gradient, const Request& request) {
           return norm_gradients(plan, matrix.get(), moments, mask, gradient, request);
         });
  ArrayAccess::node(result)->adds_up = mask.defined();
  return result;
}

}  // namespace keel
