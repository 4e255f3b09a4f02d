//! What every agent gets of the system. A last name may end in `*`; what does not exist is left out.

/// Programs, libraries and the settings that they cannot start without. Not all of `/System`, `/Library` or
/// `/usr/local`, which hold the data volume, keychains, and Homebrew's settings and databases.
#[rustfmt::skip]
pub const SYSTEM_FILES: &[&str] = &[
    "/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec", "/usr/share", "/nix/store",
    "/System/Library", "/Library/Apple", "/var/db/dyld",
    "/usr/local/bin", "/usr/local/sbin", "/usr/local/lib*", "/usr/local/include", "/usr/local/share",
    "/usr/local/Cellar", "/usr/local/opt",
    // git, cc and python3 in /usr/bin only start those of the developer tools, once the licence is seen to be accepted.
    "/Library/Developer/CommandLineTools", "/Library/Developer/PrivateFrameworks", "/Applications/Xcode*",
    "/Library/Preferences/com.apple.dt.Xcode.plist", "/var/select",
    "/Library/Frameworks", "/Library/Java/JavaVirtualMachines", "/Library/Perl",
    // Users, names and time.
    "/etc/passwd", "/etc/group", "/etc/hosts", "/etc/protocols", "/etc/services", "/etc/localtime", "/var/db/timezone",
    // TLS, without the private keys beside it.
    "/etc/ssl/cert.pem", "/etc/ssl/certs", "/etc/ssl/openssl.cnf",
    "/opt/homebrew/etc/openssl@3/openssl.cnf", "/usr/local/etc/openssl@3/openssl.cnf",
    // Shells.
    "/etc/profile", "/etc/bashrc", "/etc/zprofile", "/etc/zshrc", "/etc/paths", "/etc/paths.d", "/etc/shells",
];

/// `/dev/tty` is the agent's own terminal, if any, `/dev/ptmx` only makes new ones, and `/dev/fd` only copies the
/// descriptors that a process already holds.
pub const DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/fd",
];

/// The profile allows sockets only in the launch's own folder, so there is no use for a second one.
pub const TEMPORARY_FOLDERS: &[&str] = &[];
