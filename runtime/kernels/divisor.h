#pragma once

#include "kernels/scalar_math.h"

namespace keel::detail {

/// Divides numbers below 2^31 by multiplying (Granlund and Montgomery, 1994).
class Divisor {
 public:
  explicit Divisor(Index value) : value_(static_cast<std::uint32_t>(value)) {
    while (Index{1} << shift_ < value) ++shift_;
    magic_ = static_cast<std::uint32_t>((((Index{1} << shift_) - value) << 32) / value + 1);
  }

  [[nodiscard]] KEEL_HD std::uint32_t value() const { return value_; }
  [[nodiscard]] KEEL_HD Division<std::uint32_t> divide(std::uint32_t number) const {
    const auto high = static_cast<std::uint32_t>(std::uint64_t{number} * magic_ >> 32);
    const std::uint32_t quotient = (high + number) >> shift_;
    return {quotient, number - quotient * value_};
  }

 private:
  std::uint32_t value_;
  std::uint32_t magic_ = 0;
  std::uint32_t shift_ = 0;
};

}  // namespace keel::detail
