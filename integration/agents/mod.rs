//! Real agents, driven by a mock model on loopback.
