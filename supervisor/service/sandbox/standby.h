#pragma once

#include "supervisor/service/sandbox/sandbox.h"

namespace proctor::supervisor::service {

// A sandbox that is made ahead of need. It is wholly confined, and only its command has yet to be executed. Until then
// nothing runs in it but proctor-standby.
class Standby {
 public:
  explicit Standby(Context& context) : context_(context), sandbox_(std::make_shared<Sandbox>(context)) {}
  Standby(const Standby&) = delete;
  Standby& operator=(const Standby&) = delete;
  ~Standby() {
    if (sandbox_) sandbox_->Destroy();
  }

  // Throws a RootError.
  Job Start(SandboxOptions options);
  // Executes the command on a copy of `input`, and hands the sandbox over. If it did not last until now, `running` is
  // left as it is.
  Job Release(const Fd& input, std::shared_ptr<Sandbox>& running);

 private:
  Job AwaitWord();

  Context& context_;
  std::shared_ptr<Sandbox> sandbox_;
  Fd socket_;
  Fd input_;
};

}  // namespace proctor::supervisor::service
