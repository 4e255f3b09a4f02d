fn main() -> std::process::ExitCode {
    acpack_packer::cli::main()
}
