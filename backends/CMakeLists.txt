find_package(CURL 7.83 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(ISOFS REQUIRED IMPORTED_TARGET libisofs-1)

proctor_library(proctor_image image)
target_link_libraries(proctor_image PUBLIC proctor_host PRIVATE PkgConfig::ISOFS)

# What reads a cluster's replies. It is fuzzed.
add_library(proctor_proxmox_client STATIC proxmox/api.cc proxmox/machine.cc proxmox/reply.cc)
target_link_libraries(proctor_proxmox_client PUBLIC proctor_host_shim proctor_http PRIVATE CURL::libcurl OpenSSL::SSL)

add_library(proctor_proxmox STATIC
  proxmox/assets.cc proxmox/checks.cc proxmox/cleanup.cc proxmox/clone.cc proxmox/cluster.cc proxmox/hardware.cc
  proxmox/leaked_disks.cc proxmox/pins.cc proxmox/provider.cc proxmox/records.cc proxmox/settings.cc
  proxmox/templates.cc)
target_link_libraries(proctor_proxmox PUBLIC proctor_image proctor_proxmox_client proctor_toml)

proctor_library(proctor_backends . local qemu)
target_link_libraries(proctor_backends PUBLIC proctor_proxmox)

proctor_library(proctor_slurm slurm)
target_link_libraries(proctor_slurm PUBLIC proctor_backends PRIVATE OpenSSL::SSL)

proctor_optimise_lightly(proctor_backends proctor_image proctor_proxmox proctor_slurm)
