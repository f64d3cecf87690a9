//! The CPU back end: scheduling, tiering and the kernel cache.
