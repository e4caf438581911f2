# What reads a driver's request. It is fuzzed.
add_library(proctor_call STATIC request.cc)
target_link_libraries(proctor_call PUBLIC proctor_common)

add_executable(proctor-call answer.cc job.cc job_monitor.cc main.cc)
target_link_libraries(proctor-call PRIVATE proctor_call)
