find_path(BOOST_HEADERS boost/beast/http/parser.hpp REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(GMP REQUIRED IMPORTED_TARGET gmpxx)

add_library(proctor_common STATIC
  base/encoding.cc base/fd.cc base/install.cc base/json.cc base/text.cc
  config/json_config.cc config/node.cc
  policy/files.cc policy/policy.cc policy/syscall_groups.cc policy/syscalls.cc
  wire/frame.cc wire/link.cc wire/tree_stream.cc wire/tunnel.cc)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_sources(proctor_common PRIVATE wire/packet.cc)
endif()
target_link_libraries(proctor_common PUBLIC fmt::fmt nlohmann_json::nlohmann_json PRIVATE OpenSSL::Crypto ZLIB::ZLIB)

# Apart, so that what runs as root cannot come to depend on them.
add_library(proctor_values STATIC values/cases.cc values/compare.cc values/encode.cc values/parse.cc)
target_link_libraries(proctor_values PUBLIC proctor_common PkgConfig::GMP)

add_library(proctor_http STATIC http/address.cc http/http.cc)
target_include_directories(proctor_http SYSTEM PRIVATE ${BOOST_HEADERS})
target_link_libraries(proctor_http PUBLIC proctor_common)

add_library(proctor_model STATIC model/doc.cc model/turn.cc)
target_link_libraries(proctor_model PUBLIC proctor_common)
