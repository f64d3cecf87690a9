//! What the runtime asks of a device that runs kernels.
