// How an op tells autograd its gradient.
#pragma once

#include <functional>
#include <span>

#include "device/fork_safety.h"
#include "keel/autograd.h"

namespace keel::detail {

/// What backward asks of an op.
struct Request {
  std::vector<bool> wanted;  ///< For each input.
  NDArray addend;            ///< For a node that `adds_up`, perhaps a second part of the result's gradient.
};

/// Takes the result's gradient and returns one for each input: no array where it is not wanted.
/// Each may be of any floating dtype, on any device and broadcast wider than its input; backward makes it fit.
using Backward = std::function<std::vector<NDArray>(const NDArray& gradient, const Request& request)>;

/// A parameter, or the op that made an array.
struct Node {
  /// Takes a long chain apart without recursion.
  ~Node();

  const char* op = nullptr;  ///< Null for a parameter.
  std::uint64_t sequence = 0;
  Shape shape;
  DType dtype = DType::float32;
  Context context;

  std::vector<std::shared_ptr<Node>> inputs;  ///< Null where no gradient is wanted.
  Backward backward;                          ///< Empty once it has run.

  bool adds_up = false;  ///< It takes its gradient in two parts, which saves the pass that would add them.

  bool frozen = false;
  Shape strides;  ///< The layout that a parameter's gradient is kept in.

  /// Threads may share a parameter, so its gradient changes only as a whole, through these.
  using Gradient = std::shared_ptr<const NDArray>;
  [[nodiscard]] Gradient gradient() const;
  /// False, having done nothing, unless it is still `expected`.
  bool replace_gradient(const Gradient& expected, Gradient replacement);
  NDArray take_gradient();

  /// Only the first caller gets it.
  Backward take_backward();

 private:
  std::mutex& mutex_ = leaf_mutex();
  Gradient gradient_;
};

/// Whether an op on these must call record. Null pointers and handles with no array are passed over.
bool tracks(std::span<const NDArray* const> inputs);
inline bool tracks(std::initializer_list<const NDArray*> inputs) { return tracks({inputs.begin(), inputs.size()}); }

void record(NDArray& result, std::span<const NDArray* const> inputs, Backward backward);
inline void record(NDArray& result, std::initializer_list<const NDArray*> inputs, Backward backward) {
  record(result, {inputs.begin(), inputs.size()}, std::move(backward));
}

/// An array that a gradient will need, which must not change meanwhile.
class Saved {
 public:
  Saved() = default;
  explicit Saved(const NDArray& array);

  /// Throws InvalidArgument if the array was written since.
  [[nodiscard]] const NDArray& get() const;

 private:
  NDArray array_;
  std::uint64_t writes_ = 0;
  const char* op_ = "";
};

}  // namespace keel::detail
