# Only headers and nvcc are needed to build: the drivers and cuBLAS are loaded at run time.
if(ROOFTREE_OPENCL)
  find_path(OPENCL_INCLUDE_DIR CL/cl.h)
  if(NOT OPENCL_INCLUDE_DIR)
    message(STATUS "CL/cl.h is not found: building without OpenCL")
    set(ROOFTREE_OPENCL OFF)
  endif()
endif()

if(ROOFTREE_CUDA)
  file(GLOB wheel_folders ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/cu13/bin)
  find_program(ROOFTREE_NVCC nvcc HINTS ENV CUDA_PATH PATH_SUFFIXES bin
               PATHS /usr/local/cuda ${wheel_folders})
  if(ROOFTREE_NVCC)
    file(REAL_PATH ${ROOFTREE_NVCC} nvcc)
    cmake_path(GET nvcc PARENT_PATH cuda_bin)
    find_path(CUDA_INCLUDE_DIR cublasLt.h HINTS ${cuda_bin}/../include)
    execute_process(COMMAND ${ROOFTREE_NVCC} --list-gpu-arch OUTPUT_VARIABLE nvcc_architectures)
  endif()
  if(NOT CUDA_INCLUDE_DIR OR NOT nvcc_architectures MATCHES compute_120)
    message(STATUS "nvcc 12.8 or newer, with cuBLAS's headers, is not found: building without CUDA")
    set(ROOFTREE_CUDA OFF)
  endif()
endif()

set(ROOFTREE_GPU_CODE ${PROJECT_SOURCE_DIR}/src/gpu_kernels/code)

# The nvcc command for one program. What ptxas says of each kernel goes to NAME.log.
function(rooftree_fat_binary name image)
  list(POP_BACK ARGN main)
  set(includes ${ARGN})
  list(TRANSFORM includes PREPEND --pre-include=)
  set(oldest 75)
  if(nvcc_architectures MATCHES compute_61)
    set(oldest 61)
  endif()
  # A card that has no code of its own takes the newest PTX that it can.
  set(targets "")
  foreach(architecture ${oldest} 80 90)
    list(APPEND targets -gencode=arch=compute_${architecture},code=compute_${architecture})
  endforeach()
  set(of_sm_89 80) # only the probes use what sm_89 adds
  if(name STREQUAL "tensor_probes")
    set(of_sm_89 89)
  endif()
  list(APPEND targets -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_${of_sm_89},code=sm_89
       -gencode=arch=compute_90,code=sm_90 -gencode=arch=compute_90,code=sm_120)
  # The log is embedded, and a warning would name this folder. 550 is the empty kernel's arguments.
  add_custom_command(OUTPUT ${image} BYPRODUCTS ${image}.log DEPENDS ${ARGN} ${main} VERBATIM
    COMMENT "Compiling the ${name} kernels for CUDA"
    COMMAND sh -c [["$@" >"$0" 2>&1 || { cat "$0"; exit 1; }]] ${image}.log
            ${ROOFTREE_NVCC} --fatbin -x cu -std=c++17 -O3 --fmad=false -Wno-deprecated-gpu-targets
            -diag-suppress=550 -Xptxas=-v -Xfatbin=-compress-all ${targets} ${includes} ${main}
            -o ${image})
endfunction()

# rooftree_gpu_program(LAYER NAME file...): defines gpu::NAME_program(), which LAYER/programs.h
# declares, as those files of src/gpu_kernels/code, one after another: their text for OpenCL, and a
# fat binary for CUDA.
function(rooftree_gpu_program layer name)
  set(paths dialect.h arguments.h ${ARGN})
  list(TRANSFORM paths PREPEND ${ROOFTREE_GPU_CODE}/)
  set(text "")
  foreach(path IN LISTS paths)
    string(APPEND text "    \".incbin \\\"${path}\\\"\\n\"\n")
  endforeach()
  set(inputs ${paths})
  set(image_text "")
  set(log_text "")
  if(ROOFTREE_CUDA)
    set(image ${CMAKE_CURRENT_BINARY_DIR}/${name}.fatbin)
    rooftree_fat_binary(${name} ${image} ${paths})
    list(APPEND inputs ${image})
    set(image_text "\".incbin \\\"${image}\\\"\\n\"")
    set(log_text "\".incbin \\\"${image}.log\\\"\\n\"")
  endif()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}_program.cc)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/gpu_program.cc.in ${source} @ONLY)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${inputs}" SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(rooftree_${layer} PRIVATE ${source})
endfunction()
