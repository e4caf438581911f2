#pragma once

#include <filesystem>

namespace proctor {

inline constexpr const char* kVersion = "0.1.0";

// The folder above the running program's. A build tree and the guest's /opt/proctor have the same shape. A program
// that cannot see its own file says where that is, in its first call.
const std::filesystem::path& InstallPrefix(const char* known = nullptr);

inline std::filesystem::path HelpersDir() { return InstallPrefix() / "libexec/proctor"; }
inline std::filesystem::path PoliciesDir() { return InstallPrefix() / "share/proctor/policies"; }
inline std::filesystem::path RelayDataDir() { return InstallPrefix() / "share/proctor/relay"; }

}  // namespace proctor
