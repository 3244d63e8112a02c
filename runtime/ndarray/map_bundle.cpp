#include "ndarray/map_bundle.h"

#include "engine/engine.h"
#include "kernels/launch.h"

namespace keel::detail {
namespace {

// One map, as a bundle sees it.
struct SmallMap {
  const MapPlan& plan;
  const MapArrays& arrays;
  Index size;
  bool is_level = true;  // Its element i is element i of each array's memory.
};

class MapBundle final : public Bundle {
 public:
  MapBundle() { chunks_.reserve(3 * JoinedMaps::kCapacity); }

  // Only the threads of one block can wait for each other. Level maps need not: each thread has its own elements.
  static bool can_run(Index largest, bool all_level) {
    return largest <= (all_level ? JoinedMaps::kMaxLevelElements : JoinedMaps::kMaxElements);
  }

  bool add(const SmallMap& map) {
    const Index largest = std::max(largest_, map.size);
    if (kernel_.count == JoinedMaps::kCapacity || !can_run(largest, all_level_ && map.is_level)) return false;
    largest_ = largest;
    all_level_ &= map.is_level;
    kernel_.plans[kernel_.count++] = narrowed<2>(map.plan);
    for (const NDArray* array : map.arrays) {
      if (array != nullptr) hold(ArrayAccess::chunk(*array));
    }
    return true;
  }

  void run(int device) const { launch(device, all_level_ ? ceil_div(largest_, kThreads) : 1, kernel_); }

 private:
  // In a chain most arrays were named a moment ago.
  void hold(const std::shared_ptr<Chunk>& chunk) {
    constexpr std::ptrdiff_t kRecent = 6;
    const auto recent = chunks_.end() - std::min(std::ssize(chunks_), kRecent);
    if (std::find(recent, chunks_.end(), chunk) == chunks_.end()) chunks_.push_back(chunk);
  }

  JoinedMaps kernel_;
  Index largest_ = 0;
  bool all_level_ = true;
  std::vector<std::shared_ptr<Chunk>> chunks_;
};

}  // namespace

Submission submission_for(const char* name, Context where, const MapArrays& arrays) {
  Submission submission(name, where);
  for (const NDArray* input : std::span(arrays).subspan(1)) {
    if (input != nullptr) submission.read(*input);
  }
  submission.write(*arrays[0]);
  return submission;
}

bool queue_in_bundle(const char* name, Context where, const MapPlan& plan, const MapArrays& arrays) {
  SmallMap map{plan, arrays, plan.walk.size(), plan.walk.rank == 1};
  if (map.size == 0 || plan.walk.rank > 2) return false;
  UseView uses[4];
  std::size_t count = 0;
  for (const int layout : {1, 2, 3, 0}) {
    if (arrays[layout] == nullptr) continue;
    const Chunk& chunk = *ArrayAccess::chunk(*arrays[layout]);
    if (chunk.shared) return false;  // The call waits for such an array, and another may have the same memory.
    map.is_level &= plan.arrays[layout].data == chunk.buffer.data() && plan.walk.strides[layout][0] == 1;
    uses[count++] = {&chunk.var, layout == 0 ? write_access(*arrays[0]) : Access::read};
  }
  if (!MapBundle::can_run(map.size, map.is_level)) return false;

  const auto add = [&map](Bundle& open) { return static_cast<MapBundle&>(open).add(map); };
  if (Engine::instance().join(where.device, {uses, count}, add)) {
    ++ArrayAccess::chunk(*arrays[0])->writes;
    return true;
  }
  auto bundle = std::make_shared<MapBundle>();
  bundle->add(map);
  Submission submission = submission_for(name, where, arrays);
  submission.open_bundle(bundle, 2 * JoinedMaps::kCapacity);
  submission.submit([&opened = *bundle, device = where.device] { opened.run(device); });
  return true;
}

}  // namespace keel::detail
