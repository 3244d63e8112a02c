#include <set>
#include <utility>

#include "autograd/node.h"
#include "device/failure.h"
#include "keel/arithmetic.h"
#include "ndarray/chunk.h"
#include "ndarray/layout.h"
#include "ndarray/queue_map.h"

namespace keel {

using namespace detail;

namespace {

// Undoes the broadcasting, promotion and move that the op's input went through.
NDArray fitted(NDArray gradient, const Node& input) {
  if (gradient.shape() != input.shape) {
    const int extra = gradient.rank() - static_cast<int>(input.shape.size());
    std::vector<int> axes;
    for (int axis = 0; axis < gradient.rank(); ++axis) {
      if (axis < extra || input.shape[axis - extra] != gradient.shape()[axis]) axes.push_back(axis);
    }
    if (size_of(input.dtype) > size_of(gradient.dtype())) gradient = gradient.astype(input.dtype);
    gradient = sum(gradient, axes, true).reshape(input.shape);
  }
  if (gradient.context() != input.context && (gradient.context().is_gpu() || input.context.is_gpu())) {
    gradient = gradient.to(input.context.is_gpu() ? input.context : cpu());
  }
  return gradient.astype(input.dtype);
}

NDArray starting_gradient(const NDArray& result, const NDArray& given) {
  if (!result.requires_grad()) throw_invalid_argument(cat(result, " was not computed from any parameter"));
  if (given.defined()) {
    if (given.shape() != result.shape()) throw_invalid_argument(cat(given, " cannot be the gradient of ", result));
    return given.detach();
  }
  if (result.size() != 1) throw_invalid_argument(cat(result, " has several elements, so give its gradient"));
  return ones(result.shape(), result.context(), result.dtype());
}

// The parameters' new gradients, which take effect only once all of them exist.
class Deposits {
 public:
  explicit Deposits(const NDArray& seed) : spoken_for_{seed.defined() ? ArrayAccess::chunk(seed).get() : nullptr} {}

  void prepare(const std::shared_ptr<Node>& parameter, NDArray part) {
    add_up(deposits_.emplace_back(Deposit{parameter, std::move(part)}));
  }

  void commit() {
    for (Deposit& deposit : deposits_) {
      while (!deposit.parameter->replace_gradient(deposit.before, deposit.after)) add_up(deposit);
    }
  }

 private:
  struct Deposit {
    std::shared_ptr<Node> parameter;
    NDArray part;
    Node::Gradient before, after;
  };

  // A parameter's gradient has memory of its own, laid out like the parameter.
  void add_up(Deposit& deposit) {
    const Node& parameter = *deposit.parameter;
    deposit.before = parameter.gradient();
    NDArray total = deposit.before != nullptr ? *deposit.before + deposit.part : deposit.part;
    const Chunk* chunk = ArrayAccess::chunk(total).get();
    if (!has_strides(total, parameter.strides) || total.bytes() != chunk->buffer.bytes() ||
        !spoken_for_.insert(chunk).second) {
      total = rearranged(total, parameter.strides, parameter.dtype);
    }
    deposit.after = std::make_shared<const NDArray>(std::move(total));
  }

  std::vector<Deposit> deposits_;
  std::set<const Chunk*> spoken_for_;
};

}  // namespace

void backward(const NDArray& result, const NDArray& gradient) {
  const OpScope scope("backward");
  const NoGrad no_grad;
  struct Pending {
    std::shared_ptr<Node> node;
    NDArray gradient, addend;
  };
  // Newest first: by a node's turn, every op that used it has added its part.
  std::map<std::uint64_t, Pending, std::greater<>> pending;
  const auto send = [&](const std::shared_ptr<Node>& node, const NDArray& part) {
    Pending& entry = pending[node->sequence];
    entry.node = node;
    NDArray& total = node->adds_up && entry.gradient.defined() ? entry.addend : entry.gradient;
    total = total.defined() ? total + fitted(part, *node) : fitted(part, *node);
  };
  send(ArrayAccess::node(result), starting_gradient(result, gradient));

  Deposits deposits(gradient);
  while (!pending.empty()) {
    auto [node, total, addend] = std::move(pending.extract(pending.begin()).mapped());
    if (node->op == nullptr) {
      deposits.prepare(node, std::move(total));
      continue;
    }
    const Backward step = node->take_backward();
    if (!step) {
      throw_invalid_argument(cat("an earlier backward has freed what ", node->op, " remembered; run it again first"));
    }
    Request request{.addend = std::move(addend)};
    for (const auto& input : node->inputs) request.wanted.push_back(input != nullptr);
    const std::vector<NDArray> parts = step(total, request);
    for (std::size_t index = 0; index < parts.size(); ++index) {
      if (request.wanted[index] && parts[index].defined()) send(node->inputs[index], parts[index]);
    }
    node->inputs.clear();
  }
  deposits.commit();
}

}  // namespace keel
