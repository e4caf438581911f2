#pragma once

// Where a VM's host finds proctord.
namespace proctor {

// In the mailbox, each side replaces its own file with its latest frame.
inline constexpr const char* kMailboxDir = "/run/proctor/mailbox";
inline constexpr const char* kToGuestFile = "to-guest";
inline constexpr const char* kToHostFile = "to-host";
// The host lists there, each ending with a NUL, the paths of the guest that a sandbox may be given to write.
inline constexpr const char* kWritableListFile = "writable";

// A virtio-serial port beside the guest agent's.
inline constexpr const char* kDataPortName = "org.proctor.data";
inline constexpr const char* kDataPortDevice = "/dev/virtio-ports/org.proctor.data";

// On QEMU, the disk with this serial number and then N holds the image named N.
inline constexpr const char* kImageDiskSerial = "image-";

// The loopback address at which a sandbox finds the download store, on any port.
inline constexpr const char* kSteeredAddress = "127.0.4.3";

}  // namespace proctor
