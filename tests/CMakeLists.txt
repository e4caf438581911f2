# Beside bin/, so that the tests find policies and helpers as the programs do.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

if(PROCTOR_FUZZ)
  # These two need little, so each can be built and run by itself.
  set(root_libraries proctor_base)
  set(frame_libraries proctor_host)
  file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*_fuzzer.cc)
  foreach(source IN LISTS fuzzers)
    string(REGEX REPLACE ".*/(.*)_fuzzer.cc" "\\1" name ${source})
    if(NOT DEFINED ${name}_libraries)
      set(${name}_libraries proctor_audit_readers proctor_proxmox_client proctor_relay_filter proctor_signing
          $<TARGET_NAME_IF_EXISTS:proctor_reports> $<TARGET_NAME_IF_EXISTS:proctor_call>)
    endif()
    add_executable(fuzz-${name} ${source})
    target_link_libraries(fuzz-${name} PRIVATE ${${name}_libraries})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
  add_executable(write-wire-seeds fuzz/write_wire_seeds.cc)
  target_link_libraries(write-wire-seeds PRIVATE proctor_host)
endif()
if(NOT PROCTOR_TESTS)
  return()
endif()

find_package(GTest REQUIRED)
find_library(RAPIDCHECK rapidcheck REQUIRED)
add_compile_options(-O0 -U_FORTIFY_SOURCE) # Optimising the tests costs more time than it saves.

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit-tests ${unit_tests})
target_link_libraries(unit-tests PRIVATE
  proctor_audit proctor_reports proctor_signing proctor_root proctor_service proctor_relay_filter $<TARGET_NAME_IF_EXISTS:proctor_call>
  GTest::gmock GTest::gtest_main ${RAPIDCHECK})

if(NOT PROCTOR_SANITIZE AND NOT PROCTOR_FUZZ)
  add_executable(probe guards/probe.cc)
  target_link_options(probe PRIVATE -static-pie)

  file(GLOB guard_tests CONFIGURE_DEPENDS guards/*_test.cc)
  add_executable(guard-tests guards/fixture.cc ${guard_tests})
  target_link_libraries(guard-tests PRIVATE proctor_root proctor_service GTest::gmock)

  add_subdirectory(bench)

  add_executable(read-eval-log swebench/read_eval_log.cc)
  target_link_libraries(read-eval-log PRIVATE proctor_tasks)

  add_executable(run-in-vm vm/run_in_vm.cc)
  target_link_libraries(run-in-vm PRIVATE proctor_backends)
endif()
