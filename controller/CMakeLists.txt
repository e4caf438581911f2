find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(CURL 7.83 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_path(DTL_HEADERS dtl/dtl.hpp REQUIRED)
find_package(ZLIB REQUIRED)

proctor_library(proctor_tasks tasks tasks/swebench)
target_include_directories(proctor_tasks SYSTEM PRIVATE ${BOOST_HEADERS})
target_link_libraries(proctor_tasks PUBLIC proctor_host proctor_image proctor_toml proctor_values)

proctor_library(proctor_libraries libraries)
target_link_libraries(proctor_libraries PUBLIC proctor_image proctor_tasks)
proctor_stage(share/proctor/libraries libraries/install_wheels.py libraries/no_programs.cjs)

proctor_library(proctor_trials model trials)
target_link_libraries(proctor_trials PUBLIC proctor_backends proctor_libraries proctor_relay_client)

# RunTrial() hands it a container task, and `prepare` runs trials.
proctor_library(proctor_containers containers containers/swebench)
proctor_stage(share/proctor/swebench containers/swebench/apply-patch.sh containers/swebench/take-patch.sh)
target_link_libraries(proctor_containers PUBLIC proctor_authority proctor_trials)
target_link_libraries(proctor_trials PUBLIC proctor_containers)

proctor_library(proctor_datasets datasets datasets/git)
target_link_libraries(proctor_datasets PUBLIC proctor_trials PRIVATE tomlplusplus::tomlplusplus ZLIB::ZLIB)

# All that `verify` rests on. It knows nothing of tasks or trials.
proctor_library(proctor_signing signing)
target_link_libraries(proctor_signing PUBLIC proctor_host PRIVATE CURL::libcurl OpenSSL::Crypto)

proctor_library(proctor_evidence evidence)
target_include_directories(proctor_evidence SYSTEM PRIVATE ${BOOST_HEADERS} ${DTL_HEADERS})
target_link_libraries(proctor_evidence PUBLIC proctor_model proctor_signing proctor_trials)

proctor_library(proctor_report report)
target_link_libraries(proctor_report PUBLIC proctor_evidence)
proctor_stage(share/proctor/report report/report.css)

# The parts of the audit that read other people's files. They are fuzzed.
add_library(proctor_audit_readers STATIC
  audit/profile_rules.cc audit/seccomp_profile.cc audit/unit_checks.cc audit/unit_commands.cc audit/unit_file.cc
  audit/unit_view.cc)
target_link_libraries(proctor_audit_readers PUBLIC proctor_tasks)

add_library(proctor_audit STATIC
  audit/checks.cc audit/export_unit.cc audit/guarantees.cc audit/inside.cc audit/live.cc audit/probe_runner.cc
  audit/service_checks.cc audit/unit.cc)
target_link_libraries(proctor_audit PUBLIC proctor_audit_readers proctor_trials)

proctor_library(proctor_run run show)
target_link_libraries(proctor_run PUBLIC proctor_datasets proctor_report proctor_slurm)

proctor_library(proctor_session session)
target_link_libraries(proctor_session PUBLIC proctor_trials)

proctor_library(proctor_shell shell)
target_link_libraries(proctor_shell PUBLIC proctor_evidence)

proctor_stage(share/proctor/first-task cli/first-task/instruction.md cli/first-task/task.toml)
foreach(file IN ITEMS solution/slug.py tests/cases.jsonl workspace/slug.py)
  cmake_path(GET file PARENT_PATH folder)
  proctor_stage(share/proctor/first-task/${folder} cli/first-task/${file})
endforeach()

file(GLOB sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(proctor ${sources})
target_link_libraries(proctor PRIVATE proctor_audit proctor_report proctor_run proctor_session proctor_shell
                      CLI11::CLI11)
add_dependencies(proctor proctor-store)

proctor_optimise_lightly(proctor proctor_audit proctor_audit_readers proctor_containers proctor_datasets proctor_libraries proctor_report
                         proctor_run proctor_shell)
