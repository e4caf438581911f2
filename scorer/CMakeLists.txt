find_package(EXPAT REQUIRED)

# What reads a test runner's report. It is fuzzed.
add_library(proctor_reports STATIC reports/junit.cc reports/tap.cc command/canaries.cc command/results.cc)
target_link_libraries(proctor_reports PUBLIC proctor_common)
proctor_link_either(proctor_reports PRIVATE "expat" EXPAT::EXPAT)

proctor_helper(proctor-scorer main.cc check_call.cc check_command.cc check_mutants.cc check_pytest.cc check_stdio.cc
               check_suite.cc command/test_command.cc deadline.cc runner.cc test_process.cc)
target_link_libraries(proctor-scorer PRIVATE proctor_reports proctor_values)
proctor_link_statically(proctor-scorer)

proctor_stage(libexec/proctor/scorer suite/failure.py suite/identity_checks.py suite/own_objects.py suite/parameters.py
              suite/plain_suite.py suite/process_state.py suite/pytest_suite.py suite/proctor_reporter.py
              ../bridge/proctor_json.py)
proctor_stage(libexec/proctor/scorer/proctor_bridge ${PROCTOR_BRIDGE})
