#pragma once

#include "ndarray/chunk.h"

namespace keel::detail {

/// Builds one engine operation: name each array that it uses, then submit its body. Use it once.
class Submission {
 public:
  static constexpr std::size_t kTinyWork = 4096;
  static constexpr std::size_t kBriefWork = 400'000;

  Submission(const char* name, Context where);

  /// Each returns the address of the first element. GPU arrays must be on `where`.
  void* read(const NDArray& array) { return use(array, Access::read); }
  /// The body writes every element.
  void* write(const NDArray& array);
  /// For state that lasts through training: if another input is poisoned, it keeps its values and stays sound.
  void* update_if_sound(const NDArray& array) {
    ++ArrayAccess::chunk(array)->writes;
    return use(array, Access::amend);
  }
  /// Null for a handle with no array.
  void* read_if_given(const NDArray& array) { return array.defined() ? read(array) : nullptr; }
  void* write_if_given(const NDArray& array) { return array.defined() ? write(array) : nullptr; }

  /// On the host, lets a short body run in the call. The unit is one element of a map. The body never uses the
  /// engine, and if it is tiny, allocates no Scratch and changes nothing when it throws.
  void set_work(std::size_t elements) {
    op_.small = !where_.is_gpu() && elements <= kTinyWork;
    op_.brief = !where_.is_gpu() && elements <= kBriefWork;
  }
  /// For the user's own work on the host, which may be waiting for what its caller pushes next.
  void skip_memory_limit() { op_.bytes = 0; }
  /// See Operation::bundle.
  void open_bundle(std::shared_ptr<Bundle> bundle, std::size_t expected_uses) {
    op_.bundle = std::move(bundle);
    op_.uses.reserve(expected_uses);
  }

  template <class Body>
  void submit(Body body) {
    bind(std::move(body));
    push();
  }

  /// For a body that uses the caller's memory.
  template <class Body>
  void submit_and_wait(Body body) {
    bind(std::move(body));
    push_and_wait();
  }

 private:
  template <class Body>
  void bind(Body body) {
    op_.run = [chunks = std::move(chunks_), body = std::move(body)](CUstream_st* /*stream*/) mutable {
      for (const auto& chunk : chunks) chunk->buffer.storage().require_accessible();
      body();
    };
  }
  void* use(const NDArray& array, Access access);
  void push();
  void push_and_wait();

  Context where_;
  Operation op_;
  std::vector<std::shared_ptr<Chunk>> chunks_;
  bool uses_shared_memory_ = false;
};

/// What writing every element of the array does to its memory.
inline Access write_access(const NDArray& array) {
  return array.bytes() == ArrayAccess::chunk(array)->buffer.bytes() ? Access::overwrite : Access::update;
}

/// Where an operation on these arrays runs: their GPU, or the CPU. Throws if they are apart. Null pointers and handles
/// with no array are passed over, but the first must be an array.
Context common_context(std::initializer_list<const NDArray*> arrays);

/// Throws unless the array may be written: it repeats no element, and no gradient would be lost.
void require_writable(const NDArray& target, const NDArray* source = nullptr);

}  // namespace keel::detail
