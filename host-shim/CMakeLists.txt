find_package(Threads REQUIRED)

add_library(proctor_host_shim STATIC cpu_credit.cc mailbox.cc qga.cc session.cc)
target_link_libraries(proctor_host_shim PUBLIC proctor_host Threads::Threads)
