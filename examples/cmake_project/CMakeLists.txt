# Instantiates saxpy for every tuned configuration, and picks one at run time. First:
#   tiletune tune examples/saxpy --name first && tiletune release saxpy-1 first
# Unless tiletune is installed, configure with -DCMAKE_PREFIX_PATH naming its build folder or bundle.
cmake_minimum_required(VERSION 3.20)
project(saxpy_example CXX)
find_package(tiletune REQUIRED)

set(RELEASE saxpy-1 CACHE STRING "The release to build with")
set(KERNEL "${CMAKE_CURRENT_SOURCE_DIR}/../saxpy" CACHE PATH "The kernel's folder")

add_executable(saxpy main.cpp)
target_compile_features(saxpy PRIVATE cxx_std_17)
target_compile_options(saxpy PRIVATE -O3 -march=native)
target_include_directories(saxpy PRIVATE "${KERNEL}")

tiletune_fetch(saxpy RELEASE "${RELEASE}" OUTPUT saxpy_tuned.h)
tiletune_check(saxpy HEADER "${CMAKE_CURRENT_BINARY_DIR}/saxpy_tuned.h" KERNEL "${KERNEL}")
