//! Links `keeperhub-tab` at a fixed address on Linux.
//!
//! It starts for every tool call of an agent, and relocating it would take a quarter of that time.
//! `docs/how-it-works/performance.md` says what this gives up.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bin=keeperhub-tab=-no-pie");
    }
}
