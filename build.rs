//! Links the code that runs at start-up side by side, and leaves out the tables for unwinding.
//!
//! Linux maps a program in 64 KiB runs, so scattered start-up code makes most of the binary
//! resident. `link/startup.ld` gathers it.

use std::env::var;

fn main() {
    // The whole path, or a shared target folder would go on naming a checkout that is gone.
    let root = var("CARGO_MANIFEST_DIR").unwrap_or_default();
    println!("cargo::rerun-if-changed={root}/link");
    let is = |name, value: &str| var(name).is_ok_and(|found| found == value);
    // These linkers do not read such a script.
    let chosen = ["CARGO_ENCODED_RUSTFLAGS", "RUSTC_LINKER", "MOLD_PATH"]
        .map(|name| var(name).unwrap_or_default());
    let has_other_linker =
        ["mold", "gold", "wild", "zig"].iter().any(|name| chosen.concat().contains(name));
    if is("PROFILE", "release") && is("CARGO_CFG_TARGET_OS", "linux") && !has_other_linker {
        println!("cargo::rustc-link-arg-bins=-T{root}/link/startup.ld");
        // Cargo does not tell a build script the profile's own setting.
        if !is("CARGO_PROFILE_RELEASE_PANIC", "unwind") {
            println!("cargo::rustc-link-arg-bins=-T{root}/link/no-unwinding.ld");
            println!("cargo::rustc-link-arg-bins=-Wl,--no-eh-frame-hdr");
        }
        if var("HOST") == var("TARGET") && is("CARGO_CFG_TARGET_ENV", "gnu") && glibc() >= Some(36)
        {
            println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
        }
    }
}

/// The minor version. From 2.36 on it reads packed relocations, which are 1.5 MiB less to load.
fn glibc() -> Option<u32> {
    let output = std::process::Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    str::from_utf8(&output.stdout).ok()?.trim().split('.').nth(1)?.parse().ok()
}
