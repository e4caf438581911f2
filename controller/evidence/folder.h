#pragma once

#include <filesystem>
#include <functional>

#include "controller/signing/keys.h"
#include "controller/trials/trial.h"

namespace proctor {

// RUN/<task>/<repeat>/, which holds one trial for each mode so far.
class RepeatFolder {
 public:
  using Sink = std::function<void(std::string_view)>;
  using Source = std::function<void(const Sink&)>;

  // One that is yet to be written.
  explicit RepeatFolder(std::filesystem::path dir) : dir_(std::move(dir)) {}
  // One that is there. Throws unless its manifest has this hash.
  RepeatFolder(std::filesystem::path dir, const std::string& manifest_sha256);

  const std::filesystem::path& dir() const { return dir_; }
  bool Has(const std::string& mode) const { return manifest_.contains("modes") && manifest_["modes"].contains(mode); }
  // A mode's run-summary.json.
  Json Summary(const std::string& mode) const;

  // The folder appears, or is replaced, whole or not at all. `heading` goes into its manifest, whose SHA-256 is
  // returned.
  std::string Add(const Task& task, const Trial& trial, const Json& result, const Json& heading, const SigningKey& key);

 private:
  // Throws unless it is what the manifest lists.
  std::string Read(const std::string& name) const;
  void Gather(const std::string& name, const std::string& mode, const Source& members, const Sink& out) const;

  std::filesystem::path dir_;
  Json manifest_ = Json::object();
};

// As a manifest lists a file.
Json Listing(const std::filesystem::path& file);

}  // namespace proctor
