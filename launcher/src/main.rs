fn main() -> std::process::ExitCode {
    acpack_launcher::main()
}
