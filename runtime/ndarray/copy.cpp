// The operations that write arrays: fill, and copies of every kind.
#include "device/failure.h"
#include "kernels/fill.h"
#include "kernels/launch.h"
#include "kernels/transfer.h"
#include "ndarray/element.h"
#include "ndarray/layout.h"
#include "ndarray/queue_map.h"
#include "ndarray/submission.h"

namespace keel {

using namespace detail;

namespace {

void require_host_buffer(const NDArray& array, const void* buffer, std::size_t size) {
  if (size != array.bytes()) {
    throw_invalid_argument(cat(array, " has ", array.bytes(), " bytes, but the host buffer has ", size));
  }
  if (buffer == nullptr && size > 0) throw_invalid_argument("the host buffer is null");
}

// Both are dense, with the same strides.
void queue_transfer(const char* name, const NDArray& target, const NDArray& source) {
  const Context to = target.context();
  const Context from = source.context();
  Submission op(name, copier_for(to, from));
  const void* input = op.read(source);
  void* output = op.write(target);
  op.set_work(target.size());
  op.submit([=, bytes = target.bytes()] { copy_bytes(to, output, from, input, bytes); });
}

// Two quicker ways than a map to fill dense memory on a GPU. False if neither fits.
bool queue_dense_fill(const char* name, const NDArray& target, Element element) {
  for (std::size_t index = element.size; index < element.bytes.size(); ++index)
    element.bytes[index] = element.bytes[index - element.size];
  const std::byte byte = element.bytes[0];
  const bool is_one_byte = std::ranges::count(element.bytes, byte) == std::ssize(element.bytes);
  const std::size_t bytes = target.bytes();
  const bool is_whole_units =
      (reinterpret_cast<std::uintptr_t>(ArrayAccess::data(target)) | bytes) % sizeof(Fill::Unit) == 0;
  if (!is_one_byte && (!is_whole_units || target.size() <= JoinedMaps::kMaxLevelElements)) return false;

  Submission op(name, target.context());
  const Fill fill{static_cast<Fill::Unit*>(op.write(target)), static_cast<Index>(bytes / sizeof(Fill::Unit)),
                  bits_as<std::uint64_t>(element.bytes)};
  op.submit([=, device = target.context().device] {
    is_one_byte ? set_bytes(device, fill.units, byte, bytes) : each_on_gpu(device, fill.indices(), fill);
  });
  return true;
}

}  // namespace

void NDArray::fill(Scalar value) const {
  const char* const name = "NDArray::fill";
  const OpScope scope(name);
  const Context where = context();
  const Element element = encode(value, dtype_);
  require_writable(*this);
  if (where.is_gpu() && size() > 0 && is_dense(*this) && queue_dense_fill(name, *this, element)) return;
  const Operand operands[] = {decode(element, dtype_)};
  queue_map(name, MapOp::copy, 0, arithmetic_for(dtype_), *this, operands);
}

void NDArray::copy_from(const NDArray& source) const {
  const char* const name = "NDArray::copy_from";
  const OpScope scope(name);
  const Context to = context();
  const Context from = source.context();
  if (source.shape_ != shape_ || source.dtype_ != dtype_) {
    throw_invalid_argument(cat(source, " cannot be copied into ", *this));
  }
  require_writable(*this, &source);
  // Through the host each half involves one GPU, so a failure is never blamed on the healthy one.
  if (to.is_gpu() && from.is_gpu() && to != from) return copy_from(source.to(cpu()));

  const bool side_by_side = to.is_gpu() == from.is_gpu();
  if (side_by_side && interferes(*this, source))
    return copy_from(rearranged(source, strides_like(shape_, source), dtype_));
  const bool same_memory = ArrayAccess::data(*this) == ArrayAccess::data(source);
  if (has_strides(source, strides_) && is_dense(*this) && !same_memory) return queue_transfer(name, *this, source);
  if (side_by_side) return queue_conversion(name, *this, source);

  // Only dense memory crosses between host and GPU. Where there is a choice, the GPU does the rearranging.
  const Shape strides = strides_like(shape_, to.is_gpu() ? source : *this);
  const NDArray sent = has_strides(source, strides) ? source : rearranged(source, strides, dtype_);
  if (has_strides(*this, strides)) return queue_transfer(name, *this, sent);
  const NDArray received = ArrayAccess::allocate(shape_, strides, to.is_gpu() ? to : cpu(), dtype_);
  queue_transfer(name, received, sent);
  queue_conversion(name, *this, received);
}

void NDArray::copy_from_host(const void* source, std::size_t size) const {
  const char* const name = "NDArray::copy_from_host";
  const OpScope scope(name);
  const Context where = context();
  require_host_buffer(*this, source, size);
  require_writable(*this);
  if (!is_contiguous()) {
    const NDArray packed = empty(shape_, where.is_gpu() ? where : cpu(), dtype_);
    packed.copy_from_host(source, size);
    copy_from(packed);
    return wait();
  }
  Submission op(name, where);
  op.set_work(this->size());
  op.submit_and_wait([&, to = op.write(*this)] { copy_bytes(where, to, cpu(), source, size); });
}

void NDArray::copy_to_host(void* destination, std::size_t size) const {
  const char* const name = "NDArray::copy_to_host";
  const OpScope scope(name);
  const Context where = context();
  require_host_buffer(*this, destination, size);
  if (!is_contiguous()) return rearranged(*this, contiguous_strides(shape_), dtype_).copy_to_host(destination, size);
  Submission op(name, where);
  op.set_work(this->size());
  op.submit_and_wait([&, from = op.read(*this)] { copy_bytes(cpu(), destination, where, from, size); });
}

Scalar NDArray::item() const {
  const OpScope scope("NDArray::item");
  if (size() != 1) throw_invalid_argument(cat(*this, " has ", size(), " elements, not one"));
  Element element;
  copy_to_host(element.bytes.data(), bytes());
  return decode(element, dtype_);
}

}  // namespace keel
