// Runs at build time. It compiles the filters of the policies argv[2...], and writes them to argv[1] as C++.
#include <fcntl.h>
#include <fmt/format.h>
#include <seccomp.h>

#include <map>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "supervisor/sandbox/prebuilt.h"
#include "supervisor/sandbox/seccomp.h"

namespace proctor {
namespace {

constexpr unsigned kApiWithNotify = 5;

std::map<std::string, BpfProgram> CompileAll(std::span<char*> policies) {
  // Or libseccomp would ask the kernel that builds, which need not be the one that runs.
  if (seccomp_api_set(kApiWithNotify) != 0) Fail("this libseccomp has no user notification");
  std::map<std::string, BpfProgram> programs;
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
  return fmt::format(R"(#include "supervisor/sandbox/prebuilt.h"
namespace proctor {{
{}constexpr PrebuiltFilter kPrebuilt[] = {{
{}}};
std::span<const PrebuiltFilter> PrebuiltFilters() {{ return kPrebuilt; }}
}}
)",
                     arrays, table);
}

}  // namespace

std::span<const PrebuiltFilter> PrebuiltFilters() { return {}; }

}  // namespace proctor

int main(int argc, char** argv) try {
  if (argc < 3) proctor::Fail("usage: prebuild-filters OUT POLICY...");
  const std::string source = proctor::AsSource(proctor::CompileAll({argv + 2, argv + argc}));
  proctor::WriteAll(proctor::Open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0644).get(), source, argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "prebuild-filters: %s\n", error.what());
  return 1;
}
