//! AMD GPU code objects: ELF, offload bundles, kernel descriptors and metadata.
