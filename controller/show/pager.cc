#include "controller/show/pager.h"

#include <csignal>
#include <system_error>

#include "common/base/error.h"
#include "common/base/spawn.h"
#include "common/host/process.h"
#include "common/host/table.h"

namespace proctor {
namespace {

// A shell line, or nothing.
std::string ChoosePager() {
  if (::isatty(STDOUT_FILENO) == 0) return "";
  for (const char* name : {"PROCTOR_PAGER", "PAGER"}) {
    if (const char* line = std::getenv(name)) return line;
  }
  return FindProgram("less") ? "less" : "";
}

}  // namespace

void PrintThroughPager(std::string_view text) {
  const std::string line = ChoosePager();
  if (line.empty() || line == "cat") return PrintResult(text);
  ::setenv("LESS", "FRX", /*replace=*/0);  // It leaves a short text on the screen, and passes colours on.
  // The terminal is the pager's until it ends.
  for (const int signal : {SIGINT, SIGQUIT, SIGPIPE}) std::signal(signal, SIG_IGN);
  Pipe input = MakePipe();
  const pid_t pager = Spawn({.argv = {"/bin/sh", "-c", line},
                             .environment = environ,
                             .fds = {input.read.get(), STDOUT_FILENO, STDERR_FILENO}});
  input.read.Close();
  try {
    WriteAll(input.write.get(), text, "to the pager");
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::broken_pipe) throw;  // The reader need not read it all.
  }
  input.write.Close();
  if (const int status = Reap(pager); status == 126 || status == 127) Fail("the pager '{}' could not be run", line);
}

}  // namespace proctor
