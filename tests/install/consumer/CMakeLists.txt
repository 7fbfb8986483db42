cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(ipusim 0.1 REQUIRED)

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE ipusim::ipusim)

# The test makes this folder. It has headers that are named like ipusim's, and all.h, which includes
# every installed one.
target_include_directories(consumer PRIVATE own)
target_compile_options(consumer PRIVATE -include all.h)
