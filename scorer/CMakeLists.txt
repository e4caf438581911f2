proctor_helper(proctor-scorer main.cc check_call.cc check_mutants.cc check_pytest.cc check_stdio.cc check_suite.cc
               runner.cc test_process.cc)
target_link_libraries(proctor-scorer PRIVATE proctor_values)
proctor_link_statically(proctor-scorer)

proctor_stage(libexec/proctor/scorer suite/failure.py suite/plain_suite.py suite/process_state.py suite/pytest_suite.py
              suite/referee.py ../common/python/proctor_json.py)
proctor_stage(libexec/proctor/scorer/proctor_bridge ${PROCTOR_BRIDGE})
