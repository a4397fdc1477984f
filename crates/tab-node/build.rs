//! Passes the linker flags that a Node addon needs. It does not need Node.

fn main() {
    napi_build::setup();
}
