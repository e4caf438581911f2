find_package(CURL 7.83 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip)

# Not among the helpers, which guests and sandboxes get.
add_executable(proctor-store downloads.cc main.cc tls_socket.cc uv.cc)
set_target_properties(proctor-store PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
target_link_libraries(proctor-store PRIVATE proctor_http CURL::libcurl OpenSSL::SSL PkgConfig::ZIP)
proctor_optimise_lightly(proctor-store)
proctor_install(libexec TARGETS proctor-store)
