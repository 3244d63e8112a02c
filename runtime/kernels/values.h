// Element types as kernels see them, on the host and on a GPU.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "keel/dtype.h"

#if defined(__CUDACC__) || defined(__CUDA__)
#define KEEL_HD __host__ __device__ __attribute__((always_inline)) inline
#define KEEL_UNROLL _Pragma("unroll")
#define KEEL_LANES KEEL_UNROLL
#else
#define KEEL_HD __attribute__((always_inline)) inline
#define KEEL_UNROLL
#define KEEL_LANES _Pragma("omp simd")  // Before a loop whose turns are independent.
#endif

namespace keel::detail {

using Index = std::int64_t;

/// A stored boolean. Another library's memory may hold any byte, which a C++ bool must not.
struct Bool {
  std::uint8_t byte;
};

/// The type that arithmetic on a floating T, or on int64, is done in.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double> || std::is_same_v<T, Index>, T, float>;

/// The same for any stored type.
template <class T>
using Arithmetic = std::conditional_t<std::is_integral_v<T> || std::is_same_v<T, Bool>, Index, Wide<T>>;

/// V elements that move with one instruction.
template <class T, int V>
struct alignas(sizeof(T) * V < 16 ? sizeof(T) * V : 16) Pack {
  T at[V];
};

template <class T>
KEEL_HD T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
KEEL_HD bool is_nan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

KEEL_HD Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }

template <class To, class From>
KEEL_HD To bits_as(From from) {
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

KEEL_HD BFloat16 round_to_bfloat16(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  std::uint16_t rounded;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
  return {rounded};
#else
  const auto bits = bits_as<std::uint32_t>(value);
  const std::uint32_t nearest_even = bits + 0x7fff + (bits >> 16 & 1);
  return {static_cast<std::uint16_t>(is_nan(value) ? 0x7fff : nearest_even >> 16)};
#endif
}

/// Defined for every value: a float becomes an int64 by saturating, with NaN as 0, and integers wrap.
template <class To, class From>
KEEL_HD To convert(From value) {
  if constexpr (std::is_same_v<From, BFloat16>) {
    return convert<To>(bits_as<float>(static_cast<std::uint32_t>(value.bits) << 16));
  } else if constexpr (std::is_same_v<From, Bool>) {
    return convert<To>(static_cast<int>(value.byte != 0));
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return round_to_bfloat16(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, Bool>) {
    return {static_cast<std::uint8_t>(value != 0)};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    if (is_nan(value)) return 0;
    return static_cast<To>(value >= From(0x1p63)    ? INT64_MAX
                           : value <= From(-0x1p63) ? INT64_MIN
                                                    : static_cast<Index>(value));
  } else {
    return static_cast<To>(value);
  }
}

template <class To, class From, int V>
KEEL_HD Pack<To, V> convert(const Pack<From, V>& pack) {
  Pack<To, V> converted;
  KEEL_UNROLL
  for (int lane = 0; lane < V; ++lane) converted.at[lane] = convert<To>(pack.at[lane]);
  return converted;
}

template <int V, class T>
KEEL_HD Pack<T, V> repeated(T value) {
  Pack<T, V> pack;
  KEEL_UNROLL
  for (int lane = 0; lane < V; ++lane) pack.at[lane] = value;
  return pack;
}

#ifdef __CUDA_ARCH__
// The compiler would move a pack of narrow elements one element at a time.
template <class T>
using Word =
    std::conditional_t<sizeof(T) == 16, uint4,
                       std::conditional_t<sizeof(T) == 8, uint2, std::conditional_t<sizeof(T) == 4, unsigned, T>>>;
#else
template <class T>
using Word = T;
#endif

/// These two need `address` aligned for the pack.
template <int V, class T>
KEEL_HD Pack<T, V> read_pack(const T* address) {
  return bits_as<Pack<T, V>>(*reinterpret_cast<const Word<Pack<T, V>>*>(address));
}

template <class T, class From, int V>
KEEL_HD void write_pack(T* address, const Pack<From, V>& pack) {
  *reinterpret_cast<Word<Pack<T, V>>*>(address) = bits_as<Word<Pack<T, V>>>(convert<T>(pack));
}

/// Calls `visit` with a null pointer to the type that stores `dtype`.
template <class Visit>
KEEL_HD void with_storage(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::float32:
      return visit(static_cast<float*>(nullptr));
    case DType::bfloat16:
      return visit(static_cast<BFloat16*>(nullptr));
    case DType::float64:
      return visit(static_cast<double*>(nullptr));
    case DType::int32:
      return visit(static_cast<std::int32_t*>(nullptr));
    case DType::int64:
      return visit(static_cast<Index*>(nullptr));
    case DType::uint8:
      return visit(static_cast<std::uint8_t*>(nullptr));
    case DType::boolean:
      return visit(static_cast<Bool*>(nullptr));
  }
}

/// Whether promotion can ever ask for a stored T in the arithmetic type C. Kernels leave the other pairs out.
template <class C, class T>
inline constexpr bool kWidens =
    std::is_same_v<C, double> || sizeof(T) == 1 ||
    (std::is_same_v<C, float> ? std::is_same_v<T, float> || std::is_same_v<T, BFloat16> : std::is_integral_v<T>);

/// float32, float64 or int64: the type that arithmetic on `dtype` is done in.
constexpr DType arithmetic_for(DType dtype) {
  if (dtype == DType::float64) return dtype;
  return is_floating(dtype) ? DType::float32 : DType::int64;
}

/// Calls `visit` with a zero of an arithmetic_for type.
template <class Visit>
KEEL_HD void with_arithmetic(DType dtype, const Visit& visit) {
  if (dtype == DType::float32) return visit(float{});
  if (dtype == DType::float64) return visit(double{});
  visit(Index{});
}

}  // namespace keel::detail
