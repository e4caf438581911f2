find_path(BOOST_HEADERS boost/beast/http/parser.hpp REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(GMP REQUIRED IMPORTED_TARGET gmpxx)

# Loading shared libraries took proctord longer than making a sandbox does. So the programs that start for every trial
# are static PIEs, made of the distribution's archives. Libraries ask which kind of program they are being linked into.
function(proctor_link_statically program)
  if(NOT PROCTOR_SANITIZE AND NOT PROCTOR_FUZZ)
    set_target_properties(${program} PROPERTIES PROCTOR_STATIC ON)
    target_link_options(${program} PRIVATE -static-pie LINKER:--gc-sections)
  endif()
  target_compile_definitions(${program} PRIVATE FMT_HEADER_ONLY) # fmt has no archive.
endfunction()

function(proctor_link_either library scope static shared)
  set(is_static $<BOOL:$<TARGET_PROPERTY:PROCTOR_STATIC>>)
  list(TRANSFORM static REPLACE ".+" "$<${is_static}:\\0>")
  list(TRANSFORM shared REPLACE ".+" "$<$<NOT:${is_static}>:\\0>")
  target_link_libraries(${library} ${scope} ${static} ${shared})
  target_compile_definitions(${library} PRIVATE FMT_HEADER_ONLY)
  target_compile_options(${library} PRIVATE -ffunction-sections -fdata-sections)
endfunction()

add_library(proctor_common STATIC
  base/encoding.cc base/fd.cc base/install.cc base/json.cc base/text.cc
  config/json_config.cc config/node.cc
  policy/files.cc policy/policy.cc policy/syscall_groups.cc policy/syscalls.cc
  wire/frame.cc wire/link.cc wire/tree_stream.cc wire/tunnel.cc)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_sources(proctor_common PRIVATE wire/packet.cc)
endif()
target_link_libraries(proctor_common PUBLIC nlohmann_json::nlohmann_json)
proctor_link_either(proctor_common PUBLIC "" fmt::fmt)
proctor_link_either(proctor_common PRIVATE "crypto;z" "OpenSSL::Crypto;ZLIB::ZLIB")

# Apart, so that what runs as root cannot come to depend on them.
add_library(proctor_values STATIC values/cases.cc values/compare.cc values/encode.cc values/parse.cc)
target_link_libraries(proctor_values PUBLIC proctor_common)
proctor_link_either(proctor_values PUBLIC "gmpxx;gmp" PkgConfig::GMP)

add_library(proctor_http STATIC http/address.cc http/http.cc)
target_include_directories(proctor_http SYSTEM PRIVATE ${BOOST_HEADERS})
target_link_libraries(proctor_http PUBLIC proctor_common)

add_library(proctor_model STATIC model/doc.cc model/turn.cc)
target_link_libraries(proctor_model PUBLIC proctor_common)
