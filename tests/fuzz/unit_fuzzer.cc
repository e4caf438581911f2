#include "controller/audit/unit_checks.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  proctor::Unit unit{"a-b@c.service", "/a-b@c.service", {}};
  unit.file.Parse({data, size}, unit.path);
  proctor::CheckUnit(unit);
  proctor::CheckRoles(unit, unit, nullptr);
  return 0;
}
