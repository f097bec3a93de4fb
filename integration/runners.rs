//! Scripts called as CI runners call them.
