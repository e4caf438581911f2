find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(CURL 7.83 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_path(DTL_HEADERS dtl/dtl.hpp REQUIRED)
find_package(ZLIB REQUIRED)

add_library(proctor_tasks STATIC tasks/check.cc tasks/policies.cc tasks/task.cc tasks/toml_config.cc tasks/tree.cc)
target_link_libraries(proctor_tasks PUBLIC proctor_values PRIVATE tomlplusplus::tomlplusplus)

add_library(proctor_image STATIC image/agent_folder.cc image/cache.cc image/image.cc)
target_link_libraries(proctor_image PUBLIC proctor_tasks proctor_host_shim)

add_library(proctor_trials STATIC
  model/access.cc model/prices.cc
  trials/agent.cc trials/backend.cc trials/errand.cc trials/exposure.cc trials/fingerprint.cc trials/grading.cc
  trials/leaks.cc trials/mutants.cc trials/submission.cc trials/supervision.cc trials/transfer.cc trials/trial.cc
  trials/watch.cc)
target_link_libraries(proctor_trials PUBLIC proctor_image)

add_library(proctor_datasets STATIC datasets/completions.cc datasets/dataset.cc datasets/evalplus.cc datasets/humaneval.cc)
target_link_libraries(proctor_datasets PUBLIC proctor_trials PRIVATE ZLIB::ZLIB)

# All that `verify` rests on. It knows nothing of tasks or trials.
add_library(proctor_seal STATIC seal/durable.cc seal/keys.cc seal/ledger.cc seal/stamp.cc seal/verify.cc)
target_link_libraries(proctor_seal PUBLIC proctor_common PRIVATE CURL::libcurl OpenSSL::Crypto)

add_library(proctor_evidence STATIC
  evidence/bundle.cc evidence/bytes.cc evidence/comparison.cc evidence/describe.cc evidence/diff.cc evidence/folder.cc
  evidence/model_records.cc evidence/provenance.cc evidence/records.cc evidence/run_record.cc)
target_include_directories(proctor_evidence SYSTEM PRIVATE ${BOOST_HEADERS} ${DTL_HEADERS})
target_link_libraries(proctor_evidence PUBLIC proctor_seal proctor_trials)

add_library(proctor_report STATIC
  report/chart.cc report/csv.cc report/markup.cc report/page.cc report/stored.cc report/timeline.cc report/trial_page.cc)
target_link_libraries(proctor_report PUBLIC proctor_evidence)
proctor_stage(share/proctor/report report/report.css)

# The parts of the audit that read other people's files. They are fuzzed.
add_library(proctor_audit_readers STATIC
  audit/profile_rules.cc audit/seccomp_profile.cc audit/unit_checks.cc audit/unit_file.cc audit/unit_view.cc)
target_link_libraries(proctor_audit_readers PUBLIC proctor_tasks)

add_library(proctor_audit STATIC
  audit/checks.cc audit/export_unit.cc audit/guarantees.cc audit/inside.cc audit/lab.cc audit/live.cc audit/unit.cc)
target_link_libraries(proctor_audit PUBLIC proctor_audit_readers proctor_trials)

add_executable(proctor
  cli/audit.cc cli/audit_policy.cc cli/command_line.cc cli/completions.cc cli/console.cc cli/doctor.cc cli/hold.cc
  cli/holds.cc cli/import.cc cli/main.cc cli/model_flags.cc cli/options.cc cli/plan.cc cli/progress.cc cli/relay.cc
  cli/report.cc cli/run.cc cli/run_loop.cc cli/summary.cc cli/table.cc cli/validate.cc cli/verify.cc)
target_link_libraries(proctor PRIVATE proctor_audit proctor_datasets proctor_report CLI11::CLI11)

# None of these has a hot loop, and they are a third of the build.
if(NOT CMAKE_BUILD_TYPE AND NOT PROCTOR_SANITIZE AND NOT PROCTOR_FUZZ)
  foreach(target IN ITEMS proctor proctor_audit proctor_audit_readers proctor_report)
    target_compile_options(${target} PRIVATE -Og)
  endforeach()
endif()
