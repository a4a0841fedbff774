# Builds two of the examples against an installed Weft:
#   cmake -S . -B /tmp/examples -D CMAKE_PREFIX_PATH=PREFIX
#   make -C /tmp/examples all test
cmake_minimum_required(VERSION 3.13)
project(weft-examples C)

find_package(Weft 0.2 REQUIRED)

foreach(example hello wordcount)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE Weft::weft)
endforeach()
target_compile_definitions(wordcount PRIVATE _GNU_SOURCE)

enable_testing()
add_test(NAME hello COMMAND Weft::run -n 2 $<TARGET_FILE:hello>)
