// What the host's compiler and nvcc share about kernels. A kernel is a struct of its arguments.
#pragma once

#include "kernels/values.h"

namespace keel::detail {

/// In every block.
inline constexpr int kThreads = 256;

/// The address to launch. A file in gpu/ instantiates it for each kernel.
template <class Kernel>
const void* entry_of();

/// Whether its blocks may take their places while the kernel before still runs. That saves a microsecond or two.
template <class Kernel>
inline constexpr bool kStartsEarly = requires { requires Kernel::kStartsEarly; };

/// A smaller kernel is over before the host has launched the next, and in a larger one it costs more than it saves.
KEEL_HD bool is_worth_starting_early(Index blocks) { return blocks >= 8 && blocks <= 8192; }

/// The kernel that calls a functor with each index.
template <class Functor>
struct Each {
  Functor functor;
  Index count;
};

}  // namespace keel::detail
