# The package `proctor`. make-debs gives the version and the files.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME proctor)
set(CPACK_PACKAGE_FILE_NAME proctor)
set(CPACK_PACKAGING_INSTALL_PREFIX /)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "run and grade untrusted agents in a VM with no network card")
set(CPACK_PACKAGE_DESCRIPTION
"Proctor runs a shell-capable agent on a task, and grades its work where it
cannot cheat. The agent, the submitted code and the scorer each get their own
sandbox. A relay holds the model's key and budget, and each trial leaves signed
evidence.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "Proctor <packages@proctor.invalid>")
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, python3")
# The `local` back end, `verify` and `report` work without the image's tools.
string(JOIN ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS
       apt buildah debian-archive-keyring e2fsprogs erofs-utils fakeroot fdisk iproute2 mmdebstrap patchelf python3-pytest qemu-system-x86
       qemu-utils uidmap)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "git, npm, python3-pip, systemd")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/postinst ${CMAKE_CURRENT_LIST_DIR}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
