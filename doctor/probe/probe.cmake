cmake_minimum_required(VERSION 3.16)
project(probe CXX)

set(AMDGPU_TARGETS ${TARGET})
set(GPU_TARGETS ${TARGET})
find_package(hip REQUIRED)
file(WRITE ${CMAKE_BINARY_DIR}/count.cpp "#include <hip/hip_runtime_api.h>\nint main() { int n; return hipGetDeviceCount(&n); }\n")
add_executable(count ${CMAKE_BINARY_DIR}/count.cpp)
target_link_libraries(count hip::host)

# HIP is a language from CMake 3.21 on, in the releases that have hip-lang.
if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.21 AND EXISTS ${hip_DIR}/../hip-lang)
  set(CMAKE_HIP_ARCHITECTURES ${TARGET})
  enable_language(HIP)
  set_source_files_properties(probe.cpp PROPERTIES LANGUAGE HIP)
  add_executable(kernel probe.cpp)
endif()
