//! The kinds of installation that the launcher recognises, and which files are each one's own.
//!
//! An installation is never granted whole. That is where credentials live: `~/.cargo/credentials.toml`, a Node prefix's
//! `etc/npmrc`, a virtual environment's `pip.conf`, conda's `.condarc`.

/// Paths start at the installation's root, and a last name may end in `*`.
pub struct Kind {
    /// Where its programs are.
    pub programs: &'static str,
    /// What proves the kind. A link that an agent planted can lead to any folder, so few projects may have this.
    pub marker: &'static str,
    pub needs: &'static [&'static str],
    /// The variable that tells it where it is, once `HOME` no longer does.
    pub root_variable: Option<&'static str>,
}

const fn kind(
    programs: &'static str,
    marker: &'static str,
    needs: &'static [&'static str],
) -> Kind {
    Kind {
        programs,
        marker,
        needs,
        root_variable: None,
    }
}

const fn named_by(variable: &'static str, kind: Kind) -> Kind {
    Kind {
        root_variable: Some(variable),
        ..kind
    }
}

/// The one marker that ordinary projects have too, beside `pyvenv.cfg`.
pub const PACKAGE_PROGRAMS: &str = "node_modules/.bin";
const PREFIX: &[&str] = &["bin", "lib", "lib64", "libexec", "include", "share"];

#[rustfmt::skip]
pub const KINDS: &[Kind] = &[
    // Node: nvm, fnm, mise, npm's global prefix, a plain download. Then packages, and Yarn's and pnpm's own installers.
    kind("bin", "lib/node_modules", &["lib/node_modules", "include/node"]),
    kind(PACKAGE_PROGRAMS, PACKAGE_PROGRAMS, &["node_modules"]),
    kind("bin", "bin/yarn.js", &["bin", "lib", "package.json"]),
    kind("", "global/5/pnpm-lock.yaml", &["global", ".tools"]),
    kind("", ".tools/pnpm*", &[".tools"]),
    named_by("VOLTA_HOME", kind("bin", "layout.v*", &["bin", "tools", "layout.v*"])),
    // Python: pyenv's versions, uv's, `pip --user`. Then virtual environments, which pipx and `uv tool` make too.
    kind("bin", "lib/python3*", &["lib/python3*", "lib/libpython3*", "lib/libtcl*", "lib/libtk*", "include/python3*"]),
    kind("bin", "pyvenv.cfg", &["pyvenv.cfg", "lib64"]),
    kind("venvs", "shared/pyvenv.cfg", &["shared/lib"]),
    kind("bin", "conda-meta", PREFIX),
    kind("bin", "conda-meta", &["ssl", "x86_64-conda-*", "aarch64-conda-*"]),
    // Rust, Ruby, Go, Zig and .NET.
    kind("bin", "lib/rustlib", &["lib", "libexec"]),
    kind("bin", "lib/ruby/gems", &["lib", "include"]),
    kind("bin", "src/runtime/proc.go", &["bin", "pkg", "src", "lib", "go.env", "VERSION"]),
    kind("", "lib/std/std.zig", &["lib"]),
    kind("", "host/fxr", &["host", "sdk", "sdk-manifests", "shared", "packs", "templates"]),
    // A JDK, one of Java 8, Maven and Gradle.
    kind("bin", "lib/jrt-fs.jar", &["bin", "lib", "conf", "include", "jmods", "release"]),
    kind("bin", "jre/lib/rt.jar", &["bin", "lib", "jre", "include", "release"]),
    kind("bin", "boot/plexus-classworlds*", &["bin", "boot", "lib", "conf/logging", "conf/toolchains.xml"]),
    kind("bin", "lib/gradle-launcher-*", &["bin", "lib"]),
    // GCC, Clang and Homebrew.
    kind("bin", "libexec/gcc", PREFIX),
    kind("bin", "lib/clang", &["lib", "include"]),
    kind("bin", "Cellar", PREFIX),
    kind("bin", "Cellar", &["Cellar", "opt"]),
    // Chrome and Firefox, which keep nothing but their own files in their folders.
    kind("", "v8_context_snapshot.bin", &["."]),
    kind("", "libxul.so", &["."]),
    // pyenv, rbenv and nodenv, whose shims name their own root. Then mise and asdf.
    kind("shims", "versions", &["shims", "versions", "version", "bin", "libexec", "plugins", "pyenv.d", "rbenv.d", "nodenv.d"]),
    named_by("MISE_DATA_DIR", kind("shims", "installs", &["shims", "installs", "plugins"])),
    named_by("ASDF_DATA_DIR", kind("shims", "installs", &["bin", "lib"])),
];

/// rustup fails if it must create any of these.
pub const RUSTUP_NEEDS: &[&str] = &[
    "toolchains",
    "settings.toml",
    "update-hashes",
    "downloads",
    "tmp",
];
