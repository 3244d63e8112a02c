// Small maps on a GPU share a task and a launch, since either costs far more than their work.
#pragma once

#include <array>

#include "kernels/map.h"
#include "ndarray/submission.h"

namespace keel::detail {

/// A map's output and inputs. An input that is a number is null.
using MapArrays = std::array<const NDArray*, 4>;

/// An operation that reads the inputs and writes the output.
Submission submission_for(const char* name, Context where, const MapArrays& arrays);

/// Adds the map to the open bundle, or opens one with it. False, having done nothing, if it is no small map.
bool queue_in_bundle(const char* name, Context where, const MapPlan& plan, const MapArrays& arrays);

}  // namespace keel::detail
