find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(CURL 7.83 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_path(DTL_HEADERS dtl/dtl.hpp REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(ISOFS REQUIRED IMPORTED_TARGET libisofs-1)

add_library(proctor_tasks STATIC tasks/check.cc tasks/policies.cc tasks/task.cc tasks/toml_config.cc tasks/tree.cc)
target_link_libraries(proctor_tasks PUBLIC proctor_values PRIVATE tomlplusplus::tomlplusplus)

# A library of every source file in the folders.
function(proctor_library name)
  list(TRANSFORM ARGN APPEND /*.cc OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} STATIC ${sources})
endfunction()

proctor_library(proctor_image image)
target_link_libraries(proctor_image PUBLIC proctor_tasks proctor_host_shim PRIVATE PkgConfig::ISOFS)

proctor_library(proctor_proxmox proxmox)
target_link_libraries(proctor_proxmox PUBLIC proctor_image proctor_proxmox_client proctor_seal)

proctor_library(proctor_backends backends)
target_link_libraries(proctor_backends PUBLIC proctor_proxmox)

proctor_library(proctor_slurm slurm)
target_link_libraries(proctor_slurm PUBLIC proctor_backends PRIVATE OpenSSL::SSL)

proctor_library(proctor_trials model trials)
target_link_libraries(proctor_trials PUBLIC proctor_backends)

add_library(proctor_datasets STATIC datasets/completions.cc datasets/dataset.cc datasets/evalplus.cc datasets/humaneval.cc)
target_link_libraries(proctor_datasets PUBLIC proctor_trials PRIVATE ZLIB::ZLIB)

# All that `verify` rests on. It knows nothing of tasks or trials.
proctor_library(proctor_seal seal)
target_link_libraries(proctor_seal PUBLIC proctor_common PRIVATE CURL::libcurl OpenSSL::Crypto)

proctor_library(proctor_evidence evidence)
target_include_directories(proctor_evidence SYSTEM PRIVATE ${BOOST_HEADERS} ${DTL_HEADERS})
target_link_libraries(proctor_evidence PUBLIC proctor_seal proctor_trials)

proctor_library(proctor_report report)
target_link_libraries(proctor_report PUBLIC proctor_evidence)
proctor_stage(share/proctor/report report/report.css)

# The parts of the audit that read other people's files. They are fuzzed.
add_library(proctor_audit_readers STATIC
  audit/profile_rules.cc audit/seccomp_profile.cc audit/unit_checks.cc audit/unit_file.cc audit/unit_view.cc)
target_link_libraries(proctor_audit_readers PUBLIC proctor_tasks)

add_library(proctor_audit STATIC
  audit/checks.cc audit/export_unit.cc audit/guarantees.cc audit/inside.cc audit/lab.cc audit/live.cc audit/unit.cc)
target_link_libraries(proctor_audit PUBLIC proctor_audit_readers proctor_trials)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(proctor ${sources})
target_link_libraries(proctor PRIVATE proctor_audit proctor_datasets proctor_report proctor_slurm CLI11::CLI11)

# None of these has a hot loop, and they are half of the build.
if(NOT CMAKE_BUILD_TYPE AND NOT PROCTOR_SANITIZE AND NOT PROCTOR_FUZZ)
  foreach(target IN ITEMS proctor proctor_audit proctor_audit_readers proctor_backends proctor_datasets proctor_image
                          proctor_proxmox proctor_report proctor_slurm)
    target_compile_options(${target} PRIVATE -Og)
  endforeach()
endif()
