# Beside bin/, so that the tests find policies and helpers as the programs do.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

if(PROCTOR_FUZZ)
  file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*_fuzzer.cc)
  foreach(source IN LISTS fuzzers)
    string(REGEX REPLACE ".*/(.*)_fuzzer.cc" "\\1" name ${source})
    add_executable(fuzz-${name} ${source})
    target_link_libraries(fuzz-${name} PRIVATE
      proctor_audit_readers proctor_proxmox_client proctor_relay_filter proctor_seal
      $<TARGET_NAME_IF_EXISTS:proctor_call>)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
  return()
endif()

find_package(GTest REQUIRED)
find_library(RAPIDCHECK rapidcheck REQUIRED)
add_compile_options(-O0 -U_FORTIFY_SOURCE) # Optimising the tests costs more time than it saves.

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit-tests ${unit_tests})
target_link_libraries(unit-tests PRIVATE
  proctor_audit proctor_seal proctor_supervisor proctor_relay_filter $<TARGET_NAME_IF_EXISTS:proctor_call>
  GTest::gmock GTest::gtest_main ${RAPIDCHECK})

if(NOT PROCTOR_SANITIZE)
  add_executable(probe guards/probe.cc)
  target_link_options(probe PRIVATE -static-pie)

  file(GLOB guard_tests CONFIGURE_DEPENDS guards/*_test.cc)
  add_executable(guard-tests guards/fixture.cc ${guard_tests})
  target_link_libraries(guard-tests PRIVATE proctor_supervisor GTest::gmock)

  add_subdirectory(bench)

  add_executable(run-in-vm vm/run_in_vm.cc)
  target_link_libraries(run-in-vm PRIVATE proctor_backends)
endif()
