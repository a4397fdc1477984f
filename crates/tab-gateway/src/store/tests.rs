//! One suite, which every store passes.
