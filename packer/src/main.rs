use std::{env, process::ExitCode};

fn main() -> ExitCode {
    // A probe runs this program again as the launcher, which runs it once more as its guardian.
    let name = env::args_os().next().unwrap_or_default();
    if name == acpack_packer::probe::LAUNCHER_NAME || name == acpack_launcher::GUARDIAN_NAME {
        return acpack_launcher::main();
    }
    acpack_packer::cli::main()
}
