//! The `nodeward` program. Its code is in the library, so that a static build only links again.

fn main() -> std::process::ExitCode {
    nodeward::main()
}
