// How a command of an image gives up real root. Real root has made every other namespace, so the capabilities that it
// keeps reach only the files and processes of the image's own ids.
#include "supervisor/root/sandbox/launch.h"

namespace proctor::supervisor {

// Docker's default set, without CAP_NET_RAW and CAP_MKNOD.
constexpr uint32_t kImageCapabilities = 1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_FSETID |
                                        1U << CAP_KILL | 1U << CAP_SETGID | 1U << CAP_SETUID | 1U << CAP_SETPCAP |
                                        1U << CAP_NET_BIND_SERVICE | 1U << CAP_SYS_CHROOT | 1U << CAP_AUDIT_WRITE |
                                        1U << CAP_SETFCAP;

static bool IsKept(cap_value_t capability) { return (uint64_t{kImageCapabilities} >> capability & 1) != 0; }

// The ids change first, so that no process in the namespace ever has root's. Either change may make us dumpable.
int EnterUserNamespace(const Plan& plan) noexcept {
  const Fd user_namespace(static_cast<int>(plan.fds.size()) - 1);
  const std::vector<uid_t>& ids = plan.ids;
  if (cap_set_secbits(SECBIT_NO_SETUID_FIXUP) != 0 || ::setgroups(ids.size() - 2, ids.data() + 2) != 0 ||
      ::setresgid(ids[1], ids[1], ids[1]) != 0 || ::setresuid(ids[0], ids[0], ids[0]) != 0 ||
      ::setns(user_namespace.get(), CLONE_NEWUSER) != 0 || ::prctl(PR_SET_DUMPABLE, 0) != 0) {
    return errno;
  }
  for (cap_value_t capability = 0; capability < cap_max_bits(); ++capability) {
    if (!IsKept(capability) && cap_drop_bound(capability) != 0) return errno;
  }
  return SetCapabilities(::getuid() == 0 ? kImageCapabilities : 0, 0) ? 0 : errno;
}

// Real root has user id 0 too, but it could take an id beyond the range.
int VerifyUserNamespace(const Plan& plan) noexcept {
  const Capabilities held(cap_get_proc(), cap_free);
  bool dropped = ::getuid() == plan.command.ids[0] && ::setuid(kIdsOfAnImage) != 0 && errno == EINVAL;
  for (cap_value_t capability = 0; capability < cap_max_bits(); ++capability) {
    cap_flag_value_t permitted = CAP_SET;
    cap_get_flag(held.get(), capability, CAP_PERMITTED, &permitted);
    dropped = dropped && (IsKept(capability) || (permitted == CAP_CLEAR && cap_get_bound(capability) == 0));
  }
  return dropped ? 0 : EPERM;
}

}  // namespace proctor::supervisor
