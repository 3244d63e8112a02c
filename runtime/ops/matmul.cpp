#include <numeric>

#include "autograd/node.h"
#include "device/failure.h"
#include "keel/arithmetic.h"
#include "kernels/gemm.h"
#include "ndarray/layout.h"
#include "ndarray/submission.h"
#include "ops/products.h"

namespace keel {

using namespace detail;

namespace {

Index from_end(const NDArray& array, int place) { return array.shape()[array.rank() - place]; }

Shape batch_of(const NDArray& array) { return {array.shape().begin(), array.shape().end() - 2}; }

Shape with_matrix(Shape batch, Index rows, Index columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

NDArray flipped(const NDArray& array) {
  std::vector<int> axes(array.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[axes.size() - 1], axes[axes.size() - 2]);
  return array.transpose(axes);
}

// Names a factor as the kernels take it, copying it only if its strides are not ones that BLAS knows.
Matrix as_matrix(Submission& op, const NDArray& factor, const Shape& batch, Index count) {
  const Index rows = from_end(factor, 2);
  const Index columns = from_end(factor, 1);
  const bool single = static_cast<Index>(factor.size()) == rows * columns;
  const NDArray stack = single
                            ? factor.reshape({1, rows, columns})
                            : reshape(factor.broadcast_to(with_matrix(batch, rows, columns)), {count, rows, columns});
  const Index row_stride = stack.strides()[1];
  const Index column_stride = stack.strides()[2];
  const Index batch_stride = single ? 0 : stack.strides()[0];
  if (batch_stride >= 0 && (columns == 1 || column_stride == 1) && (rows == 1 || row_stride >= columns)) {
    return {op.read(stack), rows == 1 ? columns : row_stride, 1, batch_stride};
  }
  if (batch_stride >= 0 && (rows == 1 || row_stride == 1) && column_stride >= rows) {
    return {op.read(stack), 1, column_stride, batch_stride};
  }
  return {op.read(stack.to(common_context({&stack}))), columns, 1, single ? 0 : rows * columns};
}

// Both have two axes or more, and batches that broadcast.
NDArray product(const NDArray& a, const NDArray& b, const ProductTypes& types) {
  const NoGrad no_grad;
  Shape batch = batch_of(a);
  broadcast_with(batch, batch_of(b));
  const Index rows = from_end(a, 2);
  const Index inner = from_end(a, 1);
  const Index columns = from_end(b, 1);
  const NDArray result = NDArray::empty(with_matrix(batch, rows, columns), types.where, types.kernel);
  if (result.size() == 0 || inner == 0) {
    result.fill(0);
    return result.astype(types.result);
  }
  const auto count = static_cast<Index>(result.size()) / (rows * columns);
  Submission op(OpScope::current(), types.where);
  const Gemm plan{types.kernel,
                  count,
                  rows,
                  columns,
                  inner,
                  as_matrix(op, a.astype(types.kernel), batch, count),
                  as_matrix(op, b.astype(types.kernel), batch, count),
                  op.write(result),
                  false,
                  types.tf32};
  // Never tiny, since BLAS allocates and takes locks of its own.
  op.set_work(Submission::kTinyWork + 1 + result.size() * inner / 16);
  op.submit([where = types.where, plan] { gemm(where, plan); });
  return result.astype(types.result);
}

NDArray product_with_gradient(const NDArray& a, const NDArray& b, const ProductTypes& types) {
  NDArray result = product(a, b, types);
  if (!tracks({&a, &b})) return result;
  record(result, {&a, &b},
         [left = b.requires_grad() ? Saved(a) : Saved(), right = a.requires_grad() ? Saved(b) : Saved(), types](
             const NDArray& gradient, const Request& request) {
           return std::vector{request.wanted[0] ? product(gradient, flipped(right.get()), types) : NDArray(),
                              request.wanted[1] ? product(flipped(left.get()), gradient, types) : NDArray()};
         });
  return result;
}

}  // namespace

NDArray matmul(const NDArray& a, const NDArray& b) {
  const OpScope scope("matmul");
  const ProductTypes types(a, b);
  if (a.rank() == 0 || b.rank() == 0 || from_end(a, 1) != from_end(b, std::min(b.rank(), 2))) {
    throw_invalid_argument(cat(a, " and ", b, " have no common inner extent"));
  }
  const Index inner = from_end(a, 1);
  Shape shape(a.shape().begin(), a.shape().end() - std::min(a.rank(), 2));
  if (b.rank() > 2 && !broadcast_with(shape, batch_of(b))) {
    throw_invalid_argument(cat("the batches of ", a, " and ", b, " do not broadcast"));
  }
  if (a.rank() > 1) shape.push_back(from_end(a, 2));
  if (b.rank() > 1) shape.push_back(from_end(b, 1));

  NDArray left = a.astype(types.result);
  NDArray right = b.astype(types.result);
  if (b.rank() == 1) right = right.reshape({inner, 1});
  // Against a single matrix, a batch is one tall product.
  if (a.rank() == 1 || (a.rank() > 2 && b.rank() <= 2)) {
    left = reshape(left, {std::reduce(a.shape().begin(), a.shape().end() - 1, Index{1}, std::multiplies()), inner});
  }
  NDArray result = product_with_gradient(left, right, types);
  return result.shape() == shape ? result : result.reshape(shape);
}

}  // namespace keel
