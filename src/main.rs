//! The `tab` command.

fn main() {}
