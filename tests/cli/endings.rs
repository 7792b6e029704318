//! How runs end, and the exit status that says so.
