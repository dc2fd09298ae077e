fn main() -> std::process::ExitCode {
    troop::frontend::main()
}
