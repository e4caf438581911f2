#include "controller/trials/exposure.h"

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/real_path.h"
#include "common/text/text.h"

namespace proctor {

namespace fs = std::filesystem;

void RefuseSecretInTask(const fs::path& secret, const char* what, const Task& task) {
  for (const char* part :
       task.container ? std::vector{"."} : std::vector{"workspace", "tests", "solution", "environment"}) {
    if (std::string_view(part) == "environment" && task.environment_sha256.empty()) continue;
    if (IsWithin(RealPath(secret).native(), RealPath(task.dir / part).native())) {
      Reject("{}: {} must not lie in {}, which sandboxes get", secret.native(), what, (task.dir / part).native());
    }
  }
}

void RefuseSecretsInSubmission(const fs::path& submission, const fs::path& run, const Task& task) {
  if (Overlap(RealPath(submission).native(), RealPath(task.dir / "tests").native())) {
    Reject("{}: the submission overlaps the hidden tests in {}", submission.native(), (task.dir / "tests").native());
  }
  if (!run.empty() && IsWithin(RealPath(run).native(), RealPath(submission).native())) {
    Reject("{}: the submission holds the run folder {}, and evidence shows expected values; choose another --out",
           submission.native(), run.native());
  }
}

void RefuseBindsThatReach(const fs::path& secret, const std::vector<fs::path>& bind_sources) {
  const fs::path real = RealPath(secret);
  for (const fs::path& source : bind_sources) {
    if (Overlap(real.native(), source.native())) {
      Reject("{}: on the local back end sandboxes can read {}, which reaches it; move it, or use qemu", secret.native(),
             source.native());
    }
  }
}

std::vector<fs::path> BindSources(const Task& task) {
  std::vector<fs::path> sources = {HelpersDir()};
  for (const Policy* policy : {&task.agent_policy, &task.runner_policy, &task.scorer_policy}) {
    for (const MountRule& rule : policy->mounts) {
      if (rule.type == MountRule::Type::kBind) sources.push_back(RealPath(rule.source));
    }
  }
  return sources;
}

}  // namespace proctor
