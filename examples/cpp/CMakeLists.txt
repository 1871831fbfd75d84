# cmake -B build -Dclkiln_DIR="$(clkiln sdk --cmake-dir)" && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(saxpy CXX)

find_package(clkiln REQUIRED)
add_executable(saxpy main.cpp)
clkiln_add_kernels(saxpy SOURCES ../kernels/saxpy.cl OPTIONS --strip EMBED)
