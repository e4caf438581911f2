add_library(proctor_host_shim STATIC interrupt.cc local.cc process.cc qemu.cc qga.cc session.cc)
target_link_libraries(proctor_host_shim PUBLIC proctor_common)
