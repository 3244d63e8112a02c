// What the models of NVIDIA's libraries share. Each is written from the library's manual, covers what Keel uses, and
// computes on the host, so that Keel's calls can be checked on the virtual GPU.
#pragma once

#include <cuda_runtime_api.h>

#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

/// Elements of 8 and 4 bytes are double and float, and a bfloat16 is the upper half of a float.
inline double read_number(const void* address, std::size_t size) {
  if (size == 8) return *static_cast<const double*>(address);
  float value = 0;
  std::memcpy(reinterpret_cast<char*>(&value) + 4 - size, address, size);
  return value;
}

/// A host copy of device memory.
struct Mirror {
  Mirror(const void* source, std::size_t count, std::size_t element, cudaStream_t stream)
      : element(element), stream(stream) {
    std::vector<char> bytes(count * element);
    cudaMemcpyAsync(bytes.data(), source, bytes.size(), cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
    for (std::size_t index = 0; index < count; ++index) values.push_back(read_number(&bytes[index * element], element));
  }

  [[nodiscard]] bool store(void* target) const {
    std::vector<char> bytes;
    for (const double& value : values) {
      const std::uint32_t bits = std::bit_cast<std::uint32_t>(static_cast<float>(value)) + (element == 2 ? 0x8000 : 0);
      const char* start =
          element == 8 ? reinterpret_cast<const char*>(&value) : reinterpret_cast<const char*>(&bits) + 4 - element;
      bytes.insert(bytes.end(), start, start + element);
    }
    return cudaMemcpyAsync(target, bytes.data(), bytes.size(), cudaMemcpyHostToDevice, stream) == cudaSuccess &&
           cudaStreamSynchronize(stream) == cudaSuccess;
  }

  std::size_t element;
  cudaStream_t stream;
  std::vector<double> values;
};

/// The variable is "NTH:STATUS" or "NTH:STATUS:TIMES". Returns that status from the NTH call on, and otherwise 0.
inline int planned_status(const char* variable, int& calls) {
  const char* plan = std::getenv(variable);
  int nth = 0;
  int status = 0;
  int times = 1;
  if (plan == nullptr || std::sscanf(plan, "%d:%d:%d", &nth, &status, &times) < 2) return 0;
  ++calls;
  return calls >= nth && calls < nth + times ? status : 0;
}
