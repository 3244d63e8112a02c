set(KEEL_CUDA_ARCHITECTURES 90 CACHE STRING "GPUs that get machine code. Others from 7.5 up compile Keel's PTX at first use")
option(KEEL_BUILD_PYTHON "Build the Python package" ON)

find_package(nlohmann_json REQUIRED)
find_path(KEEL_CUDNN_INCLUDE_DIR cudnn.h REQUIRED HINTS ${PROJECT_SOURCE_DIR}/.deps/cudnn/include ${CUDAToolkit_INCLUDE_DIRS})
find_path(KEEL_CUBLAS_INCLUDE_DIR cublasLt.h REQUIRED HINTS ${CUDAToolkit_INCLUDE_DIRS} ${KEEL_CUDNN_INCLUDE_DIR})

# A sanitizer watches only the host's code, so those builds save the time that machine code takes.
if(FAULTLINE_SANITIZE)
  set(KEEL_CUDA_ARCHITECTURES "")
endif()
foreach(file batch_norm functors map_common map_large map_large_rest map_strided reduce)
  add_cuda_object(gpu_objects kernels/gpu/${file}.cu "${KEEL_CUDA_ARCHITECTURES}"
    -I${CMAKE_CURRENT_SOURCE_DIR} -I${CMAKE_CURRENT_SOURCE_DIR}/include)
endforeach()

# Each group is compiled as one unit.
function(add_keel_group group)
  target_sources(keel PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${group})
endfunction()

add_library(keel SHARED ${gpu_objects} kernels/map_on_host.cpp kernels/reduce_on_host.cpp)
set_target_properties(keel PROPERTIES UNITY_BUILD_MODE GROUP)
add_keel_group(core
  device/cuda_errors.cpp device/failure.cpp device/fork_safety.cpp device/gate.cpp device/gpu.cpp device/gpu_count.cpp
  device/thread.cpp
  storage/caching_layer.cpp storage/fork_private_layer.cpp storage/recent_blocks_layer.cpp
  storage/reclaiming_layer.cpp storage/shelf_layer.cpp storage/sources.cpp storage/storage.cpp
  engine/engine.cpp engine/graph.cpp engine/interrupt.cpp engine/lifecycle.cpp engine/worker.cpp)
add_keel_group(kernels
  kernels/batch_norm.cpp kernels/convolution.cpp kernels/cublas.cpp kernels/cudnn.cpp kernels/cudnn_plans.cpp
  kernels/gemm.cpp kernels/launch.cpp kernels/library.cpp kernels/map.cpp kernels/reduce.cpp kernels/transfer.cpp)
add_keel_group(arrays
  ndarray/copy.cpp ndarray/element.cpp ndarray/layout.cpp ndarray/map_bundle.cpp ndarray/ndarray.cpp ndarray/ops.cpp
  ndarray/queue_map.cpp ndarray/submission.cpp
  autograd/backward.cpp autograd/node.cpp
  ops/classify.cpp ops/conv2d.cpp ops/elementwise.cpp ops/generate.cpp ops/images.cpp ops/matmul.cpp ops/normalise.cpp
  ops/pooling.cpp ops/products.cpp ops/reductions.cpp ops/views.cpp)
add_keel_group(training
  train/assign.cpp train/resnet.cpp train/sgd.cpp
  io/checkpoints.cpp io/file.cpp io/safetensors.cpp
  process/batch_ring.cpp process/loader.cpp process/supervisor.cpp process/workers.cpp
  capi/arrays.cpp capi/status.cpp capi/training.cpp)

target_include_directories(keel PUBLIC include PRIVATE .)
target_include_directories(keel SYSTEM PRIVATE ${KEEL_CUDNN_INCLUDE_DIR} ${KEEL_CUBLAS_INCLUDE_DIR})
target_link_libraries(keel PRIVATE CUDA::cudart Threads::Threads nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# Integer arrays wrap, as NumPy's do, and no kernel reads errno or the floating-point flags.
target_compile_options(keel PRIVATE -fno-semantic-interposition -fwrapv -fno-math-errno -fno-trapping-math -fopenmp-simd
  -mtls-dialect=gnu2)
# Workers and fork handlers outlive any dlclose.
target_link_options(keel PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
# cuDNN and cuBLASLt are opened by name, at their first use.
set_target_properties(keel PROPERTIES BUILD_RPATH ${KEEL_CUDNN_INCLUDE_DIR}/../lib)

if(FAULTLINE_SANITIZE)
  target_compile_options(keel PUBLIC -fsanitize=${FAULTLINE_SANITIZE} -fno-omit-frame-pointer -O1)
  target_link_options(keel PUBLIC -fsanitize=${FAULTLINE_SANITIZE})
else()
  # A sanitizer cannot see OpenMP's own synchronisation.
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  target_link_libraries(keel PRIVATE OpenMP::OpenMP_CXX)
  set_source_files_properties(kernels/map_on_host.cpp kernels/reduce_on_host.cpp PROPERTIES
    COMPILE_OPTIONS -fvect-cost-model=dynamic)
endif()

if(KEEL_BUILD_PYTHON AND NOT FAULTLINE_SANITIZE)
  add_subdirectory(python)
endif()
if(FAULTLINE_BUILD_TESTS)
  add_subdirectory(tests)
endif()
