//! What the console and the log verifier share. Each page has these files as `./shared/`. This crate is internal.

/// `base.css`.
pub const STYLE: &str = include_str!("../shared/base.css");

/// Each module's name and text, after those that it imports.
pub const MODULES: [(&str, &str); 4] = [
    ("dom.js", include_str!("../shared/dom.js")),
    ("format.js", include_str!("../shared/format.js")),
    ("parts.js", include_str!("../shared/parts.js")),
    ("chart.js", include_str!("../shared/chart.js")),
];
