set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_library(rooftree_headers INTERFACE)
add_library(rooftree::plugin ALIAS rooftree_headers)
set_target_properties(rooftree_headers PROPERTIES EXPORT_NAME plugin)
target_include_directories(rooftree_headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

rooftree_layer(base)
rooftree_layer(ops USES base)
rooftree_layer(kernels USES ops EXCEPT "/kernels/(cpu/simd|probes)/")
rooftree_layer(io USES base EXCEPT "/(sha256|platform)_[a-z]*\\.cc$")
rooftree_layer(device USES io EXCEPT "/topology_[a-z]*\\.cc$|/device/(opencl|cuda)/")
rooftree_layer(gpu_kernels USES kernels device)
rooftree_layer(model USES ops io)
rooftree_layer(hub USES model EXCEPT "/(.*_curl|offline)\\.cc$")
rooftree_layer(records USES ops io)
rooftree_layer(ggml/ledger USES base)
rooftree_layer(importers USES records ggml/ledger EXCEPT "/(.*_zlib|.*_simdjson|.*_sqlite|without_traces)\\.cc$")
rooftree_layer(runtime USES gpu_kernels)
rooftree_layer(measure USES runtime records ggml/ledger EXCEPT "/libraries_absent\\.cc$")
rooftree_layer(worker USES measure)
rooftree_layer(analysis USES records)
rooftree_layer(report USES analysis)
rooftree_layer(tasks USES hub importers worker analysis)
rooftree_layer(api SHARED USES tasks)
rooftree_layer(cli USES tasks report EXCEPT "/(main|program)\\.cc$")

target_link_libraries(rooftree_base PUBLIC rooftree_fmt)
target_link_libraries(rooftree_kernels PUBLIC rooftree_headers)
target_link_libraries(rooftree_io PUBLIC nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS} PRIVATE Iconv::Iconv)
target_link_libraries(rooftree_device PUBLIC Threads::Threads)
target_link_libraries(rooftree_cli PRIVATE CLI11::CLI11)
target_compile_definitions(rooftree_worker PUBLIC ROOFTREE_VERSION="${PROJECT_VERSION}")

# No time is spent in these, and they compile sooner.
foreach(layer io gpu_kernels model hub records worker analysis report tasks api cli)
  target_compile_options(rooftree_${layer} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
target_compile_options(rooftree_importers PRIVATE $<$<CONFIG:Release>:-O2>)

# Each of these files has its own names for its regions and settings.
set_source_files_properties(kernels/cpu/gather_matmul.cc kernels/cpu/masked_attention.cc kernels/cpu/matmul.cc
                            kernels/cpu/packed_matmul.cc kernels/cpu/split_k.cc kernels/cpu/staged_attention.cc
                            ggml/backend/attention_step.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Their using-declarations would reach the other files.
set_source_files_properties(model/gguf.cc model/quantization.cc model/quant_mix.cc importers/torch/tensors.cc
                            base/element_type.cc records/policy.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

rooftree_embed(model presets model/presets.h)
rooftree_embed(records machines records/catalogue.h)
rooftree_embed(importers kernels importers/serving/kernel_names.h)
rooftree_embed(analysis contracts analysis/receipt.h)
target_include_directories(rooftree_records SYSTEM PRIVATE ${TOML_INCLUDE_DIR})

if(ROOFTREE_OPENSSL)
  target_sources(rooftree_io PRIVATE io/sha256_openssl.cc)
  target_link_libraries(rooftree_io PRIVATE OpenSSL::Crypto)
else()
  target_sources(rooftree_io PRIVATE io/sha256_absent.cc)
endif()

if(ROOFTREE_DOWNLOADS)
  target_sources(rooftree_hub PRIVATE hub/http_curl.cc)
  target_link_libraries(rooftree_hub PRIVATE CURL::libcurl)
else()
  target_sources(rooftree_hub PRIVATE hub/offline.cc)
endif()

if(ROOFTREE_TRACES)
  target_sources(rooftree_importers PRIVATE importers/bytes_zlib.cc importers/torch/events_simdjson.cc
                 importers/nsight_systems_sqlite.cc)
  target_link_libraries(rooftree_importers PRIVATE ZLIB::ZLIB simdjson::simdjson SQLite::SQLite3)
else()
  target_sources(rooftree_importers PRIVATE importers/without_traces.cc)
endif()

# A sanitized back end runs in programs that are not, so the sanitizer's library is preloaded before it.
set(backend_needs "")
if(ROOFTREE_SANITIZE MATCHES "address|thread")
  string(SUBSTRING ${CMAKE_MATCH_0} 0 1 initial)
  set(runtime lib${initial}san.so)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    set(runtime libclang_rt.${initial}san-${CMAKE_SYSTEM_PROCESSOR}.so)
  endif()
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${runtime}
                  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(backend_needs ${runtime}:)
endif()
target_compile_definitions(rooftree_measure PRIVATE ROOFTREE_BACKEND_NEEDS="${backend_needs}")

if(ROOFTREE_LINUX)
  target_sources(rooftree_io PRIVATE io/platform_linux.cc)
  rooftree_layer(ggml/abi)
  rooftree_layer(ggml/recorder MODULE USES ggml/abi ggml/ledger)
  rooftree_layer(ggml/backend MODULE USES ggml/abi ggml/ledger kernels)
  target_link_libraries(rooftree_ggml_abi PUBLIC ${CMAKE_DL_LIBS})
  target_link_libraries(rooftree_ggml_recorder PRIVATE nlohmann_json::nlohmann_json)
  rooftree_unsanitized(rooftree_ggml_abi rooftree_ggml_recorder)
  rooftree_preloaded(recorder)
  rooftree_preloaded(backend)
  # The back end must load where the fmt library is not installed.
  foreach(layer base ops kernels ggml_ledger ggml_backend)
    target_compile_definitions(rooftree_${layer} PRIVATE FMT_HEADER_ONLY)
  endforeach()
else()
  target_sources(rooftree_io PRIVATE io/platform_plain.cc)
  target_sources(rooftree_measure PRIVATE measure/libraries_absent.cc)
endif()

if(ROOFTREE_HWLOC)
  target_sources(rooftree_device PRIVATE device/cpu/topology_hwloc.cc)
  target_link_libraries(rooftree_device PRIVATE PkgConfig::HWLOC)
else()
  target_sources(rooftree_device PRIVATE device/cpu/topology_plain.cc)
endif()

if(ROOFTREE_OPENCL)
  target_sources(rooftree_device PRIVATE device/opencl/api.cc device/opencl/opencl_device.cc)
  target_include_directories(rooftree_device SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
  target_compile_definitions(rooftree_device PUBLIC ROOFTREE_OPENCL)
endif()

if(ROOFTREE_CUDA)
  target_sources(rooftree_device PRIVATE device/cuda/blas.cc device/cuda/cuda_device.cc device/cuda/driver.cc
                 device/cuda/stream.cc)
  target_include_directories(rooftree_device SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
  target_compile_definitions(rooftree_device PUBLIC ROOFTREE_CUDA)
endif()

rooftree_gpu_program(device clock clock.cu)
rooftree_gpu_program(gpu_kernels rows values.cl weights.cl statistics.cl elementwise.cl positions.cl)
rooftree_gpu_program(gpu_kernels matmul values.cl weights.cl gemv.cl gemv_quantized.cl routes.cl tiled.cl)
rooftree_gpu_program(gpu_kernels attention values.cl weights.cl attention_tiles.cl attention.cl staged.cl)
rooftree_gpu_program(gpu_kernels mma values.cl weights.cl attention_tiles.cl tensor_cores.cu
                     attention_mma.cu matmul_mma.cu)
rooftree_gpu_program(gpu_kernels probes probes.cl)
rooftree_gpu_program(gpu_kernels tensor_probes tensor_probes.cu)

# Highway distrusts its emulated vectors on GCC before 12.3, for an aliasing fault that
# -fno-strict-aliasing avoids.
rooftree_instruction_set(portable -DHWY_COMPILE_ONLY_EMU128 -DHWY_BROKEN_EMU128=0 -DROOFTREE_PORTABLE)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  set(avx512 ${avx2} -mavx512f -mavx512cd -mavx512vl -mavx512dq -mavx512bw)
  rooftree_instruction_set(avx2 ${avx2})
  rooftree_instruction_set(avx2_vnni EXTENDS avx2 ${avx2} -mavxvnni)
  rooftree_instruction_set(avx512 ${avx512})
  rooftree_instruction_set(avx512_vnni EXTENDS avx512 ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  rooftree_instruction_set(neon -march=armv8-a+crypto)
  rooftree_instruction_set(neon_dot EXTENDS neon -march=armv8.2-a+crypto+dotprod)
endif()

add_executable(rooftree cli/main.cc cli/program.cc)
target_link_libraries(rooftree PRIVATE rooftree_cli)
set_target_properties(rooftree PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(ROOFTREE_PYTHON)
  rooftree_layer(python SHARED USES cli EXCEPT "/module\\.cc$")
  include(${PROJECT_SOURCE_DIR}/cmake/python.cmake)
endif()

# The public library: include/rooftree, and none of the layers' own names.
add_library(rooftree::rooftree ALIAS rooftree_api)
target_include_directories(rooftree_api PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(rooftree_api PUBLIC cxx_std_20)
set_target_properties(rooftree_api PROPERTIES OUTPUT_NAME rooftree EXPORT_NAME rooftree SOVERSION 1)

# Looked up at every build, and compiled again only when it has changed.
set(commit_source ${CMAKE_CURRENT_BINARY_DIR}/commit.cc)
add_custom_target(rooftree_commit BYPRODUCTS ${commit_source} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit_source} -P ${PROJECT_SOURCE_DIR}/cmake/commit.cmake)
target_sources(rooftree_tasks PRIVATE ${commit_source})
set_source_files_properties(${commit_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(rooftree_tasks rooftree_commit)

if(ROOFTREE_FUZZ)
  foreach(layer base ops io model records importers analysis tasks)
    target_compile_options(rooftree_${layer} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()
