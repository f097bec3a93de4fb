//! Real toolchains in a fresh home.
