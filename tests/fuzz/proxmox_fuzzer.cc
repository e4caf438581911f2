#include <cstdlib>

#include "backends/proxmox/reply.h"
#include "common/text/text.h"

// The input is tried as the body of a success, and as the reason and body of a refusal.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace proctor;
  const std::string text(data, size);
  const auto require_plain = [](std::string_view shown) {
    if (Printable(shown, SIZE_MAX) != shown) std::abort();
  };
  for (const long status : {200, 500, 596}) {
    try {
      const Json found = ProxmoxData({status, text, text}, "s3cret");
      if (status != 200) std::abort();
      for (const std::string& line : ProxmoxOptions(found.is_array() ? ProxmoxList(found).at(0) : found)) {
        require_plain(line);
      }
    } catch (const std::exception& error) {
      const std::string_view message = error.what();
      require_plain(message);
      if (message.size() > 2000 || message.find("s3cret") != std::string_view::npos) std::abort();
    }
  }
  return 0;
}
