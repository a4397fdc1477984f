//! The guard on its own: `keeperhub-tab X` is `tab guard X`, in a binary that starts faster.

use std::process::ExitCode;

fn main() -> ExitCode {
    tab_guard_cli::run("keeperhub-tab", std::env::args_os().skip(1)).into()
}
