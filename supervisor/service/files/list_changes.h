#pragma once

#include "common/wire/changes.h"
#include "supervisor/service/files/copy_out.h"
#include "supervisor/service/files/image_files.h"

namespace proctor::supervisor::service {

// Walks what a sandbox has changed in its image, while nothing can write to it. Throws a RequestError if there are more
// entries than the selection's budget. Files beyond its bytes get no hash.
Job ListChanges(const ImageFiles& files, const Selection& selection, std::function<Job(const FileChange&)> send);

}  // namespace proctor::supervisor::service
