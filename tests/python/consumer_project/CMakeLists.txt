# A user's project, built against an installed Swell.
cmake_minimum_required(VERSION 3.25)
project(twin LANGUAGES CXX)
find_package(swell 0.1 REQUIRED)
add_executable(twin twin.cpp)
target_link_libraries(twin PRIVATE swell::swell)
