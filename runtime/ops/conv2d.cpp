#include <climits>

#include "autograd/node.h"
#include "device/failure.h"
#include "keel/arithmetic.h"
#include "keel/settings.h"
#include "kernels/convolution.h"
#include "ndarray/submission.h"
#include "ops/images.h"
#include "ops/products.h"

namespace keel {

using namespace detail;

namespace {

// Computes the one of the three arrays that is not given, which has `shape`.
NDArray run_convolution(Convolution convolution, const ProductTypes& types, const Shape& shape, const NDArray& input,
                        const NDArray& weight, const NDArray& output) {
  convolution.pass = !output.defined()  ? ConvolutionPass::output
                     : !input.defined() ? ConvolutionPass::input_gradient
                                        : ConvolutionPass::weight_gradient;
  const NDArray result = empty_channels_last(shape, types.where, types.kernel);
  if (convolution.windows.images == 0 || convolution.windows.channels == 0 || convolution.filters == 0) {
    result.fill(0);
    return result.astype(types.result);
  }
  Submission op(OpScope::current(), types.where);
  const auto address = [&](const NDArray& array) {
    return array.defined() ? op.read(channels_last(array, types.kernel)) : op.write(result);
  };
  const ConvolutionArrays arrays{address(input), address(weight), address(output)};
  op.submit([where = types.where, convolution, arrays] { convolve(where, convolution, arrays); });
  return result.astype(types.result);
}

}  // namespace

NDArray conv2d(const NDArray& input, const NDArray& weight, const NDArray& bias, const ConvOptions& options) {
  const OpScope scope("conv2d");
  const ProductTypes types(input, weight);
  const Shape& filters = weight.shape();
  if (weight.rank() != 4 || input.rank() != 4 || filters[1] != input.shape()[1] || !is_floating(weight.dtype()) ||
      (weight.size() > 0 && filters[2] * filters[3] > INT_MAX)) {
    throw_invalid_argument(
        cat("it needs images [batch, channels, height, width] and floating weights [filters, channels, ",
            "height, width], not ", input, " and ", weight));
  }
  common_context({&input, &bias});
  if (bias.defined() && bias.shape() != Shape{filters[0]})
    throw_invalid_argument(cat(bias, " is no bias for ", weight));
  const Windows windows = windows_over(input, {static_cast<int>(filters[2]), static_cast<int>(filters[3])}, options);
  const Convolution convolution{windows, filters[0], types.kernel, {}, types.tf32, autotune()};

  const NDArray images = channels_last(input, types.result);
  const NDArray kernels = channels_last(weight, types.result);
  NDArray result = run_convolution(convolution, types, output_shape(windows, filters[0]), images, kernels, {});
  if (tracks({&input, &weight})) {
    record(result, {&input, &weight},
           [=, input_shape = input.shape(), weight_shape = filters,
            images = weight.requires_grad() ? Saved(images) : Saved(),
            kernels = Saved(kernels)](const NDArray& given, const Request& request) {
             const NDArray gradient = channels_last(given, types.kernel);
             std::vector<NDArray> parts(2);
             if (request.wanted[1])
               parts[1] = run_convolution(convolution, types, weight_shape, images.get(), {}, gradient);
             if (request.wanted[0])
               parts[0] = run_convolution(convolution, types, input_shape, {}, kernels.get(), gradient);
             return parts;
           });
  }
  return bias.defined() ? (result + bias.reshape({filters[0], 1, 1})).astype(types.result) : result;
}

}  // namespace keel
