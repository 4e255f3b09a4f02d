//! What every agent gets of the system. A last name may end in `*`; what does not exist is left out.

/// Programs, libraries and the settings that they cannot start without. Not all of `/usr` or `/etc`: images keep
/// applications in `/usr/src` and tokens in `/usr/local/etc/npmrc`.
#[rustfmt::skip]
pub const SYSTEM_FILES: &[&str] = &[
    "/bin", "/sbin", "/lib*", "/nix/store", "/gnu/store",
    "/usr/bin", "/usr/sbin", "/usr/lib*", "/usr/include", "/usr/share", "/usr/x86_64-*", "/usr/aarch64-*",
    "/usr/local/bin", "/usr/local/sbin", "/usr/local/lib*", "/usr/local/include", "/usr/local/share",
    // The loader, users, names and time.
    "/etc/ld.so.cache", "/etc/ld-musl-*", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf",
    "/etc/hosts", "/etc/host.conf", "/etc/gai.conf", "/etc/protocols", "/etc/services",
    "/etc/localtime", "/etc/timezone", "/etc/os-release", "/etc/debian_version",
    // TLS, without the private keys beside it.
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/etc/pki/ca-trust/extracted", "/etc/crypto-policies",
    // Shells and runtimes. Not /etc/profile.d, where hosts export their variables.
    "/etc/profile", "/etc/bash.bashrc", "/etc/inputrc", "/etc/terminfo", "/etc/mime.types", "/etc/fonts",
    "/etc/python3*", "/etc/perl", "/etc/java-*", "/etc/shells", "/etc/magic", "/etc/locale.alias",
    "/etc/chromium", "/etc/chromium.d", "/etc/ImageMagick-*", "/etc/texmf", "/etc/groff", "/etc/manpath.config",
    "/etc/postgresql-common/user_clusters", "/etc/R/Renviron", "/etc/R/ldpaths", "/etc/R/Makeconf",
    // Not Maven's settings.xml, which can hold passwords.
    "/etc/maven/m2.conf", "/etc/maven/logging", "/etc/maven/toolchains.xml",
    "/var/cache/fontconfig", "/var/lib/gems", "/var/lib/texmf",
    // Runtimes size their heaps and pools by these. Landlock guards the private parts of other processes.
    "/proc", "/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm/transparent_hugepage",
];

/// `/dev/tty` is the agent's own terminal, if any, and `/dev/ptmx` only makes new ones.
pub const DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
];

/// Where a launch may have a folder with a short path. `/var/tmp` is first, since `/tmp` is often small.
pub const TEMPORARY_FOLDERS: &[&str] = &["/var/tmp", "/tmp"];
