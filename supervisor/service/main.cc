// proctord-service: the half of proctord that reads what others wrote. Root starts it with no privileges, and gives it
// the installation's folder and then its own arguments.
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <span>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/text/text.h"
#include "supervisor/service/command.h"
#include "supervisor/service/serve.h"

namespace proctor::supervisor::service {
namespace {

void LoadOwnFilter() {
  BpfProgram program = ProgramOf(ServiceSource());
  const sock_fprog header{static_cast<unsigned short>(program.size()), program.data()};
  Check(::prctl(PR_SET_DUMPABLE, 0), "forbid tracing");
  Check(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &header), "load the service's filter");
}

int Run(std::span<const std::string> words) {
  if (words.size() < 2) Reject("proctord-service is started by proctord");
  InstallPrefix(words[0].c_str());
  Check(::prctl(PR_SET_NAME, "proctord-service"), "name the process");  // Or it is its file's descriptor number.
  LoadOwnFilter();
  // Never destroyed: at our exit root clears everything away, and sooner than we could ask it to.
  static Context& context = *new Context;
  context.root.OpenFilesThroughRoot();
  if (words[1] == "exec") return RunCommand(context, words.subspan(2));
  Serve(context, /*in_vm=*/words.size() > 2 && words[2] == "--mailbox");
}

int Complain(const std::exception& error, int status) noexcept {
  std::fprintf(stderr, "proctord: %s\n", Printable(error.what()).c_str());
  return status;
}

}  // namespace
}  // namespace proctor::supervisor::service

#ifdef PROCTOR_SANITIZED
// The search for leaks needs ptrace, which our filter forbids.
extern "C" const char* __asan_default_options() { return "detect_leaks=0"; }
#endif

int main(int argc, char** argv) {
  namespace service = proctor::supervisor::service;
  try {
    return service::Run(std::vector<std::string>(argv + 1, argv + argc));
  } catch (const proctor::InputError& error) {
    return service::Complain(error, proctor::kExitBadInput);
  } catch (const std::exception& error) {
    return service::Complain(error, proctor::kExitFault);
  }
}
