cmake_minimum_required(VERSION 3.16)
project(consumer C)

find_package(wavelift REQUIRED)
add_executable(by-own-name agents.c)
target_link_libraries(by-own-name wavelift::hsa-runtime64)

find_package(hsa-runtime64 1.0 REQUIRED)
add_executable(as-rocr agents.c)
target_link_libraries(as-rocr hsa-runtime64::hsa-runtime64)
