"""From fused groups to LLVM IR."""
