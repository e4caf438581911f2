find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)

add_library(proctor_tasks STATIC tasks/check.cc tasks/task.cc tasks/toml_config.cc tasks/tree.cc)
target_link_libraries(proctor_tasks PUBLIC proctor_values PRIVATE tomlplusplus::tomlplusplus)

add_library(proctor_image STATIC image/agent_folder.cc image/cache.cc image/image.cc)
target_link_libraries(proctor_image PUBLIC proctor_tasks proctor_host_shim)

add_library(proctor_trials STATIC
  model/access.cc model/prices.cc
  trials/agent.cc trials/backend.cc trials/endpoint.cc trials/errand.cc trials/exposure.cc trials/grading.cc
  trials/leaks.cc trials/mutants.cc trials/submission.cc trials/transfer.cc trials/trial.cc)
target_link_libraries(proctor_trials PUBLIC proctor_image)

add_library(proctor_datasets STATIC datasets/completions.cc datasets/dataset.cc datasets/evalplus.cc datasets/humaneval.cc)
target_link_libraries(proctor_datasets PUBLIC proctor_trials PRIVATE ZLIB::ZLIB)

add_library(proctor_evidence STATIC evidence/folder.cc evidence/model_records.cc evidence/records.cc)
target_link_libraries(proctor_evidence PUBLIC proctor_trials)

add_executable(proctor
  cli/completions.cc cli/doctor.cc cli/main.cc cli/model_flags.cc cli/options.cc cli/progress.cc cli/relay.cc cli/run.cc
  cli/run_loop.cc cli/table.cc cli/validate.cc)
target_link_libraries(proctor PRIVATE proctor_datasets proctor_evidence CLI11::CLI11)
