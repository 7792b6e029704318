//! What the trace on this thread knows of arrays from outside it.
