#include "keel/ops.h"

#include "device/failure.h"
#include "device/gpu.h"
#include "engine/engine.h"
#include "engine/lifecycle.h"
#include "ndarray/submission.h"

namespace keel {

void enqueue(const char* name, Context where, const std::vector<NDArray>& inputs, const std::vector<NDArray>& outputs,
             OpBody body) {
  const detail::OpScope scope(name);
  if (name == nullptr || !body) detail::throw_invalid_argument("enqueue needs a name and a body");
  detail::finish_work_before_statics_die();
  detail::Submission op(name, where);
  OpArgs args;
  for (const NDArray& input : inputs) args.inputs.push_back(op.read(input));
  for (const NDArray& output : outputs) {
    detail::require_writable(output);
    args.outputs.push_back(op.write(output));
  }
  if (!where.is_gpu()) op.skip_memory_limit();
  op.submit([where, args = std::move(args), body = std::move(body)]() mutable {
    if (where.is_gpu()) args.stream = detail::Gpu::at(where.device).stream();
    body(args);
  });
}

void wait_all() {
  const detail::OpScope scope("wait_all");
  detail::Engine::instance().wait_all();
}

}  // namespace keel
