// The shape rule, the type rule and the gradient that all element-wise ops share.
#include "ops/elementwise.h"

#include <cmath>
#include <string_view>

#include "autograd/node.h"
#include "device/failure.h"
#include "ndarray/element.h"
#include "ndarray/layout.h"
#include "ndarray/queue_map.h"
#include "ndarray/submission.h"

namespace keel {
namespace detail {
namespace {

int kind_of(DType dtype) { return dtype == DType::boolean ? 0 : is_floating(dtype) ? 2 : 1; }

// Numbers count only if they are of a higher kind than every array.
DType promoted(std::span<const Operand> operands) {
  DType of_arrays = DType::boolean;
  DType of_numbers = DType::boolean;
  for (const Operand& operand : operands) {
    DType& so_far = operand.array() != nullptr ? of_arrays : of_numbers;
    so_far = promote(so_far, operand.dtype());
  }
  return kind_of(of_numbers) > kind_of(of_arrays) ? of_numbers : of_arrays;
}

// The checked arguments of one call.
class Call {
 public:
  Call(MapOp op, std::span<const Operand> given) : info(kMapOps[static_cast<int>(op)]) {
    std::copy(given.begin(), given.end(), operands_);
    const NDArray* first = nullptr;
    for (int input = 0; input < info.arity; ++input) {
      const NDArray* array = arrays[input] = given[input].array();
      if (array == nullptr) continue;
      if (first == nullptr) first = array;
      ArrayAccess::chunk(*array);
      where = common_context({first, array});
      if (!broadcast_with(shape, array->shape())) refuse_shapes();
    }
    if (first == nullptr) throw_invalid_argument("at least one operand must be an array");
    choose_types();
  }

  [[nodiscard]] std::span<const Operand> operands() const { return {operands_, static_cast<std::size_t>(info.arity)}; }

  void replace(int input, NDArray array) { operands_[input] = stand_in_ = std::move(array); }

  const MapInfo& info;
  const NDArray* arrays[3] = {};
  Shape shape;
  Context where;
  DType arithmetic = DType::float32;
  DType result = DType::float32;

 private:
  [[noreturn]] void refuse_shapes() const {
    std::string list;
    for (const Operand& operand : operands()) {
      if (operand.array() != nullptr) list += cat(list.empty() ? "" : " and ", *operand.array());
    }
    throw_invalid_argument(cat("the shapes of ", list, " do not broadcast"));
  }

  void choose_types() {
    const int first_value = info.rule == TypeRule::choice ? 1 : 0;
    DType common = promoted(operands().subspan(first_value));
    if (info.rule == TypeRule::number && common == DType::boolean) {
      throw_invalid_argument("it is not defined for bool; convert with astype");
    }
    if (info.rule == TypeRule::floating && !is_floating(common)) {
      common = info.op == MapOp::divide ? DType::float64 : promote(common, DType::float32);
    }
    result = info.rule == TypeRule::predicate ? DType::boolean : common;
    arithmetic = arithmetic_for(common);

    for (int input = first_value; input < info.arity; ++input) {
      if (arrays[input] != nullptr) continue;
      const Scalar number = operands_[input].number();
      if (!is_floating(common)) encode(number, info.rule == TypeRule::predicate ? DType::int64 : common);
      // Or an element would differ from the very number that it was made from.
      if (common == DType::bfloat16 && info.rule == TypeRule::predicate) {
        operands_[input] = convert<float>(round_to_bfloat16(static_cast<float>(number)));
      }
      if (info.op == MapOp::power && input == 1 && !is_floating(common) && number < 0) {
        throw_invalid_argument(cat(common, " cannot be raised to a negative power"));
      }
    }
    if (first_value == 0 || operands_[0].dtype() == DType::boolean) return;
    if (arrays[0] == nullptr) {
      operands_[0] = operands_[0].number() != 0;
    } else {
      replace(0, arrays[0]->astype(DType::boolean));
    }
  }

  Operand operands_[3] = {0, 0, 0};
  NDArray stand_in_;
};

Backward gradient_of(const Call& call) {
  struct Kept {
    Saved array;
    Scalar number = 0;
  };
  std::array<Kept, 2> kept;
  for (int input = 0; input < call.info.kept; ++input) {
    const Operand& operand = call.operands()[input];
    kept[input] = {operand.array() != nullptr ? Saved(*operand.array()) : Saved(), operand.number()};
  }
  return [kept, &info = call.info, arithmetic = call.arithmetic](const NDArray& gradient, const Request& request) {
    const auto operand = [&](int input) {
      const NDArray& array = kept[input].array.get();
      return array.defined() ? Operand(array) : Operand(kept[input].number);
    };
    const Operand operands[] = {operand(0), operand(1), gradient};
    std::vector<NDArray> parts(info.arity);
    for (int input = 0; input < info.arity; ++input) {
      if (!request.wanted[input]) continue;
      parts[input] = gradient;
      if (info.gradients[input] == std::string_view("g")) continue;
      const NDArray* first = operands[0].array();
      const NDArray& model = first != nullptr && first->shape() == gradient.shape() ? *first : gradient;
      parts[input] = ArrayAccess::allocate(gradient.shape(), strides_like(gradient.shape(), model),
                                           common_context({&gradient}), gradient.dtype());
      queue_map("backward", info.op, input + 1, arithmetic, parts[input], operands);
    }
    return parts;
  };
}

}  // namespace

NDArray elementwise(MapOp op, std::span<const Operand> operands) {
  const OpScope scope(kMapOps[static_cast<int>(op)].name);
  Call call(op, operands);
  checked_bytes(call.shape, call.result);
  const auto* model =
      std::ranges::find_if(call.arrays, [&](auto* array) { return array && array->shape() == call.shape; });
  Shape strides = model != std::end(call.arrays) ? strides_like(call.shape, **model) : contiguous_strides(call.shape);
  NDArray result = ArrayAccess::allocate(std::move(call.shape), std::move(strides), call.where, call.result);
  queue_map(call.info.name, op, 0, call.arithmetic, result, call.operands());
  const std::span<const NDArray* const> inputs(call.arrays, call.info.arity);
  if (is_floating(call.result) && tracks(inputs)) record(result, inputs, gradient_of(call));
  return result;
}

void elementwise_in_place(MapOp op, const NDArray& target, const Operand& operand) {
  const OpScope scope(kMapOps[static_cast<int>(op)].name);
  const Operand operands[] = {target, operand};
  Call call(op, operands);
  if (call.shape != target.shape() || kind_of(call.result) != kind_of(target.dtype())) {
    throw_invalid_argument(cat("the result, ", call.result, describe(call.shape), ", cannot be stored in ", target));
  }
  require_writable(target, operand.array());
  if (operand.array() != nullptr && interferes(target, *operand.array())) call.replace(1, copy(operand));
  queue_map(call.info.name, op, 0, call.arithmetic, target, call.operands());
}

void store_into(const NDArray& target, const Operand& source) {
  if (source.array() == nullptr) return target.fill(source.number());
  const OpScope scope("assignment");
  target.copy_from(source.array()->astype(target.dtype()).broadcast_to(target.shape()));
}

}  // namespace detail

#define KEEL_FUNCTION_1(name) \
  NDArray name(const Operand& a) { return detail::elementwise(detail::MapOp::name, {&a, 1}); }
#define KEEL_FUNCTION_2(name)                                          \
  NDArray name(const Operand& a, const Operand& b) {                   \
    return detail::elementwise(detail::MapOp::name, std::array{a, b}); \
  }
#define KEEL_FUNCTION_3(name)                                             \
  NDArray name(const Operand& a, const Operand& b, const Operand& c) {    \
    return detail::elementwise(detail::MapOp::name, std::array{a, b, c}); \
  }
#define KEEL_OP(name, arity, ...) KEEL_FUNCTION_##arity(name)
#include "kernels/elementwise.def"

#define KEEL_IN_PLACE(symbol, name)                                               \
  const NDArray& operator symbol(const NDArray& target, const Operand& operand) { \
    detail::elementwise_in_place(detail::MapOp::name, target, operand);           \
    return target;                                                                \
  }
// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): a temporary view is a fine target, as for any assignment.
KEEL_IN_PLACE(+=, add)
KEEL_IN_PLACE(-=, subtract)
KEEL_IN_PLACE(*=, multiply)
KEEL_IN_PLACE(/=, divide)
// NOLINTEND(bugprone-return-const-ref-from-parameter)

}  // namespace keel
