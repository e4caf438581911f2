#include "store/uv.h"

#include <fcntl.h>
#include <zip.h>

#include <array>

#include "common/base/error.h"
#include "common/base/strings.h"

namespace proctor {
namespace {

constexpr std::string_view kWheelOrigin = "https://files.pythonhosted.org";

// It leaves what uv's own installer does. The programs come over plain HTTP, which never leaves the loopback.
constexpr const char* kInstaller = R"sh(#!/bin/sh
set -eu
folder=${{UV_INSTALL_DIR:-${{UV_UNMANAGED_INSTALL:-${{XDG_BIN_HOME:-$HOME/.local/bin}}}}}}
mkdir -p "$folder"
for program in uv uvx; do
  rm -f "$folder/$program"
  if command -v curl > /dev/null; then
    curl -fsS -o "$folder/$program" "http://astral.sh/uv/{0}/$program"
  else
    wget -q -O "$folder/$program" "http://astral.sh/uv/{0}/$program"
  fi
  chmod 755 "$folder/$program"
done
rm -f "$folder/env"
printf 'export PATH="%s:$PATH"\n' "$folder" > "$folder/env"
echo "installed uv {0} in $folder"
)sh";

struct Wheel {
  std::string version;
  std::string target;
};

// The index lists releases from old to new, so with no `version` the last one wins.
std::optional<Wheel> FindWheel(const std::string& version, Downloads& downloads) {
  const Download index = downloads.Get({"https", "pypi.org", "/simple/uv/", kPypiJson});
  if (index.status != 200) return std::nullopt;
  const Json page = Json::parse(ReadUpTo(Open(downloads.FileOf(index), O_RDONLY).get(), SIZE_MAX), nullptr, false);
  std::optional<Wheel> found;
  for (const Json& file : page.is_object() ? page.value("files", Json::array()) : Json::array()) {
    const std::vector<std::string> parts = Split(file.value("filename", ""), '-');
    const std::string url = file.value("url", "");
    if (parts.size() != 5 || !parts[4].starts_with("manylinux") || parts[4].find("x86_64") == std::string::npos ||
        !url.starts_with(kWheelOrigin)) {
      continue;
    }
    if (version.empty() ? file.value("yanked", Json(false)) == false : parts[1] == version)
      found = {parts[1], url.substr(kWheelOrigin.size())};
  }
  return found;
}

bool SendMember(const std::filesystem::path& wheel, const std::string& name, HttpSocket& client) {
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(wheel.c_str(), ZIP_RDONLY, nullptr),
                                                               zip_discard);
  zip_stat_t member;
  if (!archive || zip_stat(archive.get(), name.c_str(), 0, &member) != 0) return false;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive.get(), member.index, 0),
                                                                zip_fclose);
  if (!file) return false;
  client.SendHead(200, {}, member.size);
  std::array<char, 65536> buffer;
  while (const zip_int64_t count = zip_fread(file.get(), buffer.data(), buffer.size())) {
    if (count < 0) Fail("cannot read {} in {}", name, wheel.native());
    client.SendBytes({buffer.data(), static_cast<size_t>(count)});
  }
  return true;
}

}  // namespace

bool ServeUv(const std::string& target, Downloads& downloads, HttpSocket& client) {
  const std::vector<std::string> parts = Split(target, '/');
  if (parts.size() < 3 || parts.size() > 4 || parts[1] != "uv") return false;
  const std::string& name = parts.back();
  if (name != "install.sh" && name != "uv" && name != "uvx") return false;
  const std::optional<Wheel> wheel = FindWheel(parts.size() == 4 ? parts[2] : "", downloads);
  if (!wheel) return false;
  const Download file = downloads.Get({"https", "files.pythonhosted.org", wheel->target});
  if (file.status != 200) return false;
  if (name != "install.sh")
    return SendMember(downloads.FileOf(file), fmt::format("uv-{}.data/scripts/{}", wheel->version, name), client);
  client.Send({200, {}, fmt::format(fmt::runtime(kInstaller), wheel->version)});
  return true;
}

}  // namespace proctor
