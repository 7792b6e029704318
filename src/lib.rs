//! Neural networks for the physical sciences.
