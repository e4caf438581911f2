// Runs at build time. It compiles the filters of the policies argv[2...], and writes them to argv[1] as C++.
#include <fcntl.h>
#include <fmt/format.h>

#include <map>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "supervisor/service/policy/prebuilt.h"
#include "supervisor/service/policy/seccomp.h"

namespace proctor::supervisor::service {
namespace {

std::map<std::string, BpfProgram> CompileAll(std::span<char*> policies) {
  std::map<std::string, BpfProgram> programs = {{ServiceSource().Text(), ServiceSource().Compile()}};
  for (const char* path : policies) {
    const SyscallRules rules = LoadPolicy(path).syscalls;
    for (const FilterSource& source :
         {ArgumentSource(rules, false), ArgumentSource(rules, true), AllowlistSource(rules)})
      programs[source.Text()] = source.Compile();
  }
  return programs;
}

std::string AsSource(const std::map<std::string, BpfProgram>& programs) {
  std::string arrays;
  std::string table;
  size_t index = 0;
  for (const auto& [text, program] : programs) {
    arrays += fmt::format("constexpr sock_filter kProgram{}[] = {{\n", ++index);
    for (const sock_filter& step : program) {
      arrays += fmt::format("{{{}, {}, {}, {}}},\n", step.code, step.jt, step.jf, step.k);
    }
    arrays += "};\n";
    table += fmt::format("{{R\"({})\", kProgram{}}},\n", text, index);
  }
  return fmt::format(R"(#include "supervisor/service/policy/prebuilt.h"
namespace proctor::supervisor::service {{
{}constexpr PrebuiltFilter kPrebuilt[] = {{
{}}};
std::span<const PrebuiltFilter> PrebuiltFilters() {{ return kPrebuilt; }}
}}
)",
                     arrays, table);
}

}  // namespace

std::span<const PrebuiltFilter> PrebuiltFilters() { return {}; }

}  // namespace proctor::supervisor::service

int main(int argc, char** argv) try {
  if (argc < 3) proctor::Fail("usage: prebuild-filters OUT POLICY...");
  namespace service = proctor::supervisor::service;
  const std::string source = service::AsSource(service::CompileAll({argv + 2, argv + argc}));
  proctor::WriteAll(proctor::Open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0644).get(), source, argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "prebuild-filters: %s\n", error.what());
  return 1;
}
