#include "ndarray/submission.h"

#include "device/failure.h"
#include "device/gate.h"
#include "engine/engine.h"
#include "keel/autograd.h"

namespace keel::detail {

Submission::Submission(const char* name, Context where)
    : where_(where), op_{.name = name, .device = where.is_gpu() ? where.device : kHost} {
  if (where.is_gpu()) require_device_index(where.device);
  op_.uses.reserve(4);
  chunks_.reserve(4);
}

void* Submission::use(const NDArray& array, Access access) {
  const std::shared_ptr<Chunk>& chunk = ArrayAccess::chunk(array);
  const Context home = chunk->buffer.storage().context();
  if (home.is_gpu() && home != where_) throw_invalid_argument(cat(array, " cannot be used on ", where_));
  if (!home.is_gpu() && where_.is_gpu()) op_.borrowed.push_back(chunk);
  uses_shared_memory_ |= chunk->shared;
  op_.uses.push_back({chunk->var, access});
  chunks_.push_back(chunk);
  return ArrayAccess::data(array);
}

void* Submission::write(const NDArray& array) {
  ++ArrayAccess::chunk(array)->writes;
  op_.bytes += array.bytes();
  return use(array, write_access(array));
}

void Submission::push() {
  Engine& engine = Engine::instance();
  const TaskRef task = engine.push(std::move(op_));
  if (uses_shared_memory_ && !engine.inside_operation()) engine.wait(task);
}

void Submission::push_and_wait() { Engine::instance().push_and_wait(std::move(op_)); }

Context common_context(std::initializer_list<const NDArray*> arrays) {
  const auto place = [](const NDArray& array) {
    const Context context = ArrayAccess::chunk(array)->buffer.storage().context();
    return context.is_gpu() ? context : cpu();
  };
  const NDArray& first = **arrays.begin();
  const Context common = place(first);
  for (const NDArray* array : arrays) {
    if (array == nullptr || !array->defined() || place(*array) == common) continue;
    throw_invalid_argument(cat(first, " and ", *array, " are on different devices; move one with to()"));
  }
  return common;
}

void require_writable(const NDArray& target, const NDArray* source) {
  for (int axis = 0; axis < target.rank(); ++axis) {
    if (target.strides()[axis] == 0 && target.shape()[axis] > 1) {
      throw_invalid_argument(cat(target, " repeats its elements along axis ", axis, ", so it cannot be written"));
    }
  }
  for (const NDArray* array : {&target, source}) {
    if (array == nullptr || !array->requires_grad() || !grad_enabled()) continue;
    throw_invalid_argument(cat(*array, " requires a gradient, which cannot flow through a change in place; ",
                               "make a new array, or turn gradients off for this call"));
  }
}

}  // namespace keel::detail
