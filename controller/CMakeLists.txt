find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)

add_library(proctor_tasks STATIC tasks/check.cc tasks/policies.cc tasks/task.cc tasks/toml_config.cc tasks/tree.cc)
target_link_libraries(proctor_tasks PUBLIC proctor_values PRIVATE tomlplusplus::tomlplusplus)

add_library(proctor_image STATIC image/agent_folder.cc image/cache.cc image/image.cc)
target_link_libraries(proctor_image PUBLIC proctor_tasks proctor_host_shim)

add_library(proctor_trials STATIC
  model/access.cc model/prices.cc
  trials/agent.cc trials/backend.cc trials/errand.cc trials/exposure.cc trials/grading.cc
  trials/leaks.cc trials/mutants.cc trials/submission.cc trials/supervision.cc trials/transfer.cc trials/trial.cc
  trials/watch.cc)
target_link_libraries(proctor_trials PUBLIC proctor_image)

add_library(proctor_datasets STATIC datasets/completions.cc datasets/dataset.cc datasets/evalplus.cc datasets/humaneval.cc)
target_link_libraries(proctor_datasets PUBLIC proctor_trials PRIVATE ZLIB::ZLIB)

add_library(proctor_evidence STATIC evidence/folder.cc evidence/model_records.cc evidence/records.cc)
target_link_libraries(proctor_evidence PUBLIC proctor_trials)

# The parts of the audit that read other people's files. They are fuzzed.
add_library(proctor_audit_readers STATIC
  audit/profile_rules.cc audit/seccomp_profile.cc audit/unit_checks.cc audit/unit_file.cc audit/unit_view.cc)
target_link_libraries(proctor_audit_readers PUBLIC proctor_tasks)

add_library(proctor_audit STATIC
  audit/checks.cc audit/export_unit.cc audit/guarantees.cc audit/inside.cc audit/lab.cc audit/live.cc audit/unit.cc)
target_link_libraries(proctor_audit PUBLIC proctor_audit_readers proctor_trials)

add_executable(proctor
  cli/audit.cc cli/audit_policy.cc cli/completions.cc cli/console.cc cli/doctor.cc cli/hold.cc cli/holds.cc cli/import.cc
  cli/main.cc cli/model_flags.cc cli/options.cc cli/progress.cc cli/relay.cc cli/run.cc cli/run_loop.cc cli/table.cc
  cli/validate.cc)
target_link_libraries(proctor PRIVATE proctor_audit proctor_datasets proctor_evidence CLI11::CLI11)
