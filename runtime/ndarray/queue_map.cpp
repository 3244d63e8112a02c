#include "ndarray/queue_map.h"

#include "device/failure.h"
#include "ndarray/layout.h"
#include "ndarray/map_bundle.h"

namespace keel::detail {

void queue_map(const char* name, MapOp op, int part, DType arithmetic, const NDArray& output,
               std::span<const Operand> operands) {
  WalkBuilder axes;
  for (int axis = 0; axis < output.rank(); ++axis) {
    WalkBuilder::Strides strides{output.strides()[axis]};
    for (std::size_t input = 0; input < operands.size(); ++input) {
      const NDArray* array = operands[input].array();
      strides[input + 1] = array == nullptr ? 0 : broadcast_stride(*array, axis, output.rank());
    }
    axes.add(output.shape()[axis], strides);
  }
  axes.sort();
  MapPlan plan{.walk = axes.finish<4>(), .op = op, .part = static_cast<std::uint8_t>(part), .arithmetic = arithmetic};

  MapArrays arrays{&output};
  plan.arrays[0] = {ArrayAccess::data(output), output.dtype()};
  for (std::size_t input = 0; input < operands.size(); ++input) {
    const Operand& operand = operands[input];
    arrays[input + 1] = operand.array();
    if (operand.array() != nullptr) {
      plan.arrays[input + 1] = {ArrayAccess::data(*operand.array()), operand.dtype()};
    } else {
      with_arithmetic(arithmetic, [&]<class C>(C) {
        const auto value = static_cast<C>(operand.number());
        std::memcpy(&plan.constants[input], &value, sizeof value);
      });
    }
  }

  const Context where = common_context({&output});
  if (where.is_gpu() && queue_in_bundle(name, where, plan, arrays)) return;
  Submission submission = submission_for(name, where, arrays);
  const Index size = plan.walk.size();
  submission.set_work(size);
  if (size == 0) return submission.submit([] {});
  submission.submit([where, plan] { map(where, plan); });
}

void queue_conversion(const char* name, const NDArray& output, const NDArray& input) {
  const Operand operands[] = {input};
  queue_map(name, MapOp::copy, 0, arithmetic_for(input.dtype()), output, operands);
}

NDArray rearranged(const NDArray& array, Shape strides, DType dtype) {
  NDArray result = ArrayAccess::allocate(array.shape(), std::move(strides), common_context({&array}), dtype);
  queue_conversion(OpScope::current(), result, array);
  return result;
}

}  // namespace keel::detail
